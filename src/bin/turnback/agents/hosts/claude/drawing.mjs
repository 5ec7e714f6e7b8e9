// Drawing questions and answers in Claude Code.
//
// A question gets a pane, since Claude Code's own question dialog holds only four options, and no diff.

import { toneOf } from '../plugin/front.mjs';

export const PANE = 'turnback';
const COLORS = { added: 'success', removed: 'error', plain: undefined };

/** How to open the pane, and wait for its answer. @param {import('../plugin/dialog.mjs').Question} question */
export function paneFor({ title, details, options }) {
  const rows = details.split('\n').length + options.length + 4;
  return { id: PANE, title, rows, placement: 'full', focus: true, closeOnEscape: true, holdToasts: true, wait: true };
}

/**
 * @param {any} elements Claude Code's `Box`, `Text` and `Button`.
 * @param {import('../plugin/dialog.mjs').Question} question
 * @param {boolean} hasTitle Whether Claude Code draws the title itself.
 * @param {(index: number) => unknown} pick
 */
export function drawQuestion({ Box, Text, Button }, question, hasTitle, pick) {
  const { options } = question;
  const indent = options.some(({ key }) => key) ? '   ' : '';
  const buttons = options.map(({ label, key }, index) => {
    const look = key ? { label, hotkey: key } : { label: indent + label };
    return Button({ key: `option-${index}`, plain: true, onPress: () => pick(index), ...look, ...(index === 0 && { autoFocus: true }) });
  });
  /** @param {string} line */
  const colored = (line) => Text({ children: line || ' ', ...(COLORS[toneOf(line)] && { color: COLORS[toneOf(line)] }) });
  const parts = [
    hasTitle ? [] : [Text({ bold: true, children: question.title })],
    question.details ? question.details.split('\n').map(colored) : [],
    buttons,
    [Text({ dimColor: true, children: '↑↓ to move · Enter to choose · Esc to cancel' })],
  ];
  const blocks = parts.filter((part) => part.length).map((children) => Box({ flexDirection: 'column', children }));
  return Box({ flexDirection: 'column', gap: 1, paddingX: 1, children: blocks });
}

/**
 * One block for the whole answer. A notice for each line would take twice the rows, and push the headline off a small screen.
 * @param {any} elements @param {string} text
 */
export function drawAnswer({ Box, Text }, text) {
  const [headline, ...rest] = text.split('\n').filter(Boolean);
  const lines = [Text({ bold: true, children: headline }), ...rest.map((line) => Text({ children: line }))];
  return Box({ flexDirection: 'column', marginTop: 1, paddingLeft: 2, children: lines });
}
