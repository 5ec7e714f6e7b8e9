// The real agents at work, while a person saves files, refuses calls and interrupts.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUpClaude, setUpCodex, setUpGemini, setUpQwen } from './agents.js';
import { bash, Harness } from './harness.js';
import { Model } from './model.js';
import { Sandbox, until } from './sandbox.js';
import { Terminal } from './terminal.js';

const SCRIPTS = `echo 'echo agent >made.txt' >quick.sh; echo 'echo agent >made.txt; sleep 600' >slow.sh
  echo 'sleep 4; echo agent >made.txt' >late.sh; echo notes >notes.txt`;

/** An agent tells only roughly when a tool started, so a save just before that is in doubt. Waiting longer does no harm. */
const SAVE_TO_ANSWER_MS = 1900;

/** `agent` says how to drive one, and whether it tells enough for undo to ask nothing. */
async function exercise(t, sandbox, model, terminal, agent) {
  const lastCall = () => sandbox.turnback('log').turns.at(-1)?.calls.at(-1);
  const hasMade = () => sandbox.read('made.txt')[0];
  let saves = 0;
  const save = () => sandbox.sh(`echo 'saved by the person, time ${++saves}' | tee mine.txt >>notes.txt`);
  const saveDuringCall = async () => {
    // Such an agent begins no call until the person has answered.
    if (agent.asksFirst) return save();
    await terminal.until('the call has begun', () => lastCall()?.status === 'open');
    const versions = () => sandbox.turnback('log', 'notes.txt').versions.length;
    const before = versions();
    save();
    const savedAt = Date.now();
    await terminal.until('the save is recorded', () => versions() > before);
    await terminal.until('the save is clearly earlier than the answer', () => Date.now() - savedAt > SAVE_TO_ANSWER_MS);
  };
  const escape = async () => {
    await terminal.press('Escape');
    if (agent.tellsAll) await terminal.until('the call has ended', () => lastCall()?.status !== 'open');
  };
  const undoSparingThePerson = () => {
    const asked = sandbox.turnback('undo', '--dry-run').conflicts.map((conflict) => conflict.path);
    assert.deepEqual(asked.filter((path) => agent.tellsAll || !['mine.txt', 'notes.txt'].includes(path)), []);
    sandbox.turnback('undo', '--on-conflict', 'keep');
    assert.deepEqual(sandbox.read('mine.txt', 'made.txt'), [`saved by the person, time ${saves}`, null]);
    assert.match(sandbox.read('notes.txt')[0], new RegExp(`time ${saves}$`));
  };
  await terminal.shows(agent.ready);

  await t.test('a save while approval waits', async () => {
    await terminal.say(model.script('approved', agent.asking('sh quick.sh')));
    await terminal.shows(agent.question);
    await saveDuringCall();
    await terminal.press('Enter');
    await terminal.until('the call has ended', () => hasMade() && lastCall().status !== 'open');
    await terminal.shows(/Done\./);
    undoSparingThePerson();
  });

  await t.test('a save before and after a denial', async () => {
    await terminal.say(model.script('denied', agent.asking('sh ./quick.sh')));
    await terminal.shows(agent.question);
    await saveDuringCall();
    await escape();
    await terminal.rests();
    save();
    undoSparingThePerson();
  });

  await t.test('a save after Esc', async () => {
    await terminal.say(model.script('stopped', agent.slow));
    await terminal.until('the command runs', async () => {
      if (agent.question.test(terminal.screen)) await terminal.press('Enter');
      return hasMade();
    });
    assert.throws(() => sandbox.turnback('undo'), /is busy with call/);
    await escape();
    await agent.afterEsc?.();
    await terminal.until('the command has ended', () => !sandbox.runs('slow.sh'));
    await terminal.rests();
    save();
    undoSparingThePerson();
  });
}

async function start(t) {
  const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
  sandbox.sh(SCRIPTS);
  delete sandbox.env.TURNBACK_QUICK_TOOL_MS;
  return [sandbox, model];
}

