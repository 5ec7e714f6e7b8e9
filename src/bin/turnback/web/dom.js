// Describing the page, and changing only what differs from the last description. An element that
// stays keeps its focus, its selection and its scroll position. Strings only ever become text.

/** @typedef {{tag: string, properties: Record<string, unknown>, children: Child[]}} View */
/** @typedef {View | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child */

/** @type {WeakMap<Node, {key: string, view?: View}>} */
const drawn = new WeakMap();

/**
 * A `key` tells an element from its siblings. Without one, its tag and class do.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> & {key?: string | number}} properties
 * @param {Child[]} children
 * @returns {View}
 */
export const make = (tag, properties, ...children) => ({ tag, properties, children });

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Child[]} children */
function keyed(children) {
  /** @type {Map<string, View | string>} */
  const views = new Map();
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const view of children.flat(2)) {
    if (!view) continue;
    const name = typeof view === 'string' ? 'text' : `${view.tag} ${view.properties.key ?? view.properties.className}`;
    const count = counts.get(name) ?? 0;
    counts.set(name, count + 1);
    views.set(`${name} ${count}`, view);
  }
  return views;
}

/** @param {Node} node @param {string} key @param {View | string} view */
function update(node, key, view) {
  if (typeof view === 'string') {
    if (node.nodeValue !== view) node.nodeValue = view;
    drawn.set(node, { key });
    return;
  }
  const before = drawn.get(node)?.view;
  if (before === view) return;
  for (const [name, value] of Object.entries(view.properties)) {
    if (name !== 'key' && value !== before?.properties[name]) Reflect.set(node, name, value);
  }
  drawn.set(node, { key, view });
  draw(node, ...view.children);
}

/** Makes the children of `parent` match the description. @param {Node} parent @param {Child[]} children */
export function draw(parent, ...children) {
  const views = keyed(children);
  /** @type {Map<string, Node>} */
  const staying = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key ?? '';
    if (views.has(key)) staying.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, view] of views) {
    const node = staying.get(key) ?? (typeof view === 'string' ? document.createTextNode('') : document.createElement(view.tag));
    update(node, key, view);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}
