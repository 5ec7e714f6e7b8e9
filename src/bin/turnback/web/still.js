// Keeping what the person looks at in its place while the page changes around it.

import { byId } from './dom.js';

const ROOM_FOR_OUTLINE = 8;

const main = byId('main');
/** Where the pointer is, unless the keyboard was used after it. @type {{x: number, y: number} | undefined} */
let pointer;

for (const name of /** @type {const} */ (['pointermove', 'pointerdown', 'wheel'])) {
  addEventListener(name, (event) => (pointer = { x: event.clientX, y: event.clientY }), { passive: true });
}
addEventListener('keydown', () => (pointer = undefined));

/** The bar covers the top of the window. */
export const topOfView = () => byId('bar').getBoundingClientRect().bottom;

new ResizeObserver(() => document.documentElement.style.setProperty('--bar', `${byId('bar').offsetHeight}px`)).observe(byId('bar'));

/** Scrolls an element out from under the bar. A browser takes what lies there for visible. @param {Element | null} element */
export function uncover(element) {
  if (!element || element.closest('#bar, dialog, #message, #sessions')) return;
  const covered = topOfView() + ROOM_FOR_OUTLINE - element.getBoundingClientRect().top;
  if (covered > 0) scrollBy(0, -covered);
}

/** @param {Element} element */
export function isOnScreen(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > topOfView() && top < innerHeight;
}

/** The innermost element in `parent` that reaches below the height `y`. @param {Element} parent @param {number} y @returns {Element} */
function firstBelow(parent, y) {
  const child = [...parent.children].find((child) => child.getBoundingClientRect().bottom > y);
  return child ? firstBelow(child, y) : parent;
}

/** What is under the pointer, or has the focus, or comes first in the window. */
function lookedAt() {
  const pointedAt = pointer && document.elementFromPoint(pointer.x, pointer.y);
  const chosen = [pointedAt, document.activeElement].find((element) => element?.closest('article') && isOnScreen(element));
  if (chosen) return firstBelow(chosen, topOfView());
  const card = [...main.querySelectorAll('article')].find(isOnScreen);
  return card && firstBelow(card, topOfView());
}

/** At the top, with nothing open or chosen, the person is watching for what comes next. */
const isWatching = () => scrollY === 0 && !main.querySelector('details[open], article:focus-within') && !document.querySelector('dialog[open]');

/** @param {() => void} change */
export function holdStill(change) {
  const focused = document.activeElement;
  const focusedCard = focused?.closest('article');
  // If the element goes, the nearest ancestor that stays is held.
  const anchors = [];
  for (let element = isWatching() ? null : lookedAt(); element && element !== main; element = element.parentElement) {
    anchors.push({ element, top: element.getBoundingClientRect().top });
  }

  change();

  const anchor = anchors.find(({ element }) => element.isConnected);
  if (anchor) {
    const wanted = scrollY + anchor.element.getBoundingClientRect().top - anchor.top;
    // A page that is too short could not scroll that far.
    document.body.style.minHeight = `${wanted + innerHeight}px`;
    if (wanted !== scrollY) scrollTo(scrollX, wanted);
  }
  const keepsFocus = focused?.isConnected ? focused : focusedCard;
  if (keepsFocus instanceof HTMLElement && document.activeElement !== keepsFocus) keepsFocus.focus({ preventScroll: true });
}

/** @param {number} y */
export function goTo(y) {
  document.body.style.minHeight = y > 0 ? `${y + innerHeight}px` : '';
  scrollTo(0, y);
}
