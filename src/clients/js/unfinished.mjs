// Finding the work that a tool has started and that outlives it, as after a lost `Promise.race`.

import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';
import { setImmediate as nextRound, setTimeout as sleep } from 'node:timers/promises';

/** A longer timer is usually a time limit that was never cleared. */
const LONGEST_PAUSE_MS = 3000;
/** What a tool leaves in good order may be meant to last, and must not block undo for ever. */
const MS_FOR_BACKGROUND = 3000;
const MS_BETWEEN_LOOKS = 20;
const FOLLOWED = ['FSREQCALLBACK', 'FSREQPROMISE', 'FILEHANDLECLOSEREQ', 'PROCESSWRAP', 'Timeout', 'Immediate'];

/** @typedef {{type: string, resource: {hasRef?: () => boolean, pid?: number, _idleTimeout?: number, _repeat?: unknown}, owners: Work[]}} Pending */

/** @type {AsyncLocalStorage<Work[]>} */
const owners = new AsyncLocalStorage();
/** @type {Map<number, Pending>} */
const pending = new Map();
/** The hook slows every promise, so it is on only while there is one of these. @type {Set<Work>} */
const open = new Set();
const hook = createHook({
  init(id, type, _trigger, resource) {
    const store = FOLLOWED.includes(type) && owners.getStore();
    if (store) pending.set(id, { type, resource, owners: store });
  },
  destroy: (id) => void pending.delete(id),
});

subscribe('child_process', (message) => {
  for (const work of owners.getStore() ?? []) if (open.has(work)) work.children.push(Object(message).process);
});

/** The file operations, short timers and child processes of one call. */
export class Work {
  /** Whether the event loop has run since the tool began. If not, the tool has awaited none of its work. */
  hasWaited = false;
  /** @type {(import('node:child_process').ChildProcess | undefined)[]} */
  children = [];

  /** Runs `tool`, and claims what it starts. @template Value @param {() => Value} tool */
  follow(tool) {
    open.add(this);
    hook.enable();
    setImmediate(() => (this.hasWaited = true));
    return owners.run([...(owners.getStore() ?? []), this], tool);
  }

  /** What has not finished, apart from what `unref` has sent to the background. */
  #pending() {
    return [...pending.values()].filter(({ owners, resource }) => owners.includes(this) && resource.hasRef?.() !== false);
  }

  /** The ids of its child processes that are running. */
  processes() {
    return this.#pending().flatMap(({ resource }) => resource.pid ?? []);
  }

  /** Whether it has killed a process, as `exec` does at its timeout. The children of that one live on. */
  hasKilled() {
    return this.children.some((child) => child?.killed || child?.signalCode);
  }

  /** Whether any of it goes on. @param {(pid: number) => boolean} waitsFor Which processes count. */
  async goesOn(waitsFor) {
    /** @param {Pending} work */
    const counts = ({ type, resource }) => {
      if (type === 'Timeout') return !resource._repeat && Number(resource._idleTimeout) <= LONGEST_PAUSE_MS;
      return resource.pid === undefined || waitsFor(resource.pid);
    };
    // Node reports an end a round late, and the next step may begin a round after that.
    for (let round = 0; round < 2; round += 1) await nextRound();
    return this.#pending().some(counts);
  }

  /** Waits until none of it goes on, and says whether it came to that. @param {(pid: number) => boolean} waitsFor @param {boolean} isPatient */
  async finished(waitsFor, isPatient) {
    const deadline = isPatient ? Infinity : performance.now() + MS_FOR_BACKGROUND;
    for (let quietLooks = 0; quietLooks < 2; ) {
      await sleep(MS_BETWEEN_LOOKS);
      quietLooks = (await this.goesOn(waitsFor)) ? 0 : quietLooks + 1;
      if (quietLooks === 0 && performance.now() > deadline) return false;
    }
    return true;
  }

  /** Stops following. */
  close() {
    open.delete(this);
    this.children = [];
    if (open.size > 0) return;
    hook.disable();
    pending.clear();
  }
}
