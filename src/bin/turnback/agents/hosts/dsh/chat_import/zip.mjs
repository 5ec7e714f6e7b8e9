// Reading single entries of a ZIP archive as streams. Node has no reader of its own.

import { pipeline } from 'node:stream';
import { crc32, createInflateRaw } from 'node:zlib';

const MAX_ENTRY_BYTES = 256 << 20;
const MAX_DIRECTORY_BYTES = 32 << 20;
const PIECE_BYTES = 64 << 10;
/** The record at the end is 22 bytes and a comment. The two records of ZIP64 may come before it. */
const TAIL_BYTES = 56 + 20 + 22 + 0xffff;
/** A field with this value is in the ZIP64 form. */
const OVERFLOW = 0xffffffff;
const [STORED, DEFLATED] = [0, 8];

/**
 * @typedef {import('node:fs/promises').FileHandle} File
 * @typedef {{name: string, method: number, checksum: number, size: number, packedSize: number, start: number}} Entry
 */

const damaged = () => new Error('the archive is damaged or cut short; download it again');

/** @param {File} file @param {number} position @param {number} length */
async function readAt(file, position, length) {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
  if (bytesRead < length) throw damaged();
  return buffer;
}

/** @param {File} file @param {number} position @param {number} length */
export async function* piecesOf(file, position, length) {
  for (let done = 0; done < length; done += PIECE_BYTES) yield await readAt(file, position + done, Math.min(PIECE_BYTES, length - done));
}

/** @param {File} file @param {number} size */
async function readDirectory(file, size) {
  const tail = await readAt(file, Math.max(0, size - TAIL_BYTES), Math.min(size, TAIL_BYTES));
  const end = tail.lastIndexOf('PK\x05\x06');
  if (end < 0) throw damaged();
  const wideEnd = tail.includes('PK\x06\x07', Math.max(0, end - 20)) ? tail.lastIndexOf('PK\x06\x06', end) : -1;
  const length = wideEnd < 0 ? tail.readUInt32LE(end + 12) : Number(tail.readBigUInt64LE(wideEnd + 40));
  const start = wideEnd < 0 ? tail.readUInt32LE(end + 16) : Number(tail.readBigUInt64LE(wideEnd + 48));
  if (length > MAX_DIRECTORY_BYTES) throw new Error('its list of entries is larger than the limit of 32 MiB');
  return readAt(file, start, length);
}

/** Fills in the fields that are too large for the old form. @param {Entry} entry @param {Buffer} extras */
function widen(entry, extras) {
  let at = 0;
  while (at + 4 <= extras.length && extras.readUInt16LE(at) !== 1) at += 4 + extras.readUInt16LE(at + 2);
  at += 4;
  for (const field of /** @type {const} */ (['size', 'packedSize', 'start'])) {
    if (entry[field] !== OVERFLOW) continue;
    entry[field] = Number(extras.readBigUInt64LE(at));
    at += 8;
  }
}

/** @param {Buffer} record It may go on past the entry. */
function parseEntry(record) {
  if (record.toString('latin1', 0, 4) !== 'PK\x01\x02') throw damaged();
  const nameEnd = 46 + record.readUInt16LE(28);
  const extrasEnd = nameEnd + record.readUInt16LE(30);
  const entry = {
    name: record.toString('utf8', 46, nameEnd),
    method: record.readUInt16LE(10),
    checksum: record.readUInt32LE(16),
    packedSize: record.readUInt32LE(20),
    size: record.readUInt32LE(24),
    start: record.readUInt32LE(42),
  };
  widen(entry, record.subarray(nameEnd, extrasEnd));
  return { entry, length: extrasEnd + record.readUInt16LE(32) };
}

/** @param {File} file @param {number} size */
export async function listEntries(file, size) {
  /** @type {Map<string, Entry>} */
  const entries = new Map();
  try {
    const directory = await readDirectory(file, size);
    for (let at = 0; at < directory.length; ) {
      const { entry, length } = parseEntry(directory.subarray(at));
      entries.set(entry.name, entry);
      at += length;
    }
  } catch (error) {
    throw error instanceof RangeError ? damaged() : error;
  }
  return entries;
}

/** @param {File} file @param {Entry} entry @returns {AsyncGenerator<Buffer>} */
export async function* readEntry(file, entry) {
  if (entry.size > MAX_ENTRY_BYTES) throw new Error(`${entry.name} is larger than the limit of 256 MiB`);
  if (entry.method !== STORED && entry.method !== DEFLATED) throw new Error(`${entry.name} is packed in an unknown way`);
  const header = await readAt(file, entry.start, 30);
  const packed = piecesOf(file, entry.start + 30 + header.readUInt16LE(26) + header.readUInt16LE(28), entry.packedSize);
  // An error anywhere in the pipeline comes out of its last stream.
  const pieces = entry.method === STORED ? packed : pipeline(packed, createInflateRaw(), () => {});
  let size = 0;
  let checksum = 0;
  for await (const piece of pieces) {
    size += piece.length;
    if (size > entry.size) throw damaged();
    checksum = crc32(piece, checksum);
    yield piece;
  }
  if (checksum !== entry.checksum) throw damaged();
}
