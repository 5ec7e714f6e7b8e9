// People's text and paths, shown so that nothing in them hides or reorders anything.

import { make } from './dom.js';

/** A byte that is not UTF-8, which arrives as NUL and two digits; or a character that is invisible, or turns the text around. */
const ODD = /(\0[\da-f]{2}|[^\P{Cc}\n\t]|[\p{Bidi_Control}\u200b\u2028\u2029\ufeff])/u;
const ODD_IN_A_NAME = new RegExp(`${ODD.source.slice(0, -1)}|[\n\t])`, 'u');
/** @type {Record<string, string>} */
const ESCAPES = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** @param {string} odd */
function escaped(odd) {
  if (odd.length === 3) return `\\x${odd.slice(1)}`;
  return ESCAPES[odd] ?? `U+${odd.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}`;
}

/** @param {string} text */
export const visible = (text, odd = ODD) =>
  text.split(odd).map((piece, index) => (index % 2 ? make('span', { className: 'odd', dir: 'ltr' }, escaped(piece)) : piece));

/** For a place that takes a string alone. @param {string} text */
export const visibleString = (text) => text.replace(new RegExp(ODD, 'gu'), escaped);

/** A prompt, or any other sentence of a person's. @param {string} text @param {number} limit */
export function prose(text, limit) {
  const start = text.length > limit ? `${text.slice(0, limit).toWellFormed()}…` : text;
  return make('bdi', {}, visible(start.replaceAll('\r\n', '\n')));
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
