// What the buttons in the harness's page need to know. They act through the commands.

import { messageOf } from '../plugin/follow.mjs';
import { Link } from '../plugin/link.mjs';
import { originOf, storedHeaders } from './context.mjs';

/** @typedef {import('./conversation.mjs').Conversation} Conversation */

/** @param {Link} link @param {object} origin */
async function outline(link, origin) {
  await link.ask('plugin.open', origin);
  return link.ask('plugin.outline');
}

/** The page can show a session that the harness has not loaded. @param {any} ctx @param {string} binary @param {string} id */
async function storedOutline(ctx, binary, id) {
  const header = (await storedHeaders(ctx.get('sessionPersistence'))).find((stored) => stored.id === id);
  if (!header?.cwd || header.origin === 'subagent') return [];
  const link = new Link({ binary, folder: header.cwd, session: id, host: 'dsh' }, () => {});
  return outline(link, originOf(header)).finally(() => link.client.close());
}

/** @param {any} ctx @param {string} binary @param {(id: string) => Conversation | undefined} liveConversation */
export function servePage(ctx, binary, liveConversation) {
  /** @param {string} _endpoint @param {{sessionId: string}} payload */
  async function answer(_endpoint, payload) {
    try {
      const live = liveConversation(payload.sessionId);
      const turns = await (live ? outline(live.link, live.origin) : storedOutline(ctx, binary, payload.sessionId));
      return { ok: true, value: { turns, answer: live?.lastAnswer ?? null } };
    } catch (error) {
      return { ok: false, error: { code: 'internal', message: messageOf(error), details: {} } };
    }
  }
  // Unlike a route of our own, this has the harness's checks of who is asking.
  ctx.inject(['connection'], (/** @type {any} */ { connection }) => {
    connection.rpc.handle('/turnback', answer, { authority: 'trusted-host' });
  });
}
