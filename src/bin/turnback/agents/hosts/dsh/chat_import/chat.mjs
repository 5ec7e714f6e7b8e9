// What was said in one exported chat, on the branch that was last shown.

/** The person can stop a reply, and what it had said by then stays in the chat. */
const SPOKEN = [undefined, 'FINISHED', 'INCOMPLETE'];

/**
 * @typedef {{file_name?: string, is_image?: boolean, export_path?: string | null}} Upload
 * @typedef {{type: string, content?: string, files?: Upload[], results?: {cite_index?: number, url?: string}[]}} Fragment
 * @typedef {{role?: string, status?: string, inserted_at?: string, fragments?: Fragment[], files?: Upload[]}} Message
 * @typedef {{id: string, parent: string | null, message: Message | null}} Node
 * @typedef {{time: number, question: string, uploads: Upload[], reply: {type: string, text: string}[]}} Exchange
 */

/** @param {any} chat @returns {Node[]} */
function nodesOf(chat) {
  const named = (/** @type {unknown} */ id) => (id === null || id === undefined ? null : String(id));
  if (Array.isArray(chat.messages)) {
    return chat.messages.map((/** @type {any} */ message) => ({ id: String(message?.id), parent: named(message?.parent_id), message }));
  }
  return Object.entries(chat.mapping ?? {}).map(([id, node]) => ({ id, parent: named(node?.parent), message: node?.message }));
}

/** Times give no order, since a reply can be dated before its question. @param {any} chat */
function shownBranch(chat) {
  const nodes = nodesOf(chat);
  const byId = new Map(nodes.map((node) => [node.id, node]));
  if (byId.size < nodes.length) throw new Error('two of its messages have the same id');
  const newest = nodes.filter((node) => node.message).sort((one, other) => Number(one.id) - Number(other.id)).at(-1);
  const branch = [];
  for (let node = byId.get(String(chat.current_message_id)) ?? newest; node; ) {
    if (branch.push(node.message) > nodes.length) throw new Error('its messages form a loop');
    if (node.parent === null) break;
    node = byId.get(node.parent);
    if (!node) throw new Error('one of its messages is missing');
  }
  return branch.reverse().filter((message) => message !== null && message !== undefined);
}

/** @param {Fragment[]} fragments @param {string} type */
function textOf(fragments, type) {
  const texts = fragments.filter((fragment) => fragment.type === type).map((fragment) => fragment.content);
  return texts.filter((text) => typeof text === 'string' && text.trim()).join('\n\n').toWellFormed();
}

/** A reply names a page that it has found by a number, which means nothing without the search. @param {string} text @param {Fragment[]} fragments */
function withSources(text, fragments) {
  const urls = new Map(fragments.flatMap((fragment) => fragment.results ?? []).map((result) => [String(result?.cite_index), result?.url]));
  // Each link shows its brackets, or a row of them would read as one number.
  return text.replace(/\[citation:(\d+)\]/g, (citation, number) => (urls.get(number) ? `[[${number}]](${urls.get(number)})` : citation));
}

/** @param {Message} message */
function replyOf({ status, fragments = [] }) {
  const [reasoning, text] = [textOf(fragments, 'THINK'), withSources(textOf(fragments, 'RESPONSE'), fragments)];
  const isCanned = fragments.some((fragment) => fragment.type === 'TEMPLATE_RESPONSE');
  if (!SPOKEN.includes(status) || isCanned || !text) return [];
  return [...(reasoning ? [{ type: 'reasoning', text: reasoning }] : []), { type: 'text', text }];
}

/** @param {any} chat */
export function exchangesOf(chat) {
  /** @type {Exchange[]} */
  const exchanges = [];
  let time = Math.max(0, Date.parse(chat.inserted_at) || 0);
  /** @type {Exchange | undefined} */
  let open;
  for (const message of shownBranch(chat)) {
    const { role, fragments = [] } = message;
    time = Math.max(time, Date.parse(message.inserted_at ?? '') || 0);
    const isQuestion = role ? role === 'USER' : fragments.some(({ type }) => type === 'REQUEST' || type === 'FILE');
    if (isQuestion) {
      const uploads = [message, ...fragments].flatMap((part) => part.files ?? []);
      open = { time, question: textOf(fragments, 'REQUEST'), uploads, reply: [] };
      exchanges.push(open);
    } else if (open && message.status === 'CONTENT_FILTER') {
      // The site withdraws the question too, and it would be refused again.
      exchanges.pop();
      open = undefined;
    } else {
      open?.reply.push(...replyOf(message));
    }
  }
  return exchanges.filter(({ question, uploads }) => question || uploads.length > 0);
}
