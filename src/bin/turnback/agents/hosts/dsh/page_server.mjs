// What turnback's part of the harness's page needs to know. It acts through the commands.

import { messageOf } from '../plugin/follow.mjs';
import { Link } from '../plugin/link.mjs';
import { textInChinese } from './chinese/translate.mjs';
import { originOf, storedHeaders } from './context.mjs';
import { hiddenSpans } from './dimming.mjs';
import { eventsOf, isKnown } from './events.mjs';

/**
 * @typedef {import('./conversation.mjs').Conversation} Conversation
 * @typedef {import('./events.mjs').LogEvent} LogEvent
 * @typedef {Map<string, string>} Pages The language of the page that shows each session.
 */

/** @param {Link} link @param {object} origin @param {() => readonly LogEvent[] | Promise<LogEvent[]>} readEvents */
async function overview(link, origin, readEvents) {
  await link.ask('plugin.open', origin);
  /** @type {{id: string | null, isHidden: boolean}[]} */
  const turns = await link.ask('plugin.outline');
  const hidden = new Set(turns.filter((turn) => turn.isHidden).map((turn) => turn.id));
  /** @type {string} */
  const status = await link.ask('plugin.status');
  return { turns, status, hiddenSpans: hidden.size > 0 ? hiddenSpans(await readEvents(), hidden) : [] };
}

/** @param {Conversation} conversation */
async function liveOverview({ link, origin, agent: { session }, hasWarned }) {
  return { ...(await overview(link, origin, () => (isKnown(session) ? eventsOf(session) : []))), hasWarned };
}

/** The page can show a session that the harness has not loaded. @param {any} ctx @param {string} binary @param {string} id */
async function storedOverview(ctx, binary, id) {
  const header = (await storedHeaders(ctx.get('sessionPersistence'))).find((stored) => stored.id === id);
  if (!header?.cwd || header.origin === 'subagent') return { turns: [], status: '', hiddenSpans: [] };
  const link = new Link({ binary, folder: header.cwd, session: id, host: 'dsh' }, () => {});
  const readEvents = async () => (await ctx.get('sessionQuery').readSession(id)).events;
  return overview(link, originOf(header), readEvents).finally(() => link.client.close());
}

/** @param {any} ctx @param {string} binary @param {Pages} pages @param {(id: string) => Conversation | undefined} liveConversation */
export function servePage(ctx, binary, pages, liveConversation) {
  /** @param {string} endpoint @param {any} payload */
  async function answer(endpoint, { sessionId, language, commandId, chosen }) {
    const live = liveConversation(sessionId);
    if (endpoint === 'question') return live?.questions.get(commandId)?.next(chosen) ?? null;
    pages.set(sessionId, language);
    const found = await (live ? liveOverview(live) : storedOverview(ctx, binary, sessionId));
    return language === 'zh' ? { ...found, status: textInChinese(found.status) } : found;
  }
  const reply = (/** @type {string} */ endpoint, /** @type {any} */ payload) =>
    answer(endpoint, payload).then(
      (value) => ({ ok: true, value }),
      (error) => ({ ok: false, error: { code: 'internal', message: messageOf(error), details: {} } }),
    );
  // Unlike a route of our own, this has the harness's checks of who is asking.
  ctx.inject(['connection'], (/** @type {any} */ { connection }) => {
    connection.rpc.handle('/turnback', reply, { authority: 'trusted-host' });
  });
}
