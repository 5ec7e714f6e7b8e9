// People's text and paths, shown so that nothing in them hides or reorders anything.

import { make } from './dom.js';

/** A byte that is not UTF-8 arrives as NUL and two digits. */
const STRAY_BYTE = String.raw`\0[\da-f]{2}`;
/** Controls, format characters, code points with no glyph of their own, and every separator but the space. */
const INVISIBLE = String.raw`(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]`;
/** A selector or a joiner that is part of an emoji is seen in that emoji. */
const IN_EMOJI = String.raw`(?<=\p{Extended_Pictographic})\ufe0f|(?<=\p{Extended_Pictographic}[\p{Emoji_Modifier}\ufe0f]?)\u200d\p{Extended_Pictographic}`;
/** Matches what cannot be seen, unless it is `allowed`. @param {string} allowed */
const oddBut = (allowed) => new RegExp(`(${STRAY_BYTE}|(?=${INVISIBLE})(?!${allowed})[^])`, 'gu');
const ODD_IN_A_NAME = oddBut(IN_EMOJI);
const ODD = oddBut(String.raw`${IN_EMOJI}|[\n\t]`);
/** Many languages are written with joiners, selectors and spaces of their own. */
const ODD_IN_PROSE = oddBut(String.raw`[\n\t\p{Zs}\p{Join_Control}\p{Variation_Selector}]`);
/** @type {Record<string, string>} */
const ESCAPES = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** @param {string} odd */
function escaped(odd) {
  if (odd.length === 3) return `\\x${odd.slice(1)}`;
  return ESCAPES[odd] ?? `U+${odd.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}`;
}

/** @param {string} text */
export const visible = (text, odd = ODD) =>
  text.split(odd).map((piece, index) => (index % 2 ? make('span', { className: 'odd', dir: 'ltr' }, escaped(piece)) : piece));

/** For a place that takes a string alone. @param {string} text */
export const visibleString = (text) => text.replace(ODD, escaped);

/** A prompt, or any other sentence of a person's. @param {string} text @param {number} limit */
export function prose(text, limit) {
  const start = text.length > limit ? `${text.slice(0, limit).toWellFormed()}…` : text;
  return make('bdi', {}, visible(start.replaceAll('\r\n', '\n'), ODD_IN_PROSE));
}

/** Each name keeps its own direction, and the path runs from left to right. @param {string} path */
export function pathText(path) {
  const names = path.split('/').map((name, index) => [index > 0 && '/', make('bdi', {}, visible(name, ODD_IN_A_NAME))]);
  return make('code', { dir: 'ltr' }, names);
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** @param {number} time */
export function age(time) {
  const minutes = Math.floor((Date.now() - time) / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return `${minutes} min ago`;
  return `${minutes < 1440 ? counted(Math.floor(minutes / 60), 'hour') : counted(Math.floor(minutes / 1440), 'day')} ago`;
}
