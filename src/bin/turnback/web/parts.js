// The small parts that every view is made of.

import { make } from './dom.js';
import { limits, opened, redraw } from './memory.js';
import { age, pathText, visible } from './text.js';

/** @import {Child, View} from './dom.js' */

const FIRST_ROWS = 200;
const MOST_ROWS_AT_ONCE = 1000;

/** @param {string} kind @param {string} [text] */
export const badge = (kind, text = kind) => make('span', { className: `badge ${kind}` }, text);

/** @param {Child[]} children */
export const faint = (...children) => make('span', { className: 'faint' }, ...children);

/** @param {number} time */
export const moment = (time) => make('time', { title: new Date(time).toLocaleString() }, age(time));

/** The address of a view. @param {Record<string, string>} place */
export const address = (place) => `#${new URLSearchParams(place)}`;

/** @param {string} text @param {() => void} onclick */
export const linkButton = (text, onclick, title = '') => make('button', { className: 'link', onclick, title }, text);

/**
 * Rows a page at a time, so that a huge list costs only what is looked at.
 * @template Item
 * @param {string} key
 * @param {Item[]} items
 * @param {(item: Item, index: number) => View} row
 */
export function paged(key, items, row, first = FIRST_ROWS) {
  const limit = limits.get(key) ?? first;
  const showMore = () => {
    limits.set(key, limit + Math.min(limit * 2, MOST_ROWS_AT_ONCE));
    redraw();
  };
  const left = items.length - limit;
  return [...items.slice(0, limit).map(row), left > 0 && linkButton(`Show more (${left.toLocaleString('en')} left)`, showMore)];
}

/**
 * A section whose content is made only while it is open.
 * @param {{key: string, className: string, startsOpen?: boolean}} section
 * @param {Child[]} summary
 * @param {() => Child} content
 */
export function foldable({ key, className, startsOpen = false }, summary, content) {
  const open = opened.get(key) ?? startsOpen;
  opened.set(key, open);
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.target instanceof Element && event.target.closest('a, button')) return;
    event.preventDefault();
    opened.set(key, !open);
    redraw();
  };
  return make('details', { key, className, open }, make('summary', { onclick }, ...summary), open && content());
}

/**
 * What `show` makes of a fetched answer, or why there is none yet.
 * @template Value
 * @param {{value?: Value, error?: string, retry: () => void}} answer
 * @param {(value: Value) => Child} show
 */
export function whenFetched({ value, error, retry }, show) {
  const failure = error && make('p', { className: 'failed', role: 'alert' }, visible(error), ' ', linkButton('Try again', retry));
  const waiting = !error && make('p', { className: 'faint' }, 'Loading…');
  return make('div', {}, value === undefined ? waiting : show(value), failure);
}

/** @param {string} key @param {{path: string, action?: string, reason?: string}[]} items */
export function pathList(key, items) {
  const rows = paged(key, items, ({ path, action, reason }) =>
    make('li', { key: path, className: 'row' }, action && badge(action), pathText(path), reason && faint(visible(reason))),
  );
  return make('ul', {}, rows);
}

/** A folder is shown with a slash at its end. @param {import('./api.js').FileChange} folder */
export const withSlash = (folder) => ({ ...folder, path: `${folder.path}/` });
