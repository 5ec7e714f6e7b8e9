// The answers to turnback's commands. The stock row would cut each one to a line.

import { h, useRows } from './harness.js';
import { t } from './words.js';

export const COMMAND_NAMES = ['undo', 'redo', 'turns', 'import'];

/** @typedef {{commandId: string, name: string, outcome: {kind: string, text?: string} | null}} Command */

/** The newest of turnback's commands in the chat. @param {any} props @returns {Command | undefined} */
export function useLastCommand(props) {
  return useRows(props, (chat) => {
    const isOwn = (/** @type {any} */ node) => node.kind === 'command' && COMMAND_NAMES.includes(node.data.name);
    return chat.nodes.get(chat.order.findLast((/** @type {string} */ key) => isOwn(chat.nodes.get(key))))?.data;
  });
}

/** @param {{node: Command}} props */
export function AnswerRow({ node: { name, outcome } }) {
  const text = h('pre', null, outcome ? outcome.text : t('running'));
  return h('div', { className: 'turnback-answer', 'data-kind': outcome?.kind }, h('b', null, `/${name}`), text);
}

/** The start screen shows no rows, so there the newest answer stands above the prompt. @param {any} props */
export function StartScreenAnswer(props) {
  const isStartScreen = props.useSession((/** @type {any} */ session) => session.composerPhase === 'blank');
  const node = useLastCommand(props);
  return isStartScreen && node ? h('div', { className: 'turnback-bar', role: 'status' }, h(AnswerRow, { node })) : null;
}
