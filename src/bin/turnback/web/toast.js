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

/**
 * With cautions or offers, it stays until it is dismissed.
 * @param {string} text
 * @param {string[]} cautions
 * @param {{text: string, label: string, onclick: () => void}[]} offers
 */
export function tell(text, cautions, offers) {
  dismiss();
  const lines = [make('p', {}, visible(text)), ...cautions.map((caution) => make('p', { className: 'caution' }, visible(caution)))];
  const offered = offers.map(({ text, label, onclick }) => make('p', {}, visible(text), ' ', make('button', { className: 'link offer', onclick }, label)));
  draw(byId('message'), make('div', {}, lines, offered), make('button', { className: 'link', onclick: dismiss }, 'Dismiss'));
  if (cautions.length + offers.length === 0) timer = setTimeout(dismiss, SHOWN_MS);
}
