// Keeping the turns fresh, and dimming those that are undone.

import { h, React, useIsRunning, useRows } from './harness.js';
import { refresh, useTurnback } from './state.js';
import { t } from './words.js';

/** The style that dims the rows of undone turns. @param {any} chat @param {[number, number][]} spans */
function dimming(chat, spans) {
  const selectors = [];
  for (const key of spans.length > 0 ? chat.order : []) {
    const { kind, anchorSeq } = chat.nodes.get(key);
    // A command is no part of a turn.
    if (kind === 'command' || !spans.some(([from, to]) => from <= anchorSeq && anchorSeq < to)) continue;
    const row = `[data-chat-flow-key="${CSS.escape(key)}"]`;
    // A message keeps its actions bright.
    selectors.push(kind === 'user' || kind === 'steering' ? `${row} [data-time-hover-root] > :first-child` : row);
  }
  return selectors.length > 0 ? `${selectors.join()} { opacity: .4; }` : '';
}

/** @param {any} props */
export function Follower(props) {
  const { sessionId } = props;
  const { hiddenSpans = [] } = useTurnback(sessionId);
  const isRunning = useIsRunning(props);
  // This changes when a prompt arrives, and when a command ends.
  const progress = useRows(props, (chat) => chat.nodes.values().filter((/** @type {any} */ node) => node.kind === 'user' || node.data?.outcome).length);
  React.useEffect(() => {
    const again = () => void refresh(sessionId);
    again();
    // An undo from a terminal sends the page nothing.
    window.addEventListener('focus', again);
    return () => window.removeEventListener('focus', again);
  }, [sessionId, isRunning, progress, t('language')]);
  return h('style', null, useRows(props, (chat) => dimming(chat, hiddenSpans)));
}
