// The plugin in later versions of DeepSeek Harness, on a stand-in for them.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { chat, question, reply, version3 } from './exports.js';
import { LaterHarness } from './later-harness.js';

const MARKER = 'The user undid the turns that stood here. Read a file again before you rely on it.';
const write = (file_path, script = `echo new >${file_path}`) => ['write', { file_path }, script];
const lostImage = (name) => ({ type: 'image', attachment: { attachmentId: `sha256:${name}`, bytes: 1, name } });

for (const version of [3, 4]) {
  test(`version ${version} of the log`, async (t) => {
    const harness = new LaterHarness(t, version);
    const { sandbox } = harness;

    await t.test('a fork leaves out the undone turns', async () => {
      const parent = await harness.create();
      for (const name of ['first', 'second']) await harness.turn(parent, name, write(name));
      await harness.command(parent, 'undo');
      const fork = await harness.create({ header: { parentSession: parent.session.header.id }, log: parent.session.log });
      // A summary does not begin with a turn.
      await fork.runMaintenance(() => assert.deepEqual(fork.session.shown, ['first', MARKER]));
    });

    await t.test('an edit is found in the folder that the model has moved to', async () => {
      const agent = await harness.create();
      sandbox.sh('mkdir below');
      agent.folder = join(sandbox.root, 'below');
      await harness.turn(agent, 'first', write('file', 'echo new >below/file'));
      await harness.command(agent, 'undo');
      assert.deepEqual(sandbox.read('below/file'), [null]);
    });

    await t.test('a save during a plan review, or beside an edit whose arguments are refused, stays', async () => {
      const tooDeep = JSON.parse('['.repeat(110) + ']'.repeat(110));
      const calls = [
        ['exit_plan_mode', {}, 'echo mine >saved'],
        ['write', { file_path: 'edited', tooDeep }, 'echo new >edited; echo mine >saved'],
      ];
      for (const call of calls) {
        const agent = await harness.create();
        await harness.turn(agent, 'first', call);
        await harness.command(agent, 'undo');
        assert.deepEqual(sandbox.read('edited', 'saved'), [null, 'mine'], call[0]);
        sandbox.sh('rm saved');
      }
    });

    await t.test('a command that became a job stops with its turn', async () => {
      const agent = await harness.create();
      await harness.turn(agent, 'first', ['bash', { command: 'make' }, 'true', { kind: 'promoted', jobId: 'job-1' }]);
      await harness.command(agent, 'undo');
      assert.deepEqual(harness.killed, [['job-1', agent.session.header.id]]);
    });

    await t.test("a resumed session's summary follows the system message", async () => {
      const [old, agent] = [await harness.create(), await harness.create()];
      await harness.turn(old, 'first', write('one.txt'), write('two.txt'));
      await harness.command(old, 'turns');
      const said = await harness.tool.execute({ action: 'resume', session_id: old.session.header.id }, { agent });
      const opened = harness.agents.get(said.match(/Opened session ([\w-]+)/)[1]);
      await harness.turn(opened, 'go on');
      assert.match(opened.session.shown[0], /two\.txt/);
    });

    await t.test('an import is loadable, and can be undone', async () => {
      const path = version3(sandbox, [chat('a', [question('one'), reply('yes'), question('two'), reply('no')])]);
      const agent = await harness.create();
      await harness.command(agent, 'import', path);
      assert.match(await harness.command(agent, 'import', path), /Already imported: 1/);
      const imported = await harness.create([...harness.stored.values()][0]);
      await harness.command(imported, 'undo');
      await harness.turn(imported, 'three');
      assert.deepEqual(imported.session.shown, ['one', 'yes', MARKER, 'three']);
    });

    await t.test('lost images are repaired three times in a turn, and other failures pass', async () => {
      const agent = await harness.create();
      await harness.turn(agent, 'first');
      assert.equal(await harness.failRequest(agent, 1), 'passed on');
      const answers = [];
      for (const name of ['a', 'b', 'c', 'd']) {
        agent.session.append('user/message', { id: name, content: [lostImage(name)], source: { kind: 'tool' } }, { surfaceOp: 'append' });
        answers.push(await harness.failRequest(agent, 1));
      }
      assert.deepEqual(answers.map((answer) => answer.kind ?? answer), ['retry', 'retry', 'retry', 'passed on']);
      assert.deepEqual([await harness.failRequest(agent, 2), await harness.failRequest(agent, 2)], [{ kind: 'retry' }, 'passed on']);
      assert.match(agent.session.shown[1], version === 4 ? /^offloaded$/ : /"a" is no longer available/);
    });
  });
}

test('version 4 gets back an image that it had encoded anew, and offloads each other one once', async (t) => {
  const harness = new LaterHarness(t, 4);
  harness.sandbox.sh('printf pixels >plot.png');
  const save = async (data, name) => ({ type: 'image', attachment: { ...(await harness.ctx.get('attachments').saveImage({ data })), name } });
  const [plot, pasted] = [await save('pixels', 'plot.png'), await save('other', 'pasted.png')];
  const agent = await harness.create();
  await harness.turn(agent, [lostImage('gone.png'), plot, pasted]);
  await harness.failRequest(agent, 1);
  harness.images.clear();
  await harness.failRequest(agent, 2);
  assert.deepEqual(agent.session.shown.slice(0, 3), ['offloaded', 'plot.png', 'offloaded']);
  assert.ok(harness.images.has(plot.attachment.attachmentId));
});

test('an unknown version is left alone, and the person is told', async (t) => {
  const harness = new LaterHarness(t, 9);
  const agent = await harness.create();
  for (const name of ['undo', 'import']) assert.match(await harness.command(agent, name, '1'), /does not know version 9/);
  assert.deepEqual([await harness.failRequest(agent, 1), agent.session.log], ['passed on', []]);
});
