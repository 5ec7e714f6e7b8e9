// turnback's mod for Claude Code: /undo, /redo and /turns, with the conversation. Hooks do the recording.
// A mod has no Node.js, so each request runs turnback once.

import { converse } from '../plugin/dialog.mjs';
import { follow, messageOf } from '../plugin/follow.mjs';
import { FAILED_STATUS, mayHoldCommand, startsWithCommand } from '../plugin/front.mjs';
import { drawAnswer, drawQuestion, PANE, paneFor } from './drawing.mjs';

/** `turnback install` puts its own path here. */
const BINARY = 'turnback';
const TIMEOUT_MS = 600_000;
/** Typing after a pause this long is the moment to look for an undo from a terminal. */
const PAUSE_MS = 1500;
const MAX_ROWS = 4096;
/** A job's notice keeps Claude Code busy for a moment, even if the hook drops it. */
const BUSY = 'Claude Code is busy';
const BUSY_WAIT_MS = 200;
const MAX_BUSY_WAITS = 25;

/** @typedef {any} Engine */

/** @param {Engine} $ @param {string} method @param {object} [params] @param {string} [id] The conversation. */
async function ask($, method, params = {}, id = undefined) {
  const session = id ?? (await $.session.id());
  const words = [BINARY, '-C', await $.session.root(), `--session=${session}`, 'serve', '--host', 'claude'];
  const stdin = `${JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })}\n`;
  const { stdout, stderr } = await $.process.run(words, { stdin, timeoutMs: TIMEOUT_MS });
  if (!stdout) throw new Error(stderr.trim() || 'turnback ended without an answer');
  const reply = JSON.parse(stdout);
  if (reply.error) throw new Error(reply.error.message);
  return reply.result;
}

/** @param {Engine} $ @param {object} conversation */
async function load($, conversation) {
  try {
    const { id, skip } = await $.session.load(conversation);
    if (skip) throw new Error(skip);
    return id;
  } catch (error) {
    throw messageOf(error).includes('a turn is running') ? new Error(BUSY) : error;
  }
}

/** A cut goes on in a copy, so the conversation as it was stays for a redo. @param {Engine} $ */
function followLog($) {
  let id = '';
  /** @type {object[]} */
  let rows = [];
  /** Where in `rows` each prompt of the view is. @type {number[]} */
  let positions = [];
  let waits = 0;
  return follow((method, params) => ask($, method, params), {
    async view() {
      id = await $.session.id();
      // One way of reading gives rows that can be loaded, and the other gives their ids.
      rows = await $.session.messages({ id });
      /** @type {{uuid: string, role: string, toolResults?: object[]}[]} */
      const newest = await $.session.messages({ last: MAX_ROWS });
      if (newest.length !== Math.min(rows.length, MAX_ROWS)) {
        const hasGrown = (await $.session.messages({ id })).length !== rows.length;
        throw new Error(hasGrown ? BUSY : 'Claude Code did not list all its messages');
      }
      const prompts = newest.filter((row) => row.role === 'user' && !row.toolResults?.length);
      positions = prompts.map((row) => rows.length - newest.length + newest.indexOf(row));
      return { place: id, prompts: prompts.map((row) => row.uuid), transcript: (await $.session.info()).transcriptPath };
    },
    async cut(from) {
      const copy = await load($, { messages: rows.slice(0, positions[from]) });
      await ask($, 'plugin.copied', { copy }, id);
    },
    load: (place) => load($, { id: place }),
    async waitOut(error) {
      if (messageOf(error) !== BUSY || waits++ >= MAX_BUSY_WAITS) return false;
      await new Promise((resolve) => $.clock.after(BUSY_WAIT_MS, resolve));
      return true;
    },
  });
}

/** Each piece of work waits for the one before it. */
let work = Promise.resolve();
let isInTerminal = false;
let lastTyped = 0;
let status = '';
/** The texts that have been shown. Each one's row has its index as an id. @type {string[]} */
const answers = [];
/** The question in the pane. @type {import('../plugin/dialog.mjs').Question | undefined} */
let question;
/** Whether the prompt has been filled with an undone one. */
let isRefilled = false;
/** That prompt, while a command stands in its place. */
let setAside = '';

/** Does a task once the running hook has returned, and then renews the status. @param {Engine} $ @param {() => unknown} [task] */
function soon($, task = undefined) {
  const run = async () => {
    await Promise.resolve().then(task).catch(() => {});
    status = await ask($, 'plugin.status').catch(() => FAILED_STATUS);
    $.ui.invalidate('ui.render');
  };
  if (isInTerminal) $.clock.after(50, () => (work = work.then(run).catch(() => {})));
}

/** The conversation cannot be swapped from inside a hook. @param {Engine} $ @param {import('../plugin/follow.mjs').Answer} [answer] */
function followSoon($, answer = undefined) {
  soon($, async () => {
    if (!answer && (await $.session.info()).state?.status !== 'idle') return;
    if (!answer) await open($);
    const more = await followLog($);
    await show($, [answer?.text, more].filter(Boolean).join('\n'));
    await refill($, answer?.prompt);
  });
}

/** Puts an undone prompt back for editing. @param {Engine} $ @param {string | null} [text] */
async function refill($, text) {
  if (!text || (await $.prompt.read()).text) return;
  isRefilled = true;
  await $.prompt.fill({ text });
}

