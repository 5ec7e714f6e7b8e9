// Lost images. Once the stored object of one is gone, every request of its session fails.

import { replacing, tell } from '../context.mjs';
import { isKnown, surfaceOf } from '../events.mjs';
import { putBack } from './image_copies.mjs';

const MAX_REPAIRS_IN_A_TURN = 3;
/** Any other failure to read an image may pass, and a placeholder is for good. */
const LOSSES = ['ATTACHMENT_NOT_FOUND', 'ATTACHMENT_CORRUPT'];

/**
 * @typedef {import('../events.mjs').Session} Session
 * @typedef {import('../events.mjs').LogEvent} LogEvent
 * @typedef {{attachmentId: string, mediaType: string, bytes: number, name?: string}} Attachment
 * @typedef {{type: string, attachment: Attachment, offloaded?: boolean, content?: Block[]}} Block
 */

/** @type {WeakMap<Session, {turn: number, count: number}>} */
const repairs = new WeakMap();

/** A tool's result nests its blocks. @param {Block[]} blocks @returns {Block[]} */
const imagesIn = (blocks) => blocks.flatMap((block) => (block.type === 'image' ? [block] : imagesIn(block.content ?? [])));

/** @param {Attachment} attachment */
const nameOf = ({ name }) => (name ? JSON.stringify(name) : 'without a name');

/** @param {Session} session @param {LogEvent} event */
function imagesOf(session, event) {
  if (event.type !== 'user/message' && event.type !== 'tool/result') return [];
  const stored = event.type === 'user/message' ? event.data : event.data.message;
  const message = session.header.version === 4 ? session.deriveEventMessage(event) : stored;
  return imagesIn(message?.content ?? []);
}

/** @param {any} attachments @param {Session} session */
async function findLost(attachments, session) {
  const shown = surfaceOf(session).flatMap((event) => imagesOf(session, event).filter((image) => !image.offloaded));
  const lost = [];
  for (const attachment of new Map(shown.map((image) => [image.attachment.attachmentId, image.attachment])).values()) {
    try {
      await attachments.readImage(attachment);
    } catch (error) {
      if (LOSSES.includes(/** @type {any} */ (error)?.code)) lost.push(attachment);
    }
  }
  return lost;
}

/** @param {Block[]} blocks @param {Set<string>} gone @returns {object[]} */
function withPlaceholders(blocks, gone) {
  return blocks.map((block) => {
    if (block.content) return { ...block, content: withPlaceholders(block.content, gone) };
    if (block.type !== 'image' || !gone.has(block.attachment.attachmentId)) return block;
    return { type: 'text', text: `[The image ${nameOf(block.attachment)} is no longer available.]` };
  });
}

/** @param {Session} session @param {Set<string>} gone The ids of the attachments. */
function leaveOut(session, gone) {
  const isGone = (/** @type {Block} */ image) => !image.offloaded && gone.has(image.attachment.attachmentId);
  for (const event of surfaceOf(session)) {
    const { type, seq, data } = event;
    const imageIndexes = imagesOf(session, event).flatMap((image, index) => (isGone(image) ? [index] : []));
    if (imageIndexes.length === 0) continue;
    // Earlier versions cannot load a log that holds this event.
    if (session.header.version === 4) {
      session.append('image/offload', { targets: [{ seq, imageIndexes }] });
      continue;
    }
    const mend = (/** @type {any} */ message) => ({ ...message, content: withPlaceholders(message.content, gone) });
    session.append(type, type === 'user/message' ? mend(data) : { ...data, message: mend(data.message) }, replacing(session, [seq]));
  }
}

/**
 * Returns whether anything was repaired, so that the request is worth another try. The failure's own
 * code is no guide, since some versions report a lost image as a fault of the network.
 * @param {any} ctx
 * @param {import('../conversation.mjs').Conversation} conversation
 * @param {Session} session The conversation's own, or a subagent's.
 * @param {number} turn
 */
export async function repairImages(ctx, conversation, session, turn) {
  const attachments = ctx.get('attachments');
  const earlier = repairs.get(session);
  const count = earlier?.turn === turn ? earlier.count : 0;
  if (!attachments || !isKnown(session) || count >= MAX_REPAIRS_IN_A_TURN) return false;
  const lost = await findLost(attachments, session);
  if (lost.length === 0) return false;
  repairs.set(session, { turn, count: count + 1 });

  const gone = new Set();
  const report = [];
  for (const attachment of lost) {
    const place = await putBack(attachments, conversation, session, attachment);
    if (!place) gone.add(attachment.attachmentId);
    const remedy = place ? `put it back from ${place}` : 'could not put it back, so a placeholder stands for it';
    report.push(`The image ${nameOf(attachment)} was lost. turnback ${remedy}.`);
  }
  leaveOut(session, gone);
  tell(session, report.join('\n'));
  await ctx.sessions.flush(session);
  return true;
}
