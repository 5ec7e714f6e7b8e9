// The keyboard. A key only ever acts on a card that is on the screen.

import { byId } from './dom.js';
import { isOnScreen, topOfView, uncover } from './still.js';

/** @param {KeyboardEvent} event */
export function onKey(event) {
  // A held Enter would open a preview, and then confirm it unread.
  if (event.key === 'Enter' && event.repeat) event.preventDefault();
  if (event.key === 'Tab') requestAnimationFrame(() => document.activeElement !== document.body && uncover(document.activeElement));
  const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (event.ctrlKey || event.metaKey || event.altKey || isTyping || document.querySelector('dialog[open]')) return;
  const cards = [...document.querySelectorAll('article')];
  const inView = cards.filter(isOnScreen);
  const focused = inView.find((card) => card.contains(document.activeElement));
  const card = focused ?? inView.find((card) => card.getBoundingClientRect().top >= topOfView()) ?? inView[0];
  const move = (/** @type {number} */ step) => {
    const next = cards[cards.indexOf(card) + (focused ? step : 0)];
    next?.focus();
    uncover(next);
  };
  const press = (/** @type {string} */ selector) => {
    card?.focus({ preventScroll: true });
    /** @type {HTMLElement | null} */ (card?.querySelector(selector))?.click();
  };
  /** @type {Record<string, (() => void) | undefined>} */
  const keys = {
    j: () => move(1),
    k: () => move(-1),
    d: () => press('.diff > summary'),
    u: () => press('.undo'),
    r: () => byId('redo').click(),
    '/': () => byId('words').focus(),
  };
  if (!keys[event.key]) return;
  event.preventDefault();
  keys[event.key]?.();
}
