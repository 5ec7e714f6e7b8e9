// Showing a question in pi's own selector.

import { wrapped } from '../plugin/front.mjs';

/** pi moves through a list with these, so an option gets the capital letter. */
const TAKEN_KEYS = ['j', 'k'];
/** The space bar shows the next page of details that do not fit. */
const NEXT_PAGE = ' ';
const COLORS = { added: 'toolDiffAdded', removed: 'toolDiffRemoved', plain: 'text' };
/** The selector has only a title, which it draws in bold. */
const NOT_BOLD = '\x1b[22m';
/** The rows of the screen that hold neither details nor options. */
const FRAME_ROWS = 11;
const MAX_OPTION_ROWS = 11;
const MIN_PAGE_ROWS = 3;

/** @typedef {import('../plugin/dialog.mjs').Question} Question */

/** The title with each page of the details below it. pi would cut the options off a selector that is too tall. @param {any} theme @param {Question} question */
function pagesOf(theme, { title, details, options }) {
  if (!details) return [title];
  const { rows: height = 24, columns = 80 } = process.stdout;
  const rows = wrapped(details.split('\n'), columns - 2).map(({ text, tone }) => NOT_BOLD + theme.fg(COLORS[tone], text));
  const room = height - FRAME_ROWS - Math.min(options.length, MAX_OPTION_ROWS);
  if (rows.length <= room) return [[title, ...rows].join('\n')];
  const length = Math.max(MIN_PAGE_ROWS, room - 1);
  const count = Math.ceil(rows.length / length);
  return Array.from({ length: count }, (_, page) => {
    const hint = NOT_BOLD + theme.fg('muted', `Part ${page + 1} of ${count}; the space bar shows the next`);
    return [title, ...rows.slice(page * length, (page + 1) * length), hint].join('\n');
  });
}

/** Resolves to the label that was chosen, the one of `keys` that was pressed, or nothing. @param {any} ui @param {string} title @param {string[]} labels @param {unknown[]} keys */
async function select(ui, title, labels, keys) {
  const byKey = new AbortController();
  const stopListening = ui.onTerminalInput((/** @type {string} */ typed) => {
    if (!keys.includes(typed)) return undefined;
    byKey.abort(typed);
    return { consume: true };
  });
  return (await ui.select(title, labels, { signal: byKey.signal }).finally(stopListening)) ?? byKey.signal.reason;
}

/** Resolves to the index of the chosen option, or to nothing. @param {any} ui @param {Question} question */
export async function choose(ui, question) {
  const { options } = question;
  const keys = options.map(({ key }) => (key && TAKEN_KEYS.includes(key) ? key.toUpperCase() : key));
  // pi answers with the label, so spaces at the end tell equal ones apart.
  const labels = options.map(({ label }, index) => {
    const twins = options.slice(0, index).filter((other) => other.label === label);
    return (keys.some(Boolean) ? `${keys[index] ?? ' '}  ${label}` : label) + ' '.repeat(twins.length);
  });
  const pages = pagesOf(ui.theme, question);
  for (let page = 0; ; page = (page + 1) % pages.length) {
    const chosen = await select(ui, pages[page] ?? '', labels, [...keys, NEXT_PAGE]);
    if (chosen === undefined) return undefined;
    if (chosen !== NEXT_PAGE) return keys.includes(chosen) ? keys.indexOf(chosen) : labels.indexOf(chosen);
  }
}
