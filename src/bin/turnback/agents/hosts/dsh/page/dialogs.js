// The dialog, which shows a running command's question or an alert.

import { useLastCommand } from './answers.js';
import { stopRepeat } from './buttons.js';
import { h, primitives, React } from './harness.js';
import { askPlugin, update, useTurnback } from './state.js';
import { t } from './words.js';

/** @typedef {{kind: string, label: string, key?: string}} Option */

/** Keeps the keyboard in the dialog while it is open, and then gives the focus back. */
function useModalFocus() {
  React.useLayoutEffect(() => {
    const opener = /** @type {HTMLElement | null} */ (document.activeElement);
    const page = document.getElementById('root');
    const stopRepeatedPress = (/** @type {MouseEvent | KeyboardEvent} */ event) => {
      // A double click in the text selects a word.
      if (!(event instanceof MouseEvent && event.target instanceof Element && event.target.closest('pre'))) stopRepeat(event);
    };
    const listening = new AbortController();
    for (const type of /** @type {const} */ (['click', 'keydown'])) {
      window.addEventListener(type, stopRepeatedPress, { capture: true, signal: listening.signal });
    }
    if (page) page.inert = true;
    return () => {
      listening.abort();
      if (page) page.inert = false;
      // The prompt takes no focus until its command has ended.
      setTimeout(() => opener?.focus({ preventScroll: true }));
    };
  }, []);
}

/** Plain text, with the lines of a diff in colour. @param {{text: string}} props */
function Details({ text }) {
  const lines = text.split('\n').map((line, key) => h('span', { key, 'data-sign': line.match(/^\s*([-+])/)?.[1] }, `${line}\n`));
  return h('pre', { className: 'turnback-details', tabIndex: 0 }, lines);
}

/** @param {{title: string, details: string, options?: Option[], choose: (index?: number) => void}} props */
function Dialog({ title, details, options, choose }) {
  const body = React.useRef(null);
  useModalFocus();
  // No option starts with the focus, so that a stray Enter chooses nothing.
  React.useEffect(() => body.current.focus(), [title, details, options]);

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const index = options?.findIndex(({ key }) => key === event.key) ?? -1;
    if (index >= 0) return event.preventDefault(), choose(index);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || event.target instanceof HTMLPreElement) return;
    event.preventDefault();
    const buttons = [...body.current.querySelectorAll('button')];
    const at = buttons.indexOf(event.target);
    buttons.at(at < 0 ? Math.min(step, 0) : (at + step) % buttons.length)?.focus();
  }

  const buttons = options?.map(({ label, key }, index) => {
    const hint = key && h('kbd', { 'aria-hidden': true }, key);
    return h('button', { key: index, type: 'button', 'aria-keyshortcuts': key, onClick: () => choose(index) }, h('span', null, label), hint);
  });
  const parts = [details && h(Details, { text: details }), buttons && h('div', { className: 'turnback-options' }, buttons)];
  const content = h('div', { ref: body, tabIndex: -1, className: 'turnback-question', onKeyDown }, ...parts);
  return h(primitives.Modal, { open: true, className: 'turnback-dialog', title, closeLabel: t('close'), onClose: () => choose() }, content);
}

/** Shows each question of a running command, and sends back the choice. @param {{sessionId: string, commandId: string}} props */
function Questions({ sessionId, commandId }) {
  const [question, setQuestion] = React.useState();
  const fetchNext = (/** @type {object | undefined} */ chosen) => void askPlugin('question', { sessionId, commandId, chosen }).then(setQuestion);
  React.useEffect(() => fetchNext(undefined), []);
  if (!question) return null;
  return h(Dialog, { ...question, choose: (/** @type {number | undefined} */ index) => fetchNext({ number: question.number, index }) });
}

/** @param {any} props */
export function Dialogs(props) {
  const { sessionId } = props;
  const { alert } = useTurnback(sessionId);
  const command = useLastCommand(props);
  if (command && !command.outcome) return h(Questions, { key: command.commandId, sessionId, commandId: command.commandId });
  return alert ? h(Dialog, { ...alert, choose: () => update(sessionId, { alert: undefined }) }) : null;
}
