// Using a real agent in a terminal, as a person does.

import assert from 'node:assert/strict';
import { setUpClaude, setUpOpencode, setUpPi } from './agents.js';
import { Model } from './model.js';
import { Sandbox } from './sandbox.js';
import { Terminal } from './terminal.js';

export const TOLD = /has undone earlier changes/g;

/** One agent, as a person uses it. `agent` says how. */
export class Chat {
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

  /** Types a command, which must reach neither the model nor the log, gives it `answers`, and waits for `check`. */
  async command(line, check, answers = []) {
    const before = [this.model.requests.length, this.turns.length];
    await this.terminal.say(`${this.agent.prefix ?? '/'}${line}`);
    await this.answer(answers);
    await this.terminal.until(`${line} is answered`, check instanceof RegExp ? () => check.test(this.terminal.screen) : check);
    const screen = await this.terminal.rests();
    await this.terminal.clearLine();
    assert.deepEqual([this.model.requests.length, this.turns.length], before);
    return screen;
  }

  /** Each answer is what the question shows, and then the keys to press. */
  async answer(answers) {
    for (const [question, ...keys] of answers) {
      await this.terminal.shows(question);
      for (const key of keys) await (key === 'Down' ? this.terminal.move(key) : this.terminal.press(key));
    }
  }

  /** Types a command after which so many turns can be redone. */
  leaving(undone, line, answers = []) {
    const before = this.turns;
    const verb = line === 'redo' ? 'Redid' : 'Undid';
    return this.command(line, () => {
      const { turns } = this;
      const changed = turns.find((turn, index) => turn.state !== before[index].state);
      const isLogged = turns.filter((turn) => turn.state === 'undone').length === undone;
      return isLogged && this.terminal.screen.includes(`${verb} turn ${changed?.seq}:`);
    }, answers);
  }
}

/** Types one of the agent's own commands. */
export const typing = (line, pattern) => async ({ terminal }) => {
  await terminal.say(line);
  await terminal.shows(pattern);
  await terminal.rests();
};

export const claude = (sandbox, model) => ({
  program: setUpClaude(sandbox, model),
  words: ['--allowedTools', 'Bash,Read,Edit'],
  ready: /for shortcuts/,
  shell: (command) => ['Bash', { command }],
  resume: () => ['--continue'],
  hasDialogs: true,
  headless: (line) => ['--continue', '-p', `/${line}`],
  followsAtTyping: true,
  fork: typing('/branch', /Branched/),
  compact: typing('/compact', /Compacted/),
});

export const opencode = (sandbox, model) => ({
  program: setUpOpencode(sandbox, model),
  ready: /commands/,
  shell: (command) => ['bash', { command, description: 'run it' }],
  resume: () => ['--continue'],
  hasDialogs: true,
  headless: (line) => ['run', '--continue', '--command', ...line.split(' ')],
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
});

export const pi = (sandbox, model) => ({
  program: setUpPi(sandbox, model),
  words: ['--provider', 'scripted', '--model', 'scripted'],
  ready: /scripted/,
  shell: (command) => ['bash', { command }],
  resume: () => ['--continue'],
  hasDialogs: true,
  headless: (line) => ['--continue', '-p', `/${line}`],
  fork: typing('/clone', /Cloned/),
  compact: typing('/compact', /Compacted/),
});