test('Claude Code in a terminal', async (t) => {
  const [sandbox, model] = await start(t);
  const terminal = new Terminal(sandbox, setUpClaude(sandbox, model), ['--permission-mode', 'default']);
  const shell = (command) => ['Bash', { command, description: 'work' }];
  const agent = { ready: /for shortcuts/, question: /Do you want to proceed/, asking: shell, slow: shell('sh slow.sh'), tellsAll: true };
  await exercise(t, sandbox, model, terminal, agent);

  await t.test('a background subagent', async () => {
    sandbox.sh("echo 'sleep 3; rm kept.txt' >slow.sh");
    const prompt = model.script('delegated', shell('sh slow.sh'));
    await terminal.say(model.script('launch', ['Agent', { description: 'tidy', prompt, subagent_type: 'general-purpose', run_in_background: true }]));
    await terminal.until('the subagent is reported as done', () => model.requests.at(-1).includes('<task-notification>\\n<task-id>'));
    assert.deepEqual(sandbox.read('kept.txt'), [null]);
    assert.deepEqual(sandbox.turnback('undo').turns.map((turn) => turn.text), ['#launch#']);
    assert.deepEqual(sandbox.read('kept.txt'), ['original']);
  });
});

test('Gemini CLI in a terminal', async (t) => {
  const [sandbox, model] = await start(t);
  const terminal = new Terminal(sandbox, setUpGemini(sandbox, model), ['-m', 'gemini-2.5-flash']);
  const shell = (command) => ['run_shell_command', { command }];
  await exercise(t, sandbox, model, terminal, { ready: /Type your message/, question: /Allow execution/, asking: shell, slow: shell('sh slow.sh') });
});

test('Qwen Code in a terminal', async (t) => {
  const [sandbox, model] = await start(t);
  const terminal = new Terminal(sandbox, setUpQwen(sandbox, model), ['--approval-mode', 'default']);
  const shell = (command) => ['run_shell_command', { command }];
  await exercise(t, sandbox, model, terminal, { ready: /Type your message/, question: /Allow execution/, asking: shell, slow: shell('sh slow.sh'), tellsAll: true, asksFirst: true });
});

test('Codex in a terminal', async (t) => {
  const [sandbox, model] = await start(t);
  const terminal = new Terminal(sandbox, await setUpCodex(sandbox, model), ['--no-daemon', '-s', 'workspace-write', '-a', 'on-request']);
  await exercise(t, sandbox, model, terminal, {
    ready: /scripted/,
    question: /Would you like to run/,
    asking: (cmd) => ['exec_command', { cmd, sandbox_permissions: 'require_escalated', justification: 'It writes.' }],
    slow: ['exec_command', { cmd: 'sh slow.sh', yield_time_ms: 30000 }],
    // Its commands run on after Esc.
    afterEsc: () => terminal.say('/stop'),
  });

  await t.test('a command that outlasts its turn', async () => {
    await terminal.say(model.script('outlasting', ['exec_command', { cmd: 'sh late.sh', yield_time_ms: 250 }]));
    await terminal.until('the command has written', () => sandbox.read('made.txt')[0]);
    await terminal.until('the command has ended', () => !sandbox.runs('late.sh'));
    await terminal.rests();
    sandbox.turnback('undo');
    assert.deepEqual(sandbox.read('made.txt'), [null]);
  });
});

test('DeepSeek Harness, while a shell command only reads', async (t) => {
  const harness = await Harness.start(t, (sandbox) => sandbox.sh(`${SCRIPTS}; mkfifo gate`));
  const { sandbox } = harness;
  await harness.open();
  await harness.send('look', bash('cat gate | head'), bash('sh quick.sh'));
  await until('the command runs', () => sandbox.runs('cat\0gate'));
  sandbox.sh('rm notes.txt; echo go on >gate');
  await harness.idle();
  assert.deepEqual(sandbox.read('made.txt'), ['agent']);
  assert.deepEqual(sandbox.turnback('undo').conflicts, []);
  assert.deepEqual(sandbox.read('notes.txt', 'made.txt'), [null, null]);
});
