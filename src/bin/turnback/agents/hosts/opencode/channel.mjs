// Requests between the plugin in opencode's server and the one on its screen.
//
// The two share nothing but opencode's events. So a message travels as the name of a command for the
// screen, which opencode itself ignores. It reaches neither the session nor the model.

export const EVENT = 'tui.command.execute';
const PREFIX = 'turnback:';
/** How long the other side has to show that it is there. */
const RECEIPT_MS = 3000;

/** @typedef {{from: string, id: string, method?: string, params?: object, isReceipt?: boolean, result?: unknown}} Message */

export class Channel {
  /** The requests that have no result yet. @type {Map<string, {method: string, session: string, timer: NodeJS.Timeout, resolve: (result: any) => void}>} */
  #waiting = new Map();

  /**
   * @param {'server' | 'screen'} side
   * @param {(event: {type: string, properties: object}) => Promise<unknown>} publish
   * @param {Record<string, (params: any) => unknown>} methods What the other side may ask for.
   * @param {(params: any) => boolean} concerns Whether a request is for this side. A server may have several screens.
   */
  constructor(side, publish, methods, concerns = () => true) {
    this.side = side;
    this.publish = publish;
    this.methods = methods;
    this.concerns = concerns;
  }

  /** Gives nothing if the other side is not there, or fails. @param {string} method @param {{session: string, [more: string]: unknown}} params @returns {Promise<any>} */
  ask(method, params) {
    const id = crypto.randomUUID();
    return new Promise((resolve) => {
      this.#waiting.set(id, { method, session: params.session, resolve, timer: setTimeout(() => this.#settle(id), RECEIPT_MS) });
      this.#send({ id, method, params });
    });
  }

  /** Cancels a session's open question. Its screen may have been closed meanwhile. @param {string} session */
  giveUp(session) {
    for (const [id, request] of this.#waiting) if (request.method === 'choose' && request.session === session) this.#settle(id);
  }

  /** Takes the properties of each `EVENT`. @param {{command: string}} properties */
  async receive({ command }) {
    if (!command.startsWith(PREFIX)) return;
    /** @type {Message} */
    const { from, id, method, params, isReceipt, result } = JSON.parse(command.slice(PREFIX.length));
    if (from === this.side) return;
    if (isReceipt) return clearTimeout(this.#waiting.get(id)?.timer);
    if (!method) return this.#settle(id, result);
    if (!this.concerns(params)) return;
    this.#send({ id, isReceipt: true });
    const work = async () => this.methods[method]?.(params);
    this.#send({ id, result: await work().catch(() => undefined) });
  }

  /** @param {string} id @param {unknown} [result] */
  #settle(id, result = undefined) {
    clearTimeout(this.#waiting.get(id)?.timer);
    this.#waiting.get(id)?.resolve(result);
    this.#waiting.delete(id);
  }

  /** @param {Omit<Message, 'from'>} message */
  #send(message) {
    const command = PREFIX + JSON.stringify({ from: this.side, ...message });
    this.publish({ type: EVENT, properties: { command } }).catch(() => this.#settle(message.id));
  }
}
