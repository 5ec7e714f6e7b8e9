// Looking for a copy of a lost image, in the workspace and in turnback's store.

import { createHash } from 'node:crypto';
import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, extname, join, resolve } from 'node:path';
import { eventsOf } from '../events.mjs';

const MAX_ENTRIES_SEARCHED = 200_000;
const MAX_IMAGE_BYTES = 64 << 20;
/** @type {Record<string, string | undefined>} */
const MEDIA_TYPES = { '.png': 'image/png', '.jpg': 'image/jpeg', '.jpeg': 'image/jpeg', '.webp': 'image/webp', '.gif': 'image/gif' };

/**
 * @typedef {import('../conversation.mjs').Conversation} Conversation
 * @typedef {import('../events.mjs').Session} Session
 * @typedef {{path: string, place: string, size: number | null, read: () => Promise<Buffer>}} Candidate
 */

/** @param {string} path */
export const mediaTypeOf = (path) => MEDIA_TYPES[extname(path).toLowerCase()];

/** The files that the model has read as images, and then all in the workspace. @param {string} root @param {Session} session */
async function* pathsToTry(root, session) {
  for (const { data } of eventsOf(session).filter((event) => event.type === 'tool/call' && event.data.name === 'read_image')) {
    try {
      yield resolve(root, JSON.parse(data.arguments).file_path);
    } catch {
      // The model wrote no path.
    }
  }
  const folders = [root];
  let searched = 0;
  for (const folder of folders) {
    for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
      if (++searched > MAX_ENTRIES_SEARCHED) return;
      if (entry.isFile()) yield join(folder, entry.name);
      else if (entry.isDirectory() && !['.git', 'node_modules'].includes(entry.name)) folders.push(join(folder, entry.name));
    }
  }
}

/** @param {Conversation} conversation @param {Session} session @returns {AsyncGenerator<Candidate>} */
async function* candidates({ folder, link }, session) {
  for await (const path of pathsToTry(folder, session)) {
    const found = await stat(path).catch(() => undefined);
    if (found?.isFile()) yield { path, place: JSON.stringify(path), size: found.size, read: () => readFile(path) };
  }
  const { versions = [] } = await link.ask('log', { path: folder }).catch(() => ({}));
  for (const { path, seq, sizeBefore } of versions.toReversed()) {
    const read = async () => Buffer.from((await link.ask('read', { path, before: seq })).base64, 'base64');
    yield { path, place: `an earlier version of ${JSON.stringify(path)}`, size: sizeBefore, read };
  }
}

/**
 * Returns where the copy was, or nothing if the image is still lost.
 * @param {any} attachments The harness's store of images.
 * @param {Conversation} conversation
 * @param {Session} session
 * @param {import('./images.mjs').Attachment} lost
 */
export async function putBack(attachments, conversation, session, lost) {
  for await (const { path, place, size, read } of candidates(conversation, session)) {
    // Version 4 encodes some images anew, so only saving the original shows whether it is the one.
    const mayBeOriginal = session.header.version === 4 && basename(path) === lost.name;
    if (!size || size > MAX_IMAGE_BYTES || (size !== lost.bytes && !mayBeOriginal)) continue;
    try {
      const data = await read();
      const isSame = `sha256:${createHash('sha256').update(data).digest('hex')}` === lost.attachmentId;
      if (!isSame && !mayBeOriginal) continue;
      const saved = await attachments.saveImage({ data, mediaType: isSame ? lost.mediaType : mediaTypeOf(path) });
      if (saved.attachmentId === lost.attachmentId) return place;
    } catch {
      // It cannot be read, or the harness refuses to replace a damaged object.
    }
  }
}
