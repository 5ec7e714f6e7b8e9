// The picker, the questions, the status and the refilled prompt, in the real agents that have dialogs.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Chat, claude, opencode, pi } from './chat.js';
import { until } from './sandbox.js';

const AGENTS = { 'Claude Code': claude, opencode, pi };

async function exercise(t, describe) {
  const chat = await Chat.start(t, describe);
  const { sandbox, model, terminal, agent } = chat;
  sandbox.sh('echo .env >.gitignore; echo KEY=1 >.env');
  const states = () => chat.turns.map((turn) => turn.state);

  await t.test('the status counts the turns', async () => {
    await chat.ask('first', 'echo one >one.txt');
    await chat.ask('second', 'echo agent-line >kept.txt; echo two >two.txt');
    await terminal.shows(/turnback: 2 turns to undo/);
  });

  await t.test('the picker shows a diff, and undoes from a turn', async () => {
    await terminal.say('/turns');
    await chat.answer([
      [/Pick a turn[^]*#second# +\(2 files\)[^]*#first# +\(1 file\)/, 'Enter'],
      [/See its diff/, 'd'],
      [/-original[^]*\+agent-line/, 'b'],
      [/Undo from here/, 'u'],
    ]);
    await terminal.shows(/Undid turn \d+: #second#/);
    await terminal.shows(/turnback: 1 turn to undo, 1 to redo/);
    assert.deepEqual(sandbox.read('kept.txt', 'two.txt'), ['original', null]);
  });

  await t.test('a command works behind the refilled prompt', async () => {
    const requests = model.requests.length;
    await terminal.rests();
    await terminal.say('/undo');
    await terminal.shows(/turnback: 2 turns to redo/);
    await terminal.rests();
    await terminal.say('/redo');
    await terminal.shows(/turnback: 1 turn to undo, 1 to redo/);
    await terminal.rests();
    await chat.leaving(0, 'redo');
    assert.deepEqual([states(), model.requests.length], [['visible', 'visible'], requests]);
  });

  await t.test('a conflict is asked in place, with its lines, which the model never sees', async () => {
    sandbox.sh('echo my-line >kept.txt');
    await terminal.say('/undo');
    await chat.answer([[/kept\.txt[^]*my-line[^]*Overwrite it/, 'o']]);
    await terminal.shows(/turnback: 1 turn to undo, 1 to redo/);
    assert.deepEqual(sandbox.read('kept.txt', 'two.txt'), ['original', null]);

    // The refilled prompt is edited, and now ends in a path.
    await terminal.rests();
    await terminal.say(' in docs/redo');
    await terminal.shows(/turnback: 2 turns to undo/);
    assert.match(model.conversation, /#second# in docs\/redo/);
    assert.doesNotMatch(model.conversation, /my-line|agent-line|Overwrite it|has undone/);
  });

  await t.test('the headline stays in view after many files', async () => {
    await chat.ask('many', 'for n in $(seq 80); do echo $n >many-$n.txt; done');
    assert.match(await chat.leaving(1, 'undo'), /Undid turn \d+: #many#/);
  });

  if (describe === claude) {
    await t.test('a key that is no answer cancels the question, and stays out of the prompt', async () => {
      await terminal.rests();
      await terminal.say('/turns');
      await chat.answer([[/Pick a turn/, 'z']]);
      await terminal.shows(/Nothing was changed/);
      assert.doesNotMatch(await terminal.rests(), /❯\sz/);
    });

    await t.test("a file that only Claude Code's own rewind holds stays in reach", async () => {
      const file_path = `${sandbox.root}/.env`;
      await terminal.type(model.script('secret', ['Read', { file_path }], ['Edit', { file_path, old_string: '1', new_string: '2' }]));
      await chat.send('secret');
      const screen = await chat.command('undo', /Claude Code has kept \.env/);
      // The path may be wrapped, beside Claude Code's panel of changed files.
      const [, copy] = screen.replace(/│.*/g, '').match(/over it:([^]+@v\d+)/);
      assert.equal(readFileSync(copy.replace(/\s/g, ''), 'utf8'), 'KEY=1\n');
    });
  }

  await t.test('nothing is asked without a screen', async () => {
    await chat.ask('last', 'echo agent >one.txt');
    await terminal.close();
    sandbox.sh('echo mine >one.txt');
    const after = async (line) => {
      const run = sandbox.start(agent.program, [...(agent.words ?? []), ...agent.headless(line)]);
      run.stdin.end();
      await until(`${line} has ended`, () => run.exitCode !== null);
      return [states().at(-1), ...sandbox.read('one.txt')];
    };
    assert.deepEqual(await after('undo'), ['visible', 'mine']);
    assert.deepEqual(await after('undo overwrite'), ['undone', 'one']);
  });
}

for (const [name, describe] of Object.entries(AGENTS)) test(name, (t) => exercise(t, describe));
