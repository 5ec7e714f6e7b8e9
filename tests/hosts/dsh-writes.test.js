// Which files the real DeepSeek Harness lets the model write after an undo.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { bash, Harness, write } from './harness.js';

test('the first write after an undo in DeepSeek Harness', async (t) => {
  const harness = await Harness.start(t);
  const { sandbox } = harness;
  const steps = {
    read: (file) => harness.turn('read', ['read', { file_path: file }]),
    write: (file) => harness.turn('write', write(file, 'undone')),
    rewrite: (file) => harness.turn('rewrite', ['read', { file_path: file }], write(file, 'undone')),
    remove: (file) => harness.turn('remove', bash(`rm ${file}`)),
    save: (file) => sandbox.sh(`echo mine >${file}`),
    undo: () => harness.command('/undo'),
    redo: () => harness.command('/redo'),
    terminal: () => sandbox.turnback('--session', harness.session, 'undo'),
  };
  const attempts = {
    write: (file) => write(file, 'new'),
    edit: (file) => ['edit', { file_path: file, old_string: 'mine', new_string: 'new' }],
  };
  // The steps, the model's next call, and what the file holds after it.
  const cases = [
    ['write undo', 'write', 'new'],
    ['write undo redo', 'write', 'new'],
    ['save read write undo', 'write', 'new'],
    ['save read write undo', 'edit', 'new'],
    ['save read remove terminal', 'write', 'new'],
    ['write undo save', 'write', 'mine'],
    ['write write undo save', 'write', 'mine'],
    ['write save rewrite undo', 'write', 'mine'],
    ['save read undo', 'write', 'mine'],
  ];
  await harness.open();
  for (const [index, [story, attempt, wanted]] of cases.entries()) {
    await t.test(`${story}, then ${attempt}`, async () => {
      const file = `file${index}.txt`;
      for (const step of story.split(' ')) await steps[step](file);
      await harness.turn('attempt', attempts[attempt](file));
      assert.deepEqual(sandbox.read(file), [wanted]);
    });
  }
});
