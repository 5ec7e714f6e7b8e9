// The dialog that previews an operation, and then applies exactly that.

import { ask, kindOf, messageOf } from './api.js';
import { fetchPreview } from './choices.js';
import { byId, draw, make } from './dom.js';
import { redraw } from './memory.js';
import { badge, linkButton, paged } from './parts.js';
import { conflictList, jobList, leftBy, notTakenBack, objectOf, pathLists, totals, turnList, verbs } from './plan.js';
import { sessionTitle } from './sessions.js';
import { counted, pathText, visible } from './text.js';
import { dismiss, tell } from './toast.js';

/** @import {Operation, Outcome} from './api.js' */
/** @import {Target} from './plan.js' */
/**
 * @typedef {object} Question
 * @property {string} key
 * @property {string} session
 * @property {Operation} method
 * @property {Target} target
 * @property {string} remark Why it is asked again.
 * @property {import('./choices.js').Preview} [previewed]
 * @property {Outcome} [plan] The plan under the choices that have been made.
 * @property {string} [onConflict]
 * @property {unknown} [error]
 * @property {boolean} [isApplying]
 */

const dialog = /** @type {HTMLDialogElement} */ (byId('preview'));
const PATHS_NAMED = 5;
const CONFLICT_CHOICES = {
  keep: 'Keep these files as they are, and do the rest',
  markers: 'Write both versions of the clashing lines, between conflict markers; keep any other file as it is',
  overwrite: 'Overwrite them; what they hold now stays in turnback’s store',
};
const GIT_CHOICES = {
  undo: 'Return git to how it was too',
  keep: 'Take back the files alone, and leave git as it is',
};

/** @type {Question | undefined} */
let shown;
let questions = 0;

/** An operation that has started cannot be stopped, so its dialog stays. */
export function closePreview() {
  if (shown?.isApplying) return;
  shown = undefined;
  dialog.close();
}

dialog.oncancel = (event) => {
  event.preventDefault();
  closePreview();
};
// A browser closes a dialog at a second Escape, whatever the page says.
dialog.onclose = () => {
  if (dialog.open) return;
  if (shown?.isApplying) dialog.showModal();
  else shown = undefined;
};

/** @param {string} selector */
const focusOn = (selector) => /** @type {HTMLElement | null} */ (dialog.querySelector(selector))?.focus();

/** @param {string} session @param {Operation} method @param {Target} target */
export async function preview(session, method, target, remark = '') {
  /** @type {Question} */
  const question = { key: `question ${questions++}`, session, method, target, remark };
  shown = question;
  dismiss();
  drawPreview();
  if (!dialog.open) dialog.showModal();
  try {
    question.previewed = await fetchPreview(session, method, target);
    question.plan = question.previewed.plan;
  } catch (error) {
    question.error = error;
  }
  if (shown !== question) return;
  drawPreview();
  focusOn('.cancel');
  // After a surprise, Enter must not apply what has not been read.
  if (!remark) focusOn('.primary');
}

/** @param {{path: string}[]} notes */
function named(notes) {
  const more = notes.length > PATHS_NAMED ? ` and ${notes.length - PATHS_NAMED} more` : '';
  return notes.slice(0, PATHS_NAMED).map(({ path }) => path).join(', ') + more;
}

/** The paths for `also` that cover all of `left`. The root does not cover those in other workspaces, which are absolute. @param {{path: string}[]} left */
const allOf = (left) => [...new Set(left.map(({ path }) => (/^([A-Za-z]:)?[\\/]/.test(path) ? path : '.')))];

/** The ways to complete an undo that has just been done. @param {Question} question @param {Outcome} done */
function completions({ session, previewed }, done) {
  const left = leftBy(done);
  const offers = [];
  if (left.length > 0) {
    offers.push({ text: `Still different from before: ${named(left)}.`, label: 'Return these too', onclick: () => preview(session, 'undo', { also: allOf(left) }) });
  }
  if (done.notices.some(({ kind }) => kind === 'gitStays') && previewed?.gitChoices.includes('undo')) {
    offers.push({ text: '', label: 'Return git too', onclick: () => preview(session, 'undo', { git: 'undo' }) });
  }
  return offers;
}

/** @param {Question} question @param {Outcome} done */
function report(question, done) {
  const { method, target, onConflict } = question;
  const files = done.files.length + (done.outside?.length ?? 0);
  const left = notTakenBack(done).length;
  const written = new Set([...done.files, ...done.folders, ...(done.outside ?? [])].map(({ path }) => path));
  const marked = done.conflicts.filter(({ path }) => written.has(path));
  const kept = onConflict === 'overwrite' ? [] : done.conflicts.filter(({ path }) => !written.has(path));
  const cautions = [
    onConflict === 'markers' && marked.length > 0 && `Edit the lines between the conflict markers in ${named(marked)}.`,
    kept.length > 0 && `Left as found: ${named(kept)}.`,
    left > 0 && `Left ${counted(left, 'path')} that turnback could not protect.`,
    ...done.warnings,
  ];
  const text = `${verbs(method, target).past} ${objectOf(method, target, done)}, and changed ${counted(files, 'file')}.`;
  tell(done.status === 'done' ? text : 'Nothing was changed.', cautions.flatMap((caution) => caution || []), method === 'undo' ? completions(question, done) : []);
}

