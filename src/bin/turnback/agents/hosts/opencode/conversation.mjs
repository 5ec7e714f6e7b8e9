// One of the person's sessions in opencode.
//
// opencode's undo sets a marker at a message, and the next prompt deletes all from there on.

import { follow, messageOf } from '../plugin/follow.mjs';
import { Link } from '../plugin/link.mjs';

const TOAST_MS = 6000;
const REFUSAL_MS = 20_000;

/** @typedef {{id: string, role: string, time: {created: number}, hasTools: boolean}} Message */

/** A fork gives its messages new ids, but keeps their times. @param {Message} message */
export const turnId = (message) => String(message.time.created);

/** @param {Promise<{data?: any, error?: any}>} request */
export async function dataOf(request) {
  const { data, error } = await request;
  if (error) throw new Error(error.data?.message ?? JSON.stringify(error));
  return data;
}

export class Conversation {
  /** The marker as it was last seen or set. @type {string | undefined} */
  marker;
  isRunning = false;
  /** @type {Promise<string | undefined> | undefined} */
  #parent;
  /** @type {Promise<unknown>} */
  #work = Promise.resolve();

  /** @param {string} binary @param {any} client @param {import('./channel.mjs').Channel} screen @param {any} info The session. */
  constructor(binary, client, screen, info) {
    /** @param {string} method @param {object} [params] */
    this.askScreen = (method, params) => screen.ask(method, { session: info.id, ...params });
    this.client = client;
    this.info = info;
    this.path = { id: info.id };
    const address = { binary, folder: info.directory, session: info.id, host: 'opencode' };
    this.link = new Link(address, (text) => this.show(text, true));
  }

  /** @param {string} message @param {boolean} isWarning */
  show(message, isWarning) {
    const look = isWarning ? { variant: 'warning', duration: REFUSAL_MS } : { variant: 'info', duration: TOAST_MS };
    this.client.tui.showToast({ body: { title: 'turnback', message: message.replace(/^turnback: /, ''), ...look } }).catch(() => {});
  }

  /** Nothing waits for this. */
  renewStatus() {
    void this.#open().then(async () => this.askScreen('status', { text: await this.link.status() })).catch(() => {});
  }

  /** Runs tasks one after another. @template T @param {() => Promise<T>} task */
  inTurn(task) {
    const result = this.#work.then(task).catch((error) => this.show(`turnback failed: ${messageOf(error)}`, true));
    this.#work = result;
    return result;
  }

