// Following one session: its turns, newest first.

import { ask, kindOf, messageOf } from './api.js';
import { make } from './dom.js';
import { redraw } from './memory.js';
import { sessions } from './sessions.js';
import { visible } from './text.js';
import { turnCard } from './turn.js';

/** @import {Status, Turn} from './api.js' */

const FIRST_TURNS = 100;
const OLDER_TURNS = 200;

export class Timeline {
  /** @type {Status | undefined} */
  status;
  /** Why it could not be fetched the last time. */
  error = '';
  /** Oldest first. @type {Turn[] | undefined} */
  turns;
  #hasEarlier = false;
  /** Fetches go one at a time, so that a slow answer never replaces a newer one. */
  #queue = Promise.resolve();

  /** @param {string | undefined} session */
  constructor(session) {
    this.session = session;
  }

  /** @param {() => Promise<void>} fetchIt */
  #inTurn(fetchIt) {
    const attempt = async () => {
      try {
        await fetchIt();
        this.error = '';
      } catch (error) {
        this.error = messageOf(error);
        if (kindOf(error) === 'noSession') Object.assign(this, { status: undefined, turns: undefined });
      }
    };
    return (this.#queue = this.#queue.then(attempt));
  }

  refresh() {
    return this.#inTurn(async () => {
      const status = await ask(this.session, 'status');
      if (!this.session && status.eventCount > 0) this.session = status.session;
      // A page that is opened before any agent has started follows the first that does.
      else if (!this.session && sessions.length > 0) return void (this.session = sessions[0].session);
      if (status.eventCount !== this.status?.eventCount) await this.#fetchTurns();
      this.status = status;
    });
  }

  /** No turn that is on the page ever leaves it. */
  async #fetchTurns() {
    const oldest = this.turns?.[0]?.seq;
    const limit = (this.turns?.length ?? 0) + FIRST_TURNS;
    let { turns, earlier } = await ask(this.session, 'log', { limit });
    while (oldest !== undefined && earlier !== undefined && earlier > oldest) {
      const page = await ask(this.session, 'log', { limit, before: earlier });
      turns = [...page.turns, ...turns];
      earlier = page.earlier;
    }
    this.turns = turns.filter(({ seq }) => seq >= (oldest ?? 0));
    this.#hasEarlier = earlier !== undefined || this.turns.length < turns.length;
  }

  async #showOlder() {
    await this.#inTurn(async () => {
      const shown = this.turns ?? [];
      const page = await ask(this.session, 'log', { limit: OLDER_TURNS, before: shown[0]?.seq });
      this.turns = [...page.turns, ...shown];
      this.#hasEarlier = page.earlier !== undefined;
    });
    redraw();
  }

  view() {
    if (!this.turns) return [make('p', { className: 'empty' }, visible(this.error || 'Loading…'))];
    if (this.turns.length === 0) return [make('p', { className: 'empty' }, 'No turns yet. They appear here as the agent works.')];
    const cards = this.turns.toReversed().map((turn) => turnCard(turn));
    return [
      make('ol', { id: 'turns', ariaLabel: 'Turns, newest first' }, cards),
      this.#hasEarlier && make('button', { id: 'older', onclick: () => this.#showOlder() }, 'Show older turns'),
    ];
  }
}