/** @param {Question} question */
async function apply(question) {
  const { session, method, target, onConflict, previewed } = question;
  question.isApplying = true;
  drawPreview();
  try {
    const done = await ask(session, method, { ...target, onConflict, plan: previewed?.plan.plan });
    question.isApplying = false;
    if (done.status === 'conflict') return await preview(session, method, target, 'That choice does not settle these conflicts, so nothing was done.');
    closePreview();
    report(question, done);
  } catch (error) {
    question.isApplying = false;
    if (kindOf(error) === 'stale') return await preview(session, method, target, 'Things changed after the preview, so nothing was done. This is the new plan.');
    question.error = error;
    drawPreview();
    focusOn('.cancel');
  } finally {
    dispatchEvent(new CustomEvent('operated', { detail: session }));
  }
}

/**
 * @param {Question} question
 * @param {{legend: string, choices: [string, string][], chosen: string | undefined, choose: (value: string) => void}} group
 */
function radios({ key, isApplying }, { legend, choices, chosen, choose }) {
  const labels = choices.map(([value, text]) => {
    const radio = make('input', { type: 'radio', name: legend, checked: value === chosen, onchange: () => choose(value) });
    return make('label', {}, radio, text);
  });
  return make('fieldset', { key: `${key} ${legend}`, disabled: Boolean(isApplying) }, make('legend', {}, legend), labels);
}

/** @param {Question} question */
function choices(question) {
  const { session, method, target, previewed } = question;
  const aboutGit = {
    legend: 'What should happen in git?',
    choices: Object.entries(GIT_CHOICES).filter(([value]) => previewed?.gitChoices.includes(value)),
    chosen: target.git,
    choose: (/** @type {string} */ git) => preview(session, method, { ...target, git }),
  };
  const aboutConflicts = {
    legend: 'What should happen to the conflicts?',
    choices: Object.entries(CONFLICT_CHOICES).filter(([value]) => previewed?.byConflictChoice.has(value)),
    chosen: question.onConflict,
    choose: (/** @type {string} */ value) => {
      question.onConflict = value;
      question.plan = previewed?.byConflictChoice.get(value);
      redraw();
    },
  };
  return [aboutGit, aboutConflicts].map((group) => group.choices.length > 0 && radios(question, group));
}

/** What an undo would leave. Choosing a path makes a new preview. @param {Question} question @param {Outcome} plan */
function leftList({ key, session, method, target, isApplying }, plan) {
  const left = leftBy(plan);
  /** @param {string} label @param {string[]} paths */
  const button = (label, paths) => !isApplying && linkButton(label, () => preview(session, method, { ...target, also: [...(target.also ?? []), ...paths] }));
  const rows = paged(`${key} left`, left, ({ path, action }) => make('li', { key: path, className: 'row' }, badge(action), pathText(path), button('Return too', [path])));
  return left.length > 0 && make('section', { className: 'left' }, make('h3', {}, 'Other changes, which stay'), make('ul', {}, rows), button('Return all of these too', allOf(left)));
}

/** @param {Question} question @param {Outcome} plan */
function planView(question, plan) {
  const { key, method, remark } = question;
  // A plan that overwrites has no clashes, but they are what the person decides on.
  const clashes = question.previewed?.plan.clashes;
  const notes = [remark, ...plan.warnings];
  const cautions = notes.map((note) => note && make('p', { className: 'caution' }, visible(note)));
  return [cautions, turnList(key, plan), choices(question), conflictList(key, { ...plan, clashes }), jobList(plan), pathLists(key, method, plan), leftList(question, plan)];
}

/** @param {Question} question */
function heading({ method, target, plan, error }) {
  const { verb } = verbs(method, target);
  // With no answer, an operation may have been done all the same.
  if (error) return kindOf(error) === 'unanswered' ? 'No answer' : `Could not ${verb.toLowerCase()}`;
  if (!plan) return verb;
  return plan.status === 'nothing' ? `Nothing to ${verb.toLowerCase()}` : `${verb} ${objectOf(method, target, plan)}?`;
}

/** @param {Question} question */
function footer(question) {
  const { session, method, target, plan, error, isApplying = false } = question;
  const isWaiting = isApplying || !(plan || error);
  const canApply = plan && plan.status !== 'nothing' && !error;
  const isUndecided = Boolean(plan?.choices);
  const again = (/** @type {Target} */ target) => () => preview(session, method, target);
  return make(
    'footer',
    {},
    isWaiting && make('span', { role: 'status' }, make('progress', {}), isApplying ? 'Writing the files…' : 'Working out what would change…'),
    make('button', { className: 'cancel', disabled: isApplying, onclick: closePreview }, canApply || isWaiting ? 'Cancel' : 'Close'),
    kindOf(error) === 'busy' && !target.force && make('button', { className: 'force', onclick: again({ ...target, force: true }) }, 'Go ahead anyway'),
    Boolean(error) && make('button', { className: 'again', onclick: again(target) }, 'Try again'),
    canApply && make('button', { className: 'primary', disabled: isApplying || isUndecided, onclick: () => apply(question) }, verbs(method, target).verb),
  );
}

export function drawPreview() {
  if (!shown) return;
  const { key, session, plan, error } = shown;
  const facts = make('p', { className: 'faint' }, 'Session ', sessionTitle(session), plan && !error && ` · ${totals(plan)}`);
  const body = error ? [make('p', { className: 'failed', role: 'alert' }, visible(messageOf(error)))] : plan ? planView(shown, plan) : [];
  draw(dialog, make('header', {}, make('h2', { id: 'preview-heading' }, heading(shown)), facts), make('div', { key, className: 'body' }, ...body), footer(shown));
}