  /** @returns {Promise<Message[]>} */
  async #messages(id = this.info.id) {
    const messages = await dataOf(this.client.session.messages({ path: { id } }));
    return messages.map((/** @type {{info: object, parts: {type: string}[]}} */ { info, parts }) => ({
      ...info,
      hasTools: parts.some((part) => part.type === 'tool'),
    }));
  }

  /** opencode notes a fork's parent only in its title. */
  async #findParent() {
    if (!/\(fork #\d+\)$/.test(this.info.title)) return undefined;
    const last = (await this.#messages()).findLast((message) => message.role === 'user');
    const title = this.info.title.replace(/ \(fork #\d+\)$/, '');
    for (const other of await dataOf(this.client.session.list())) {
      if (!last || other.time.created >= this.info.time.created || !other.title.startsWith(title)) continue;
      if ((await this.#messages(other.id)).some((message) => turnId(message) === turnId(last))) return other.id;
    }
  }

  async #open() {
    this.#parent ??= this.#findParent().catch(() => undefined);
    const parent = await this.#parent;
    const prompts = parent && (await this.#messages()).filter((message) => message.role === 'user').map(turnId);
    await this.link.attempt('plugin.open', { parent, forkedAt: this.info.time.created, prompts });
  }

  /** @param {Message} message @param {string} text @param {boolean} isAutomatic Returns a note for the model. */
  async beginTurn(message, text, isAutomatic) {
    await this.#open();
    const fallback = await follow(this.link.ask, this.#deleting());
    if (fallback) this.show(fallback, true);
    const origin = isAutomatic ? 'notification' : undefined;
    return (await this.link.attempt('plugin.prompt', { id: turnId(message), text, origin }))?.forModel;
  }

  /** A prompt has come, so what a terminal has undone goes the way of opencode's own undo. @returns {import('../plugin/follow.mjs').Rewindable} */
  #deleting() {
    /** @type {Message[]} */
    let messages = [];
    const prompts = () => messages.filter((message) => message.role === 'user');
    return {
      view: async () => ((messages = await this.#messages()), { place: 'marked', prompts: prompts().map(turnId) }),
      cut: async (from) => {
        for (const { id } of messages.slice(messages.indexOf(prompts()[from])).reverse()) {
          await dataOf(this.client._client.delete({ url: `/session/${this.info.id}/message/${id}` }));
        }
      },
      load: () => Promise.reject(new Error('opencode has deleted those messages')),
    };
  }

  /** Puts the marker where the log has it. Returns a warning if that fails. */
  async #moveMarker() {
    const prompts = (await this.#messages()).filter((message) => message.role === 'user');
    let end = prompts.length;
    const fallback = await follow(this.link.ask, {
      view: async () => ({ place: 'marked', prompts: prompts.slice(0, end).map(turnId) }),
      cut: async (from) => (end = from),
      load: () => Promise.reject(new Error('opencode has deleted those messages')),
    });
    const messageID = prompts[end]?.id;
    if (!fallback && messageID !== this.marker) {
      this.marker = messageID;
      const { session } = this.client;
      await dataOf(messageID ? session.revert({ path: this.path, body: { messageID } }) : session.unrevert({ path: this.path }));
    }
    return fallback;
  }

  /**
   * @param {string} line
   * @param {object} [how]
   * @param {boolean} [how.hasMoved] opencode has moved the marker already, and filled the prompt.
   * @param {string} [how.prompt] The undone prompt behind which the command was typed.
   */
  async command(line, { hasMoved = false, prompt = '' } = {}) {
    const [canAsk] = await Promise.all([this.askScreen('isShown'), this.#open()]);
    const answer = await this.link.command(line, canAsk ? (question) => this.askScreen('choose', { question }) : undefined);
    const more = answer.isDone || hasMoved ? await this.#moveMarker() : null;
    const text = answer.isDone ? answer.prompt : prompt;
    if (canAsk && text && !hasMoved) await this.askScreen('refill', { text });
    this.show([answer.text, more].filter(Boolean).join('\n'), answer.isRefused);
    this.renewStatus();
    return answer;
  }

  /** The person has used opencode's own undo or redo. @param {string | undefined} earlier @param {string | undefined} marker */
  async followMarker(earlier, marker) {
    await this.#open();
    const messages = await this.#messages();
    const prompts = messages.filter((message) => message.role === 'user');
    const before = new Set(prompts.filter(({ id }) => !marker || id < marker).map(turnId));
    const after = new Set(prompts.map(turnId).filter((id) => !before.has(id)));
    /** @type {{seq: number, id: string, state: string}[]} */
    const turns = (await this.link.ask('outline')).turns;
    const isUndo = marker && (!earlier || marker < earlier);
    const first = turns.find(({ id, state }) => (isUndo ? state === 'visible' && after.has(id) : state === 'undone' && before.has(id)));
    if (first) {
      const answer = await this.command(isUndo ? `undo ${first.seq}` : 'redo', { hasMoved: true });
      // opencode has put the prompt back for editing, though nothing is undone.
      if (isUndo && !answer.isDone) await this.client.tui.clearPrompt();
    } else if (isUndo && !turns.some(({ id }) => id === [...after][0])) {
      const hasWork = messages.some(({ id, hasTools }) => hasTools && id > marker && (!earlier || id < earlier));
      if (hasWork) this.show('No recorded turn begins at that message, so the files stay as they are. /turns lists the turns.', true);
    }
  }
}
