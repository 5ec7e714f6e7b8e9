// One of the person's sessions: its turns in turnback's log, and keeping the harness's log in step.

import { Link } from '../plugin/link.mjs';
import { allMessages, cut, IMPORTED, isPrompt, notice, originOf, tell, visibleMessages } from './context.mjs';
import { isKnown } from './events.mjs';
import { Observations } from './observations.mjs';

const STOP_MS = 3000;

/**
 * @typedef {import('./context.mjs').Session} Session
 * @typedef {{seq: number, id: string | null, state: string}} Turn
 * @typedef {object} Agent
 * @property {Session} session
 * @property {import('./events.mjs').Route} options
 * @property {(task: (signal: AbortSignal) => any) => Promise<any>} runMaintenance
 * @property {(message: object) => void} inject
 * @property {(cause: object) => void} cancel
 * @property {() => Promise<void>} whenIdle
 */

/** A revert or restore is a turn with no message in the harness until the model is told of it. @param {{seq: number, id: string | null}} turn */
const messageId = (turn) => turn.id ?? `turnback-turn-${turn.seq}`;

/** @param {Turn} turn */
const isUndone = (turn) => turn.state === 'undone' || turn.state === 'discarded';

/** @param {string} text */
const ownMessage = (text) => ({ type: 'user/message', data: { text, source: { kind: 'plugin', plugin: 'turnback' } } });

export class Conversation {
  /** The turn that new calls join. @type {number | undefined} */
  turn;
  /** The background jobs and subagents at work. @type {Set<{turn?: number, stop: () => Promise<unknown>}>} */
  background = new Set();
  observations = new Observations();
  /** The questions of each running command, by its id. @type {Map<string, import('./questions.mjs').Questions>} */
  questions = new Map();
  /** Whether the last command left something that it could not take back. */
  hasWarned = false;

  /** @param {string} binary @param {Agent} agent */
  constructor(binary, agent) {
    const { header } = agent.session;
    this.agent = agent;
    this.folder = header.cwd ?? process.cwd();
    this.link = new Link({ binary, folder: this.folder, session: header.id, host: 'dsh' }, (text) => this.#warn(text));
    /** Holds off turns without settling the undo, as the wrapped method would. */
    this.exclusively = agent.runMaintenance.bind(agent);
    // `/compact` comes this way, and must not summarise undone turns.
    agent.runMaintenance = (task) => this.exclusively((signal) => (this.settle(), task(signal)));
  }

  /** A fork inherits its parent's history, as far as it shows that. */
  get origin() {
    const { session } = this.agent;
    const isFork = session.header.parentSession && isKnown(session);
    return { ...originOf(session.header), prompts: isFork ? allMessages(session).map(({ id }) => id) : undefined };
  }

  /** @param {string} text */
  #warn(text) {
    console.warn(text);
    if (isKnown(this.agent.session)) this.agent.inject(notice(this.agent.session, text));
  }

  /** @param {any[]} messages The messages that are about to enter the context. */
  async beginTurns(messages) {
    if (messages.some(isPrompt)) await this.recordImportedTurns();
    await this.#recordPrompts(messages.filter(isPrompt));
  }

  /** This waits for the session's first use, since an import may bring thousands of chats and each would take a snapshot. */
  async recordImportedTurns() {
    const { session } = this.agent;
    const prompts = isKnown(session) ? visibleMessages(session).filter(isPrompt) : [];
    const isImported = (/** @type {{id: string | null}} */ { id }) => id?.startsWith(IMPORTED);
    if (prompts.length === 0 || !prompts.every(isImported)) return;
    /** @type {Turn[] | undefined} */
    const recorded = await this.link.attempt('plugin.outline');
    if (recorded?.every(isImported)) await this.#recordPrompts(prompts.filter(({ id }) => !recorded.some((turn) => turn.id === id)));
  }

  /** @param {any[]} prompts */
  async #recordPrompts(prompts) {
    for (const { id, content } of prompts) {
      const text = content.flatMap((/** @type {{text?: string}} */ part) => part.text ?? []).join('\n');
      const begun = await this.link.attempt('plugin.prompt', { id, text });
      this.turn = begun?.seq;
      if (begun?.ofOtherSessions && isKnown(this.agent.session)) tell(this.agent.session, begun.ofOtherSessions);
    }
  }

  /** Stops the background work of some turns. Returns how much there was. @param {{seq: number}[]} turns */
  async stopBackground(turns) {
    const stopping = [...this.background].filter((work) => turns.some((turn) => turn.seq === work.turn));
    for (const work of stopping) this.background.delete(work);
    const patience = new Promise((resolve) => setTimeout(resolve, STOP_MS).unref());
    await Promise.race([Promise.allSettled(stopping.map(async (work) => work.stop())), patience]);
    return stopping.length;
  }

  /**
   * Makes what is undone final, just before the context is used. It is derived from the two logs alone,
   * so it also catches up with an undo from a terminal, and with a crash in the middle of an earlier run.
   */
  settle() {
    const { session } = this.agent;
    try {
      if (!isKnown(session) || session.surface.nodes.length === 0) return;
      const { client } = this.link;
      client.askNow('plugin.open', this.origin);
      /** @type {Turn[]} */
      const turns = client.askNow('outline').turns;
      const hidden = new Set(client.askNow('plugin.hidden').map(messageId));
      const pending = turns.filter((turn) => turn.state === 'undone');
      // Redo is given up first, or a crash here could leave it able to bring back files without their messages.
      if (pending.length > 0) client.askNow('append', ownMessage('The undo is final.'));
      cut(session, new Map([...turns.map(messageId), ...hidden].map((id) => [id, hidden.has(id)])));
      const files = pending.filter((turn) => !hidden.has(messageId(turn))).flatMap((turn) => this.#details(turn).files.map(({ path }) => path));
      if (files.length > 0) tell(session, `The user undid your changes to these files: ${JSON.stringify([...new Set(files)].slice(0, 50))}`);
      void this.stopBackground(turns.filter(isUndone));
      this.observations.forget(turns.filter(isUndone));
      this.#catchUp(turns.filter((turn) => turn.state === 'visible'));
    } catch (error) {
      this.link.complain(error);
    }
  }

  /** Fetches one turn whole. To fetch all at each prompt would slow a long session. @param {Turn} turn @returns {{text: string, files: {path: string}[]}} */
  #details({ seq }) {
    return this.link.client.askNow('log', { limit: 1, before: seq + 1 }).turns[0];
  }

  /** Tells turnback which turns were compacted, and the model which files were reverted. @param {Turn[]} turns */
  #catchUp(turns) {
    const { session } = this.agent;
    const [visible, ever] = [visibleMessages(session), allMessages(session)].map((all) => new Set(all.map(({ id }) => id)));
    const compacted = turns.filter((turn) => ever.has(messageId(turn)) && !visible.has(messageId(turn)));
    if (compacted.length > 0) {
      const surfaceOp = { op: 'replace', start: compacted[0].seq, end: compacted.at(-1)?.seq };
      this.link.client.askNow('append', { ...ownMessage('The harness compacted these turns.'), surfaceOp });
    }
    for (const turn of turns) if (turn.id === null && !ever.has(messageId(turn))) tell(session, this.#details(turn).text, messageId(turn));
  }
}
