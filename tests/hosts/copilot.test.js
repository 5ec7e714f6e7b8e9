// What only the real Copilot CLI does: its tools and subagents, and running Claude Code's hooks.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUpCopilot } from './agents.js';
import { Chat } from './chat.js';
import { Model } from './model.js';
import { Sandbox, TURNBACK } from './sandbox.js';

const bash = (command) => ['bash', { command, description: 'run it' }];
const task = (prompt) => ['task', { agent_type: 'general-purpose', name: 'worker', description: 'work', prompt }];

/** `ask` runs the agent for one prompt, and goes on in the same conversation. */
async function start(t) {
  const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
  const program = setUpCopilot(sandbox, model);
  let resume = [];
  async function ask(prompt) {
    await sandbox.finish(program, ['--allow-all-tools', ...resume, '-p', prompt]);
    resume = ['--continue'];
  }
  // Copilot exits with 1 when a hook has answered the prompt.
  const undo = () => assert.rejects(ask('undo'), /Undid turn \d+: #second#/);
  return { sandbox, model, ask, undo };
}

const callsOf = (turn) => turn.calls.map(({ tool, status }) => `${tool} ${status}`);

test("its calls, and those of subagents within subagents, are one turn's", async (t) => {
  const { sandbox, model, ask } = await start(t);
  const path = `${sandbox.root}/kept.txt`;
  const inner = model.script('inner', bash('echo made >inner.txt'));
  const outer = model.script('outer', task(inner), bash('echo made >outer.txt'));
  const edit = (old_str) => ['edit', { path, old_str, new_str: 'edited' }];
  await ask(model.script('first', ['view', { path }], edit('absent'), edit('original'), bash('touch failed.txt; exit 3'), task(outer)));
  const files = () => sandbox.read('kept.txt', 'failed.txt', 'inner.txt', 'outer.txt');
  assert.deepEqual(files(), ['edited', '', 'made', 'made']);
  const [turn, ...others] = sandbox.turnback('log').turns;
  const launch = ['Agent succeeded', 'subagent succeeded'];
  assert.deepEqual([callsOf(turn), others], [['Edit failed', 'Edit succeeded', 'Bash failed', ...launch, ...launch, 'Bash succeeded', 'Bash succeeded'], []]);
  assert.deepEqual(sandbox.turnback('undo').warnings, []);
  assert.deepEqual(files(), ['original', null, null, null]);
});

const SETUPS = {
  "its own hooks and the project's": ['install copilot --project'],
  "its own hooks and Claude Code's": ['install claude --project'],
  "only Claude Code's hooks": ['install claude --project', 'uninstall copilot'],
};

for (const [name, commands] of Object.entries(SETUPS)) {
  test(`with ${name}, each event counts once`, async (t) => {
    const { sandbox, model, ask, undo } = await start(t);
    for (const command of commands) sandbox.turnback(...command.split(' '));
    await ask(model.script('first', bash('echo one >one.txt')));
    await ask(model.script('second', bash('echo two >two.txt')));
    assert.deepEqual(sandbox.turnback('log').turns.map(callsOf), [['Bash succeeded'], ['Bash succeeded']]);
    const asked = model.requests.length;
    await undo();
    assert.deepEqual([sandbox.read('one.txt', 'two.txt'), model.requests.length], [['one', null], asked]);
    assert.deepEqual(sandbox.turnback('status').warnings, []);
  });
}

test('undo works after a refusal and after an interrupt, of which no hook hears', async (t) => {
  const describe = (sandbox, model) => ({ program: setUpCopilot(sandbox, model), prefix: '', ready: /\? help/, shell: bash });
  const chat = await Chat.start(t, describe);
  const { sandbox, model, terminal } = chat;
  await terminal.say(model.script('refused', bash('rm kept.txt')));
  await chat.answer([[/Do you want to/, 'Escape']]);
  await terminal.rests();
  sandbox.sh('echo mine >mine.txt');

  await terminal.say(model.script('stopped', bash('rm kept.txt; sleep 600')));
  await chat.answer([[/Do you want to/, 'Enter']]);
  await terminal.until('the command runs', () => sandbox.read('kept.txt')[0] === null);
  await terminal.press('C-c');
  await terminal.until('the command has stopped', () => !sandbox.runs('600'));
  await terminal.rests();
  await chat.leaving(1, 'undo');
  assert.deepEqual(sandbox.read('kept.txt', 'mine.txt'), ['original', 'mine']);
});

test('its tools still run when turnback has been deleted', async (t) => {
  const { sandbox, model, ask } = await start(t);
  sandbox.sh(`cp ${TURNBACK} ../turnback; ../turnback install copilot; ../turnback install claude --project; rm ../turnback`);
  await ask(model.script('first', bash('echo one >one.txt')));
  assert.deepEqual(sandbox.read('one.txt'), ['one']);
});
