// Building the page. Strings only ever become text nodes.

const PAGE = 200;

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flatMap((child) => child || []));
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} kind @param {string} [text] */
export const badge = (kind, text = kind) => make('span', { className: `badge ${kind}` }, text);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Appends rows a page at a time, so that a huge list costs only what is looked at.
 * @template Item
 * @param {HTMLElement} parent
 * @param {Item[]} items
 * @param {(item: Item) => Node} row
 */
export function paged(parent, items, row, page = PAGE) {
  parent.append(...items.slice(0, page).map(row));
  if (items.length > page) {
    const more = make('button', { className: 'link' }, `Show more (${(items.length - page).toLocaleString('en')} left)`);
    more.onclick = () => {
      paged(parent, items.slice(page), row, Math.min(page * 4, 5000));
      more.remove();
    };
    parent.append(more);
  }
  return parent;
}

/** A section that is filled when it is first opened. @param {Child[]} summary @param {() => Node | Promise<Node>} fill */
export function foldable(summary, fill, className = '') {
  const details = make('details', { className }, make('summary', {}, ...summary));
  const load = async () => {
    try {
      details.append(await fill());
    } catch (error) {
      details.append(make('p', { className: 'failed' }, messageOf(error)));
    }
  };
  details.addEventListener('toggle', load, { once: true });
  return details;
}

/** @param {{path: string, action?: string, reason?: string}[]} items */
export const pathList = (items) =>
  paged(make('ul', {}), items, ({ path, action, reason }) =>
    make('li', { className: 'row' }, action && badge(action), make('code', {}, path), reason && make('span', { className: 'faint' }, reason)),
  );

/** @param {number} time */
export const moment = (time) => make('time', { dateTime: new Date(time).toISOString(), title: new Date(time).toLocaleString() }, age(time));

/** @param {number} time */
export function age(time) {
  const minutes = Math.floor((Date.now() - time) / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return `${minutes} min ago`;
  return `${minutes < 1440 ? counted(Math.floor(minutes / 60), 'hour') : counted(Math.floor(minutes / 1440), 'day')} ago`;
}
