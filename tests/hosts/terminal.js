// An agent's terminal interface, in a tmux server of its own.

import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { until } from './sandbox.js';

/** A working agent changes its screen more often than this. */
const REST_MS = 1500;
/** An agent takes keys that follow each other sooner than this for pasted text, or for one key. */
const KEY_GAP_MS = 400;
let opened = 0;

export class Terminal {
  #sandbox;
  #socket;
  #isClosed = false;
  /** When the agent was last seen to take a key. */
  #lastKeyAt = 0;

  constructor(sandbox, program, words) {
    this.#sandbox = sandbox;
    this.#socket = join(sandbox.top, `tmux-${++opened}`);
    sandbox.beforeRemoval(() => this.close());
    this.#tmux('new-session', '-d', '-x', '160', '-y', '60', program, ...words);
  }

  #tmux(...words) {
    const { root, env } = this.#sandbox;
    const options = { cwd: root, env: { ...env, LANG: 'C.UTF-8', TERM: 'xterm-256color' }, encoding: 'utf8', stdio: 'pipe' };
    return execFileSync('tmux', ['-S', this.#socket, '-f', '/dev/null', ...words], options);
  }

  async close() {
    if (this.#isClosed) return;
    this.#isClosed = true;
    const pid = Number(this.#tmux('display-message', '-p', '#{pane_pid}'));
    // Once the agent has quit there is no pid, and group 0 would be that of the tests themselves.
    if (pid > 0) process.kill(-pid, 'SIGKILL');
    await until('the terminal has closed', () => spawnSync('tmux', ['-S', this.#socket, 'has-session']).status !== 0);
  }

  get screen() {
    return this.#tmux('capture-pane', '-p');
  }

  /** Waits for `check`, and shows the screen if that is in vain. */
  async until(what, check) {
    try {
      return await until(what, check);
    } catch (error) {
      throw new Error(`${error.message}\n${this.screen}`, { cause: error });
    }
  }

  shows(pattern) {
    return this.until(`the screen shows ${pattern}`, () => pattern.test(this.screen));
  }

  /** Waits until the screen has stopped changing, and returns it. */
  async rests() {
    let [last, changedAt] = ['', Date.now()];
    await this.until('the screen rests', () => {
      const { screen } = this;
      if (screen !== last) [last, changedAt] = [screen, Date.now()];
      return Date.now() - changedAt > REST_MS;
    });
    return last;
  }

  /** Sends keys, and waits until `isTaken` says from the screens before and after that the agent has them. */
  async #send(keys, isTaken) {
    await until('the next key counts by itself', () => Date.now() - this.#lastKeyAt > KEY_GAP_MS);
    const before = this.screen;
    this.#tmux('send-keys', ...keys);
    await this.until(`the agent takes ${keys.join(' ')}`, () => isTaken(before, this.screen));
    this.#lastKeyAt = Date.now();
  }

  press(key) {
    return this.#send([key], (before, after) => after !== before);
  }

  /** The key may move no more than a highlight, which has no text. */
  move(key) {
    return this.#send([key], () => true);
  }

  /** Empties the prompt. That shows no change if it was empty already. */
  clearLine() {
    return this.#send(['C-e', 'C-u'], () => true);
  }

  type(text) {
    // The same words may be there already, from an earlier answer.
    return this.#send(['-l', text], (before, after) => after !== before && after.includes(text));
  }

  async say(text) {
    await this.type(text);
    await this.press('Enter');
  }
}
