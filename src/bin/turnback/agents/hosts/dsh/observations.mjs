// What the model has seen of each file. The harness lets it write only over the version that it saw last.
//
// The harness knows a version by its inode and times, which an undo renews, and it goes on counting what
// was seen in an undone turn. Here a version is known by its bytes, and an undone turn has seen nothing.

import { createHash } from 'node:crypto';

/** A larger file is not hashed, so the model must read it again after an undo. */
const MAX_BYTES = 16 << 20;

/**
 * @typedef {{targetKey: string}} Target
 * @typedef {{kind: 'present' | 'absent', version?: string}} Observation
 * @typedef {Observation & {turn?: number, hash: Promise<string | undefined>}} Sighting
 * @typedef {{kind?: string, version?: string}} Intent The condition under which the harness writes.
 */

/** The hash of a file, unless it is no longer at this version. @param {any} fs @param {Target} target @param {string} [version] */
async function hashOf(fs, target, version) {
  if (!version) return undefined;
  try {
    const bytes = await fs.readBytes(target, undefined, MAX_BYTES);
    const isSame = (await fs.stat(target))?.version === version;
    return isSame ? createHash('sha256').update(bytes).digest('hex') : undefined;
  } catch {
    return undefined;
  }
}

export class Observations {
  /** For each file, its last sighting in each turn, oldest first. @type {Map<string, Sighting[]>} */
  #sightings = new Map();
  /** Settles once every sighting has its hash. A call waits for it, since the next may change the file. @type {Promise<unknown>} */
  hashed = Promise.resolve();

  /** @param {any} fs The harness's file system. @param {Target} target @param {Observation} observation @param {number} [turn] */
  note(fs, target, observation, turn) {
    const hash = hashOf(fs, target, observation.version);
    const earlier = this.#sightings.get(target.targetKey)?.filter((sighting) => sighting.turn !== turn) ?? [];
    this.#sightings.set(target.targetKey, [...earlier, { ...observation, turn, hash }]);
    this.hashed = this.hashed.then(() => hash);
  }

  /** @param {{seq: number}[]} turns Those that are undone. */
  forget(turns) {
    const undone = new Set(turns.map(({ seq }) => seq));
    for (const [file, sightings] of this.#sightings) {
      this.#sightings.set(file, sightings.filter(({ turn }) => !undone.has(turn ?? -1)));
    }
  }

  /**
   * The condition for a write or an edit, given what the model still knows of the file.
   * @param {any} fs
   * @param {Target} target
   * @param {Intent | undefined} intent The harness's own. A write's has a kind, and an edit's has none.
   * @returns {Promise<Intent | undefined>}
   */
  async correct(fs, target, intent) {
    const sightings = this.#sightings.get(target.targetKey);
    if (!intent || !sightings) return intent;
    const last = sightings.at(-1);
    if (last?.kind !== 'present') return intent.kind ? { kind: 'createIfAbsent' } : intent;

    const current = (await fs.stat(target))?.version;
    const seen = await last.hash;
    const hasSameBytes = seen && current !== last.version && seen === (await hashOf(fs, target, current));
    const version = hasSameBytes ? current : last.version;
    return intent.kind ? { kind: 'replaceIfVersion', version } : { version };
  }
}