/** Lets a fork inherit its parent's history. @param {Engine} $ */
async function open($) {
  await ask($, 'plugin.open', { transcript: (await $.session.info()).transcriptPath });
}

/** Adds an answer to the screen, where the model does not see it. @param {Engine} $ @param {string} text */
async function show($, text) {
  if (!text) return;
  const { isPlaced } = await $.ui.place({ id: String(answers.push(text) - 1) });
  if (!isPlaced) for (const line of text.split('\n')) $.ui.log(line);
}

/** Resolves to the index of the chosen option, or to nothing. @param {Engine} $ @param {import('../plugin/dialog.mjs').Question} asked */
async function choose($, asked) {
  question = asked;
  $.ui.invalidate('ui.render');
  const { isPlaced, reason, value } = await $.ui.open(paneFor(asked)).finally(() => (question = undefined));
  if (!isPlaced) throw new Error(`its question could not be shown (${reason}). Try it in a terminal.`);
  return value;
}

/** If this throws or passes the command on, the hooks answer it. @param {Engine} $ @param {any} event @param {(event: any) => any} next */
async function runCommand($, event, next) {
  if (!isInTerminal) return next(event);
  const prompt = setAside;
  setAside = '';
  await work;
  await open($);
  const line = `${event.command} ${event.args}`;
  /** @type {any} */
  const answer = await converse((method, params) => ask($, method, params), line, (asked) => choose($, asked)).catch((error) => ({
    // It may have been carried out, so the hooks must not try it again.
    text: `turnback failed: ${error.message}`,
  }));
  if (!answer) return next(event);
  if (answer.isDone) {
    followSoon($, answer);
  } else {
    await show($, answer.text);
    soon($, () => refill($, prompt));
  }
  return {};
}

/**
 * Lets a command that is typed behind an undone prompt take its place, so that Enter runs it. The
 * prompt returns if the command turns out to be none, as with `/redo.md`.
 * @param {Engine} $ @param {{text: string, cursor: number}} box The prompt after an edit.
 */
async function makeRoomForCommand($, box) {
  if (setAside && !startsWithCommand(box.text)) {
    const prompt = box.text.startsWith('/') ? setAside : '';
    setAside = '';
    return { text: prompt + box.text, cursor: prompt.length + box.cursor };
  }
  const typed = isRefilled && mayHoldCommand(box.text) && (await ask($, 'plugin.typed', { text: box.text }).catch(() => null));
  if (!typed) return box;
  setAside = typed.prompt;
  return { text: `/${typed.line}`, cursor: Math.max(0, box.cursor - setAside.length) };
}

/** @param {Engine} $ @param {any} event @param {(event: any) => any} next */
async function editPrompt($, event, next) {
  // A key that the pane has no use for lands here, with the focus, and cancels its question. It was not meant for the model.
  if (question) {
    await $.ui.close({ id: PANE });
    return { text: event.text, cursor: event.cursor };
  }
  if (Date.now() - lastTyped > PAUSE_MS) followSoon($);
  lastTyped = Date.now();
  return makeRoomForCommand($, await next(event));
}

/** The hooks would drop the notice of an undone job too, but that looks like an error. @param {Engine} $ @param {any} event @param {(event: any) => any} next */
async function submitPrompt($, event, next) {
  if (event.origin?.kind === 'composer') [isRefilled, setAside] = [false, ''];
  if (!isInTerminal || event.origin?.kind !== 'task-notification') return next(event);
  const why = await ask($, 'plugin.notice', { text: event.text }).catch(() => null);
  return why ? { drop: why } : next(event);
}

/** @param {Engine} $ @param {any} event @param {(event: any) => any} next */
async function renewStatus($, event, next) {
  const result = await next(event);
  if (!event.agentId) soon($);
  return result;
}

/** @param {(...words: any[]) => unknown} on */
export function register(on) {
  on('session.start', (/** @type {Engine} */ $, /** @type {any} */ event, /** @type {any} */ next) => {
    isInTerminal = event.surface === 'terminal';
    followSoon($);
    return next(event);
  });
  on('session.load', renewStatus);
  on('turn.complete', renewStatus);
  on('prompt.edit', editPrompt);
  on('prompt.submit', submitPrompt);
  on('command.run', { command: /^(undo|redo|turns)$/ }, runCommand);
  // The status joins the labels at the right of the footer, so the person's own status line stays.
  on('ui.render', { component: 'SessionMode' }, (/** @type {Engine} */ _$, /** @type {any} */ event, /** @type {any} */ next) =>
    next(status ? { ...event, props: { ...event.props, modes: [...event.props.modes, status] } } : event),
  );
  on('ui.render', { component: 'Placed' }, (/** @type {Engine} */ $, /** @type {any} */ event, /** @type {any} */ next) => {
    const text = event.props.plugin === 'turnback' && answers[event.props.id];
    return text ? drawAnswer($.ui.resolve(event), text) : next(event);
  });
  on('ui.render', { component: 'Pane', requestId: 'turnback' }, (/** @type {Engine} */ $, /** @type {any} */ event, /** @type {any} */ next) => {
    if (!question) return next(event);
    return drawQuestion($.ui.resolve(event), question, event.props.placement === 'full', (value) => $.ui.close({ id: PANE, value }));
  });
}
