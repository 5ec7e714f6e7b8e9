// One turn's card.

import { changes } from './changes.js';
import { make } from './dom.js';
import { badge, faint, foldable, linkButton, moment, paged, pathList, withSlash } from './parts.js';
import { preview } from './preview.js';
import { sessionLink } from './sessions.js';
import { counted, pathText, prose, visible, visibleString } from './text.js';

/** @import {Call, Turn} from './api.js' */

const MAX_PROMPT = 4000;
const NAMES_SHOWN = 3;
/** @type {Record<string, string>} */
const LABELS = {
  'test-pass': 'tests passed',
  'edit-burst': 'several edits in a row',
  'tests-failed': 'tests failed',
  'tests-unknown': 'test result unknown',
  discarded: 'undone',
  open: 'running',
};

/** @param {string} kind */
const label = (kind) => badge(kind, LABELS[kind]);

/** @param {Turn} turn */
const isUndone = ({ state }) => state === 'undone' || state === 'discarded';

/** @param {Turn} turn @param {Call} call */
function callRow(turn, call) {
  const { session } = turn;
  const { seq } = call;
  const facts = [
    make('b', {}, prose(call.tool ?? 'call', 60)),
    make('code', { title: visibleString(call.summary) }, visible(call.summary)),
    ['failed', 'abandoned', 'open'].includes(call.status) && label(call.status),
    call.checkpoint && label(call.checkpoint.kind),
    call.tests && call.tests !== 'passed' && label(`tests-${call.tests}`),
  ];
  if (call.changes === 0) return make('li', { key: seq }, make('div', { className: 'row' }, facts));
  const canRevert = !isUndone(turn);
  const revert = canRevert && linkButton('Revert call', () => preview(session, 'revert', { seq }));
  const summary = make('span', { className: 'row' }, facts, faint(counted(call.changes, 'change')), revert);
  const content = () => changes({ session, seq, canRevert, version: `${call.status} ${call.changes}` });
  return make('li', { key: seq }, foldable({ key: `call ${session} ${seq}`, className: 'call' }, [summary], content));
}

/** @param {Turn} turn */
function actions(turn) {
  const { session, seq, state } = turn;
  /** @param {import('./api.js').Operation} method @param {string} text @param {string} title */
  const button = (method, text, title) => make('button', { className: method, title, onclick: () => preview(session, method, { seq }) }, text);
  const hasFiles = turn.files.length + turn.folders.length > 0;
  if (isUndone(turn)) return [hasFiles && button('redo', 'Bring back', 'Bring back the files of this turn, and keep later work')];
  return [
    (hasFiles || turn.outside || turn.git) && button('revert', 'Revert', 'Take back the changes of this turn alone, and keep later work'),
    state === 'visible' && button('undo', 'Undo from here', 'Take back this turn and all later ones'),
  ];
}

/** The calls come last, since they are what grows while the agent works. @param {Turn} turn */
function sections(turn) {
  const { session, seq, files, folders, calls, outside } = turn;
  const keyOf = (/** @type {string} */ name) => `${name} ${session} ${seq}`;
  /** @param {string} name @param {import('./dom.js').Child[]} summary @param {() => import('./dom.js').Child} content */
  const section = (name, summary, content) => foldable({ key: keyOf(name), className: name }, summary, content);
  /** @param {string} name @param {import('./dom.js').Child} summary @param {{path: string}[]} items */
  const list = (name, summary, items) => items.length > 0 && section(name, [summary], () => pathList(keyOf(name), items));

  const names = files.slice(0, NAMES_SHOWN).map(({ path }, index) => [index > 0 && ', ', pathText(path)]);
  const version = JSON.stringify([files.length, calls.map((call) => call.changes && [call.status, call.changes]).filter(Boolean)]);
  const diff = () => changes({ session, seq, version, canRevert: !isUndone(turn) });
  const unprotected = turn.unprotected.filter((note) => note.kind !== 'regenerable');
  const callList = () => make('ul', { className: 'calls' }, paged(keyOf('tools'), calls, (call) => callRow(turn, call)));
  return [
    files.length > 0 && section('diff', [`${counted(files.length, 'file')} changed `, faint(names, files.length > NAMES_SHOWN && ', …')], diff),
    list('folders', `${counted(folders.length, 'folder')} changed`, folders.map(withSlash)),
    outside && list('outside', `${counted(outside.length, 'file')} changed outside the recorded workspace`, outside),
    ...(turn.git ?? []).map(({ path, did }) => make('p', { className: 'git' }, pathText(path), ' ', visible(did.join(', ')))),
    list('gaps', make('span', { className: 'caution' }, `${counted(unprotected.length, 'path')} not protected`), unprotected),
    calls.length > 0 && section('tools', [counted(calls.length, 'call')], callList),
  ];
}

/** @param {Turn} turn */
export function turnCard(turn, namesSession = false) {
  const { session, seq, text, state } = turn;
  const reached = new Set(turn.calls.flatMap((call) => call.checkpoint?.kind ?? []));
  const facts = [namesSession && sessionLink(session), make('span', {}, `Turn ${seq}`), moment(turn.time), state !== 'visible' && label(state)];
  if (turn.calls.some((call) => call.status === 'open')) reached.add('open');
  const header = make(
    'header',
    {},
    make('div', {}, make('h3', { className: 'prompt' }, prose(text, MAX_PROMPT)), make('div', { className: 'facts' }, facts, [...reached].map(label))),
    make('span', { className: 'actions' }, actions(turn)),
  );
  return make('li', { key: `${session} ${seq}`, className: `turn ${state}` }, make('article', { tabIndex: -1 }, header, sections(turn)));
}
