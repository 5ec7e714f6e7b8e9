// A scratch project and home, and programs that see nothing of the real user's.

import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const TURNBACK = resolve(process.env.TURNBACK ?? join(import.meta.dirname, '../../target/release/turnback'));
export const installed = (name) => join(import.meta.dirname, 'node_modules/.bin', name);

export async function until(what, check) {
  for (let tries = 0; tries < Number(process.env.PATIENCE_SECONDS ?? 120) * 10; tries++) {
    const value = await check();
    if (value) return value;
    await sleep(100);
  }
  assert.fail(`gave up waiting until ${what}`);
}

export class Sandbox {
  #children = [];
  #closers = [];

  constructor(test) {
    this.top = realpathSync(mkdtempSync(join(tmpdir(), 'turnback-')));
    [this.root, this.home] = ['project', 'user'].map((name) => join(this.top, name));
    [this.root, this.home].forEach((folder) => mkdirSync(folder));
    const PATH = `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`;
    this.env = { PATH, HOME: this.home, TURNBACK_HOME: join(this.top, 'store'), TURNBACK_HELPER_IDLE_SECONDS: '20' };
    // Every tool counts as quick, so that no verdict depends on how busy the machine is.
    this.env.TURNBACK_QUICK_TOOL_MS = '3600000';
    // Git's upkeep would go on in `.git` after a commit has returned.
    this.sh('git init -q; git config maintenance.auto false; echo original >kept.txt');
    test.after(async () => {
      await Promise.allSettled(this.#closers.map((close) => close()));
      await Promise.all(this.#children.map((child) => this.kill(child)));
      rmSync(this.top, { recursive: true, force: true, maxRetries: 5 });
    });
  }

  beforeRemoval(close) {
    this.#closers.push(close);
  }

  sh(script) {
    return execFileSync('sh', ['-ec', script], { cwd: this.root, env: this.env, encoding: 'utf8' });
  }

  turnback(...words) {
    const options = { cwd: this.root, env: this.env, encoding: 'utf8', stdio: 'pipe', maxBuffer: Infinity };
    return JSON.parse(execFileSync(TURNBACK, ['--json', ...words], options) || 'null');
  }

  /** Each file's text, trimmed, or null. */
  read(...names) {
    return names.map((name) => join(this.root, name)).map((path) => (existsSync(path) ? readFileSync(path, 'utf8').trim() : null));
  }

  /** Whether some process in the project runs with this argument. */
  runs(argument) {
    return readdirSync('/proc').some((pid) => {
      try {
        return readlinkSync(`/proc/${pid}/cwd`) === this.root && readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(argument);
      } catch {
        return false;
      }
    });
  }

  writeInHome(name, text) {
    mkdirSync(dirname(join(this.home, name)), { recursive: true });
    writeFileSync(join(this.home, name), text);
  }

  /** Starts a program in a process group of its own. Its output gathers in `output`. */
  start(program, words) {
    const child = spawn(program, words, { cwd: this.root, env: this.env, detached: true });
    child.output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (bytes) => (child.output += bytes));
    child.ended = once(child, 'exit');
    this.#children.push(child);
    return child;
  }

  async finish(program, words) {
    const child = this.start(program, words);
    child.stdin.end();
    assert.equal((await child.ended)[0], 0, child.output);
  }

  async kill(child) {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
    await child.ended;
  }
}
