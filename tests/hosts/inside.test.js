// /undo, /redo and /turns, typed into the real agents in a terminal.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUpCodex, setUpCopilot, setUpGemini, setUpQwen } from './agents.js';
import { Chat, claude, opencode, pi, TOLD, typing } from './chat.js';

async function exercise(t, describe) {
  const chat = await Chat.start(t, describe);
  const { sandbox, model, agent } = chat;
  const files = () => sandbox.read('one.txt', 'two.txt', 'kept.txt');
  /** The model must know the turns `wanted`, or else have been told of the files. */
  const assertKnows = (prompts, wanted) => {
    if (agent.onlyTells) assert.match(model.requests.at(-1), TOLD);
    else assert.deepEqual([prompts, chat.timesTold], [wanted, 0]);
  };

  await t.test('undo, undo, restart, redo, redo is exact', async () => {
    await chat.ask('first', 'echo one >one.txt');
    await chat.ask('second', 'echo two >two.txt; rm kept.txt');
    if (!agent.hasDialogs) await chat.command('turns', /\d+ +#second# +\(2 files\)/);
    await chat.command('undo preview', /Would undo turn \d+: #second#/);
    assert.match(await chat.leaving(1, 'undo'), /Undid turn \d+: #second#[^]*restored kept\.txt/);
    assert.deepEqual(files(), ['one', null, 'original']);
    await chat.leaving(2, 'undo');
    assert.deepEqual(files(), [null, null, 'original']);

    await chat.open(agent.resume(chat));
    await chat.leaving(1, 'redo');
    const screen = await chat.leaving(0, 'redo');
    await agent.afterRedo?.(chat, screen);
    assert.deepEqual(files(), ['one', 'two', null]);
    assert.deepEqual([await chat.ask('third'), chat.timesTold], [['first', 'second', 'third'], 0]);
    assert.doesNotMatch(model.conversation, /undo|redo\b|Undid|turnback-command/i);
  });

  await t.test('a conflict changes nothing, and its choice takes back files and conversation', async () => {
    await chat.ask('fourth', 'echo agent >one.txt');
    const { seq } = chat.turns.at(-1);
    sandbox.sh('echo mine >one.txt');
    if (agent.hasDialogs) await chat.command('undo', /Nothing was changed/, [[/one\.txt[^]*Overwrite it/, 'Escape']]);
    else await chat.command('undo', /Nothing was changed, because of[^]*one\.txt[^]*overwrite/);
    assert.deepEqual(await chat.ask('fifth'), ['first', 'second', 'third', 'fourth', 'fifth']);
    assert.equal(files()[0], 'mine');
    await chat.leaving(2, `undo ${seq} overwrite`, agent.hasDialogs ? [[/Undo these 2 turns/, 'u']] : []);
    assert.equal(files()[0], 'one');
    assertKnows(await chat.ask('sixth', 'rm two.txt'), ['first', 'second', 'third', 'sixth']);
  });

  await t.test('an undo from a terminal has reached the conversation by the next prompt', async () => {
    sandbox.turnback('undo');
    await chat.type('seventh', 'rm one.txt');
    if (agent.followsAtTyping) await chat.terminal.until('the turn is gone', () => !chat.terminal.screen.includes('#sixth#'));
    // Until the plugin has reported the cut, the model would be told of the files as well.
    await chat.terminal.rests();
    assertKnows(await chat.send('seventh'), ['first', 'second', 'third', 'seventh']);
  });

  if (agent.onlyTells) return;

  await t.test('the conversation alone, and the files alone', async () => {
    await chat.leaving(1, 'undo conversation');
    assertKnows(await chat.ask('eighth', 'rm two.txt'), ['first', 'second', 'third', 'eighth']);
    await chat.leaving(1, 'undo files');
    assert.deepEqual(files(), [null, 'two', null]);
    assert.deepEqual([(await chat.ask('ninth', 'rm two.txt')).slice(3), chat.timesTold], [['eighth', 'ninth'], 1]);
  });

  await t.test("a fork can undo its parent's turns", async () => {
    await agent.fork(chat);
    await chat.leaving(1, 'undo');
    assert.deepEqual(files(), [null, 'two', null]);
    assert.deepEqual((await chat.ask('tenth', 'rm two.txt')).slice(3), ['eighth', 'tenth']);
  });

  await t.test("undo goes on after the agent's compaction", async () => {
    await agent.compact(chat);
    await chat.leaving(1, 'undo');
    assert.deepEqual(files(), [null, 'two', null]);
    const prompts = await chat.ask('eleventh');
    assert.ok(!prompts.includes('tenth') || chat.timesTold > 0);
  });
}

test('Claude Code', (t) => exercise(t, claude));

test('Claude Code without the mod', (t) =>
  exercise(t, (sandbox, model) => {
    const agent = claude(sandbox, model);
    sandbox.sh('rm -r ~/.claude/skills');
    return { ...agent, onlyTells: true, followsAtTyping: false, hasDialogs: false };
  }));

test('Codex', (t) =>
  exercise(t, async (sandbox, model) => ({
    program: await setUpCodex(sandbox, model),
    words: ['-s', 'danger-full-access', '-a', 'never'],
    prefix: '',
    ready: /scripted/,
    shell: (cmd) => ['exec_command', { cmd }],
    resume: () => ['resume', sandbox.turnback('status').session],
    afterRedo: (chat, screen) => typing([...screen.matchAll(/\/resume [\w-]+/g)].at(-1)[0], /#second#/)(chat),
    async fork(chat) {
      await typing('/fork', /Where should the forked/)(chat);
      await chat.terminal.press('Enter');
      await chat.terminal.shows(/Fork created/);
    },
    compact: typing('/compact', /compacted/i),
  })));

test('Gemini CLI', (t) =>
  exercise(t, (sandbox, model) => ({
    program: setUpGemini(sandbox, model),
    words: ['-m', 'gemini-2.5-flash', '--approval-mode', 'yolo'],
    ready: /Type your message/,
    shell: (command) => ['run_shell_command', { command }],
    resume: () => ['--resume', 'latest'],
    onlyTells: true,
  })));

test('Qwen Code', (t) =>
  exercise(t, (sandbox, model) => ({
    program: setUpQwen(sandbox, model),
    words: ['--yolo'],
    ready: /Type your message/,
    shell: (command) => ['run_shell_command', { command }],
    resume: () => ['--continue'],
    onlyTells: true,
  })));

test('Copilot CLI', (t) =>
  exercise(t, (sandbox, model) => ({
    program: setUpCopilot(sandbox, model),
    words: ['--allow-all-tools'],
    prefix: '',
    ready: /\? help/,
    shell: (command) => ['bash', { command, description: 'run it' }],
    resume() {
      // Until the killed process has been reaped, its lock would make the next one ask whether to go on.
      sandbox.sh('rm -f ~/.copilot/session-state/*/inuse.*.lock');
      return ['--continue'];
    },
    onlyTells: true,
  })));

test('opencode', (t) => exercise(t, opencode));

test('pi', (t) => exercise(t, pi));

const SLOW_FORMATTER = `sleep 1; sed -i 's/=/ = /' "$1"`;

/** `setUp` makes the agent run `~/format.sh` on each file that its tool `write` has written. */
async function undoFormatted(t, describe, pathKey, setUp) {
  const chat = await Chat.start(t, (sandbox, model) => {
    const agent = describe(sandbox, model);
    sandbox.writeInHome('format.sh', SLOW_FORMATTER);
    setUp(sandbox, `${sandbox.home}/format.sh`);
    return agent;
  });
  const { sandbox, model } = chat;
  const write = (name) => ['write', { [pathKey]: `${sandbox.root}/${name}`, content: 'x=1\n' }];
  await chat.terminal.type(model.script('first', write('new.txt'), write('kept.txt')));
  await chat.send('first');
  assert.deepEqual(sandbox.read('new.txt', 'kept.txt'), ['x = 1', 'x = 1']);
  assert.deepEqual(sandbox.turnback('undo').conflicts, []);
  assert.deepEqual(sandbox.read('new.txt', 'kept.txt'), [null, 'original']);
}

test('pi with a slow formatter', (t) =>
  undoFormatted(t, pi, 'path', (sandbox, script) => {
    const handler = `async ({ input }) => void (await pi.exec('sh', ['${script}', input.path]))`;
    sandbox.writeInHome('.pi/agent/extensions/format.js', `export default (pi) => pi.on('tool_result', ${handler});`);
  }));

test('opencode with a slow formatter', (t) =>
  undoFormatted(t, opencode, 'filePath', (sandbox, script) => {
    const formatter = { slow: { command: ['sh', script, '$FILE'], extensions: ['.txt'] } };
    sandbox.env.OPENCODE_CONFIG_CONTENT = JSON.stringify({ formatter });
  }));
