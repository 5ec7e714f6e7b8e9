// /undo, /redo and /turns, typed into the real agents in a terminal.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUpClaude, setUpCodex, setUpGemini, setUpOpencode, setUpPi } from './agents.js';
import { Model } from './model.js';
import { Sandbox } from './sandbox.js';
import { Terminal } from './terminal.js';

const TOLD = /has undone earlier changes/g;

/** One agent, as a person uses it. `agent` says how. */
class Chat {
  static async start(t, describe) {
    const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
    const chat = Object.assign(new Chat(), { sandbox, model, agent: await describe(sandbox, model) });
    await chat.open([]);
    return chat;
  }

  async open(words) {
    await this.terminal?.close();
    this.terminal = new Terminal(this.sandbox, this.agent.program, [...(this.agent.words ?? []), ...words]);
    await this.terminal.shows(this.agent.ready);
    await this.terminal.rests();
  }

  get turns() {
    return this.sandbox.turnback('log').turns;
  }

  get timesTold() {
    return this.model.requests.at(-1).match(TOLD)?.length ?? 0;
  }

  /** Returns the prompts that the model was sent. */
  async ask(name, ...commands) {
    await this.type(name, ...commands);
    return this.send(name);
  }

  type(name, ...commands) {
    return this.terminal.type(this.model.script(name, ...commands.map(this.agent.shell)));
  }

  async send(name) {
    await this.terminal.press('Enter');
    const hasEnded = () => this.turns.at(-1)?.text === `#${name}#` && this.model.finished.has(name);
    await this.terminal.until(`the turn ${name} ends`, hasEnded);
    await this.terminal.rests();
    return this.model.prompts;
  }

  /** Types a command, which must reach neither the model nor the log, and waits for `check`. */
  async command(line, check) {
    const before = [this.model.requests.length, this.turns.length];
    await this.terminal.say(`${this.agent.prefix ?? '/'}${line}`);
    if (this.agent.completes?.includes(line)) await this.terminal.press('Enter');
    await this.terminal.until(`${line} is answered`, check instanceof RegExp ? () => check.test(this.terminal.screen) : check);
    const screen = await this.terminal.rests();
    await this.terminal.clearLine();
    assert.deepEqual([this.model.requests.length, this.turns.length], before);
    return screen;
  }

  /** The same, for a command after which so many turns can be redone. */
  leaving(undone, line) {
    const before = this.turns;
    const verb = line === 'redo' ? 'Redid' : 'Undid';
    return this.command(line, () => {
      const { turns } = this;
      const changed = turns.find((turn, index) => turn.state !== before[index].state);
      const isLogged = turns.filter((turn) => turn.state === 'undone').length === undone;
      return isLogged && this.terminal.screen.includes(`${verb} turn ${changed?.seq}:`);
    });
  }
}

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
    await chat.command('turns', /\d+ +#second# +\(2 files\)/);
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
    await chat.command('undo', /Nothing was changed, because of[^]*one\.txt[^]*overwrite/);
    assert.deepEqual(await chat.ask('fifth'), ['first', 'second', 'third', 'fourth', 'fifth']);
    assert.equal(files()[0], 'mine');
    await chat.leaving(2, `undo ${seq} overwrite`);
    assert.equal(files()[0], 'one');
    assertKnows(await chat.ask('sixth', 'rm two.txt'), ['first', 'second', 'third', 'sixth']);
  });

  await t.test('an undo from a terminal has reached the conversation by the next prompt', async () => {
    sandbox.turnback('undo');
    await chat.type('seventh', 'rm one.txt');
    if (agent.followsAtTyping) await chat.terminal.until('the turn is gone', () => !chat.terminal.screen.includes('#sixth#'));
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

/** Types one of the agent's own commands. */
const typing = (line, pattern) => async ({ terminal }) => {
  await terminal.say(line);
  await terminal.shows(pattern);
  await terminal.rests();
};

const claude = (sandbox, model) => ({
  program: setUpClaude(sandbox, model),
  words: ['--allowedTools', 'Bash'],
  ready: /for shortcuts/,
  shell: (command) => ['Bash', { command }],
  resume: () => ['--continue'],
  followsAtTyping: true,
  fork: typing('/branch', /Branched/),
  compact: typing('/compact', /Compacted/),
});

test('Claude Code', (t) => exercise(t, claude));

test('Claude Code without the mod', (t) =>
  exercise(t, (sandbox, model) => {
    const agent = claude(sandbox, model);
    sandbox.sh('rm -r ~/.claude/skills');
    return { ...agent, onlyTells: true, followsAtTyping: false };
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

test('opencode', (t) =>
  exercise(t, (sandbox, model) => ({
    program: setUpOpencode(sandbox, model),
    ready: /commands/,
    // The first Enter only completes the name. A bare /undo or /redo is opencode's own.
    completes: ['turns'],
    shell: (command) => ['bash', { command, description: 'run it' }],
    resume: () => ['--continue'],
    async fork(chat) {
      // Just after --fork, opencode draws no message whole. So it is started once more.
      for (const words of [['--continue', '--fork'], ['--continue']]) {
        await chat.open(words);
        await chat.terminal.shows(/fork #1/);
      }
    },
    async compact(chat) {
      await typing('/compact', /Compaction/)(chat);
      // Its first undo takes back the compaction.
      await chat.command('undo', /1 message reverted/);
    },
  })));

test('pi', (t) =>
  exercise(t, (sandbox, model) => ({
    program: setUpPi(sandbox, model),
    words: ['--provider', 'scripted', '--model', 'scripted'],
    ready: /scripted/,
    shell: (command) => ['bash', { command }],
    resume: () => ['--continue'],
    fork: typing('/clone', /Cloned/),
    compact: typing('/compact', /Compacted/),
  })));
