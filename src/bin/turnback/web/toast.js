// What an operation did, in a corner of the window, wherever the page is scrolled to.

import { byId, draw, make } from './dom.js';
import { visible } from './text.js';

const SHOWN_MS = 10_000;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;

export function dismiss() {
  clearTimeout(timer);
  draw(byId('message'));
}

/** With cautions, it stays until it is dismissed. @param {string} text @param {string[]} cautions */
export function tell(text, cautions) {
  dismiss();
  const lines = [make('p', {}, visible(text)), ...cautions.map((caution) => make('p', { className: 'caution' }, visible(caution)))];
  draw(byId('message'), make('div', {}, lines), make('button', { className: 'link', onclick: dismiss }, 'Dismiss'));
  if (cautions.length === 0) timer = setTimeout(dismiss, SHOWN_MS);
}
