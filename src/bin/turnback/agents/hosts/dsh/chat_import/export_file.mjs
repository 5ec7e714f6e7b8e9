// The chats in an export from chat.deepseek.com, one at a time. Its account file is never read.

import { basename } from 'node:path';
import { listEntries, piecesOf, readEntry } from './zip.mjs';

const MAX_EXPORT_BYTES = 512 << 20;
const MAX_CHAT_BYTES = 256 << 20;
const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\[]{}');

/**
 * @typedef {object} Exported
 * @property {string} label What to call the chat if it cannot be read.
 * @property {() => Promise<any>} read
 * @property {(path: string) => Promise<Buffer | undefined>} readImage
 */

const notAnExport = () => new Error('it is no export from chat.deepseek.com; give the ZIP file, or the conversations.json in it');

/** The decoder drops a byte order mark. @param {Buffer} bytes */
function parse(bytes) {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    // The parser's own message would quote the chat.
    throw new Error('it is not valid JSON');
  }
}

/** The text of each object in one JSON list, which may be too large to parse whole. @param {AsyncIterable<Buffer>} pieces */
async function* objectsOfList(pieces) {
  let [depth, inString, isEscaped, hasList] = [0, false, false, false];
  /** @type {Buffer[]} */
  let held = [];
  let heldBytes = 0;
  for await (const piece of pieces) {
    let start = 0;
    for (let at = 0; at < piece.length; at++) {
      const byte = piece[at];
      if (inString) {
        inString = isEscaped || byte !== QUOTE;
        isEscaped = !isEscaped && byte === BACKSLASH;
      } else if (byte === QUOTE) {
        inString = true;
      } else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
        if (depth === 0 && byte === OPEN_OBJECT) throw notAnExport();
        hasList = true;
        if (++depth === 2) start = at;
      } else if ((byte === CLOSE_LIST || byte === CLOSE_OBJECT) && --depth === 1) {
        yield Buffer.concat([...held, piece.subarray(start, at + 1)]);
        [held, heldBytes] = [[], 0];
      }
    }
    if (!hasList) throw notAnExport();
    if (depth < 2) continue;
    held.push(piece.subarray(start));
    heldBytes += piece.length - start;
    if (heldBytes > MAX_CHAT_BYTES) throw new Error('one chat is larger than the limit of 256 MiB');
  }
  if (!hasList) throw notAnExport();
  if (depth !== 0) throw new Error('the list of chats is cut short; download it again');
}

/** The older format. @param {AsyncIterable<Buffer>} pieces @returns {AsyncGenerator<Exported>} */
async function* listedChats(pieces) {
  let number = 0;
  for await (const text of objectsOfList(pieces)) {
    yield { label: `chat ${++number}`, read: async () => parse(text), readImage: async () => undefined };
  }
}

/** @param {import('./zip.mjs').File} file @param {number} size @returns {AsyncGenerator<Exported>} */
async function* archivedChats(file, size) {
  const entries = await listEntries(file, size);
  const whole = async (/** @type {import('./zip.mjs').Entry} */ entry) => {
    const pieces = [];
    for await (const piece of readEntry(file, entry)) pieces.push(piece);
    return Buffer.concat(pieces);
  };
  const find = (/** @type {string} */ name) => [...entries.values()].find((entry) => basename(entry.name) === name);
  const [manifest, list] = [find('manifest.json'), find('conversations.json')];
  if (list) return yield* listedChats(readEntry(file, list));
  if (!manifest) throw notAnExport();
  const version = parse(await whole(manifest))?.export_format_version;
  if (version !== 3) throw new Error(`its format is version ${JSON.stringify(version)}, and turnback knows version 3; upgrade turnback`);

  // An export that was unpacked and packed again has one more folder.
  const chats = `${manifest.name.slice(0, -'manifest.json'.length)}chat_sessions/`;
  const readImage = async (/** @type {string} */ path) => {
    const entry = entries.get(chats + path.replace(/^chat_sessions\//, ''));
    return entry && whole(entry);
  };
  for (const entry of entries.values()) {
    const isChat = entry.name.startsWith(chats) && /^[^/]+\.json$/.test(entry.name.slice(chats.length));
    if (isChat) yield { label: entry.name, read: async () => parse(await whole(entry)), readImage };
  }
}

/** @param {import('./zip.mjs').File} file @param {string} path @returns {AsyncGenerator<Exported>} */
export async function* exportedChats(file, path) {
  const found = await file.stat();
  if (!found.isFile() || basename(path) === 'user.json') throw notAnExport();
  if (found.size > MAX_EXPORT_BYTES) throw new Error('it is larger than the limit of 512 MiB');
  const { buffer: start } = await file.read(Buffer.alloc(2), 0, 2, 0);
  yield* start.toString() === 'PK' ? archivedChats(file, found.size) : listedChats(piecesOf(file, 0, found.size));
}
