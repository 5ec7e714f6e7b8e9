// turnback's mod for Claude Code: /undo, /redo and /turns, with the conversation. Hooks do the recording.
// A mod has no Node.js, so each request runs turnback once.

import { follow, messageOf } from '../plugin/follow.mjs';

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
        throw new Error(hasGrown ? BUSY : 'its rows cannot be read');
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

/** The conversation cannot be swapped from inside a hook. @param {Engine} $ @param {import('../plugin/follow.mjs').Answer} [answer] */
function followSoon($, answer = undefined) {
  const task = async () => {
    if (!answer && (await $.session.info()).state?.status !== 'idle') return;
    if (!answer) await open($);
    const fallback = await followLog($);
    show($, [answer?.text, fallback].filter(Boolean).join('\n'));
    if (answer?.prompt && !(await $.prompt.read()).text) await $.prompt.fill({ text: answer.prompt });
  };
  $.clock.after(50, () => (work = work.then(task).catch(() => {})));
}

/** Lets a fork inherit its parent's history. @param {Engine} $ */
async function open($) {
  await ask($, 'plugin.open', { transcript: (await $.session.info()).transcriptPath });
}

/** These lines are not sent to the model. @param {Engine} $ @param {string} text */
function show($, text) {
  for (const line of text.split('\n').filter(Boolean)) $.ui.log(line);
}

let isInTerminal = false;
let lastTyped = 0;

/** If this throws or passes the command on, the hooks answer it. @param {Engine} $ @param {any} event @param {(event: any) => any} next */
async function runCommand($, event, next) {
  if (!isInTerminal) return next(event);
  await work;
  await open($);
  /** @type {import('../plugin/follow.mjs').Answer | null} */
  const answer = await ask($, 'plugin.command', { line: `${event.command} ${event.args}` }).catch((error) => ({
    // It may have been carried out, so the hooks must not try it again.
    text: `turnback failed: ${error.message}`,
  }));
  if (!answer) return next(event);
  if (answer.isDone) followSoon($, answer);
  else show($, answer.text);
  return {};
}

/** @param {(...words: any[]) => unknown} on */
export function register(on) {
  on('session.start', (/** @type {Engine} */ $, /** @type {any} */ event, /** @type {any} */ next) => {
    isInTerminal = event.surface === 'terminal';
    if (isInTerminal) followSoon($);
    return next(event);
  });
  on('prompt.edit', (/** @type {Engine} */ $, /** @type {any} */ event, /** @type {any} */ next) => {
    if (isInTerminal && Date.now() - lastTyped > PAUSE_MS) followSoon($);
    lastTyped = Date.now();
    return next(event);
  });
  on('command.run', { command: /^(undo|redo|turns)$/ }, runCommand);
}
