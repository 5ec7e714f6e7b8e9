// The button at each message, the bar that offers a redo, and the status.

import { h, React, ReactDOM, useIsRunning } from './harness.js';
import { run, useTurnback } from './state.js';
import { t } from './words.js';

/**
 * Stops the second click of a double click, and the repeats of a held key. By then something
 * else may be in that place, such as Redo after an undo, or a choice in a dialog.
 * @param {MouseEvent | KeyboardEvent} event
 */
export function stopRepeat(event) {
  const isRepeat = 'repeat' in event ? event.repeat && !/^(Arrow|Page|Tab)/.test(event.key) : event.detail > 1;
  if (!isRepeat) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {{kind: 'undo' | 'redo' | 'status', sessionId: string, line: string, label?: string}} props */
function Action({ kind, sessionId, line, label }) {
  const { isBusy } = useTurnback(sessionId);
  const stroke = { fill: 'none', stroke: 'currentColor', strokeWidth: 1.3, strokeLinecap: 'round', strokeLinejoin: 'round' };
  const arrow = h('path', { d: 'M5.5 2.5 2.5 5.5l3 3M2.5 5.5h7a4 4 0 0 1 0 8H6', ...stroke });
  const icon = h('svg', { width: 16, height: 16, viewBox: '0 0 16 16', 'aria-hidden': true }, arrow);
  const onClick = (/** @type {MouseEvent} */ event) => event.detail > 1 || run(sessionId, line);
  // A disabled button would lose the focus, which a dialog is to give back.
  return h('button', { type: 'button', className: 'turnback-action', 'data-kind': kind, 'aria-disabled': isBusy, onClick }, icon, label);
}

/** "Undo from here", or the word that the turn is undone. Redo is never in this place, where a second click would land. @param {any} props */
export function MessageAction(props) {
  const { sessionId, node } = props;
  const { turns } = useTurnback(sessionId);
  const isRunning = useIsRunning(props);
  const anchor = React.useRef(null);
  const [row, setRow] = React.useState(null);
  // The stock row of actions takes no more, so this joins it from outside, or else stands below it.
  React.useLayoutEffect(() => setRow(anchor.current?.parentElement.querySelector('[data-time-hover-root] > :last-child:has(> button)')), [node]);

  const turn = turns?.find(({ id }) => id === node.id);
  // Imported turns enter turnback's log only when their session is first used.
  const isImported = turns?.length === 0 && node.id.startsWith('import-');
  let action = null;
  if (turn?.isHidden) {
    action = h('span', { className: 'turnback-action' }, t('undone'));
  } else if ((turn?.state === 'visible' || isImported) && !isRunning) {
    action = h(Action, { kind: 'undo', sessionId, line: `/undo message:${node.id}`, label: t('undo') });
  }
  return h(React.Fragment, null, h('span', { ref: anchor, hidden: true }), row ? ReactDOM.createPortal(action, row) : action);
}

/** @param {any} props */
export function RedoBar(props) {
  const { sessionId } = props;
  const count = useTurnback(sessionId).turns?.filter(({ state }) => state === 'undone').length;
  if (useIsRunning(props) || !count) return null;
  const words = h('span', { role: 'status' }, t(count === 1 ? 'undoneOne' : 'undoneMany', { count }));
  return h('div', { className: 'turnback-bar' }, words, h(Action, { kind: 'redo', sessionId, line: '/redo', label: t('redo') }));
}

/** Shows that turnback is on, and opens the picker. @param {any} props */
export function Status({ sessionId }) {
  const { status } = useTurnback(sessionId);
  return status ? h(Action, { kind: 'status', sessionId, line: '/turns', label: status }) : null;
}
