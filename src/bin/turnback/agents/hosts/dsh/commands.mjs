// `/undo`, `/redo` and `/turns`.

import { converse } from '../plugin/dialog.mjs';
import { messageOf } from '../plugin/follow.mjs';
import { COMMANDS, whileRunning } from '../plugin/link.mjs';
import { questionInChinese, textInChinese } from './chinese/translate.mjs';
import { isPrompt, visibleMessages } from './context.mjs';
import { isKnown, unknownVersion } from './events.mjs';
import { NoPage, Questions } from './questions.mjs';

/**
 * @typedef {import('./conversation.mjs').Conversation} Conversation
 * @typedef {import('./conversation.mjs').Turn} Turn
 * @typedef {import('../plugin/dialog.mjs').Question} Question
 * @typedef {import('../plugin/follow.mjs').Answer & import('./chinese/translate.mjs').Notes & {verb?: string}} Answer
 */

const JOBS_STOPPED = 'No file was changed, but the background jobs of those turns have been stopped.';

/** A button names its message, as `message:ID`, since the page may be out of date. @param {Conversation} conversation @param {string} words */
async function withTurnNumber({ link }, words) {
  const [word, id] = words.match(/message:(\S+)/) ?? [];
  if (!word) return words;
  /** @type {Turn[]} */
  const turns = await link.ask('plugin.outline');
  const turn = turns.findLast((turn) => turn.id === id);
  if (turn?.state === 'visible') return words.replace(word, String(turn.seq));
  if (!turn) throw new Error('That message was not recorded. /turns lists those that were.');
  throw new Error(turn.state === 'compacted' ? 'That message has been compacted, so it cannot be undone.' : 'That message is already undone.');
}

/** An undo must not reach past a turn that was not recorded. @param {Conversation} conversation */
async function checkLastTurn({ link, agent }) {
  /** @type {Turn[]} */
  const turns = (await link.ask('outline')).turns;
  const last = visibleMessages(agent.session).findLast(isPrompt);
  if (last && turns.length > 0 && !turns.some(({ id }) => id === last.id)) {
    throw new Error('The last turn was not recorded. /turns lists those that were.');
  }
}

/** One command, from its line to its answer. */
class Command {
  questions = new Questions();
  /** The undo that was typed or picked, if any. @type {string | undefined} */
  #undo;
  #hasConfirmedTurns = false;
  #hasSettledConflicts = false;
  #hasStoppedJobs = false;
  /** The kind of option that was chosen for each question, by all that it showed. @type {Map<string, string | undefined>} */
  #chosen = new Map();

  /** @param {Conversation} conversation @param {string} name @param {string} [language] That of the page, if there is one to ask. */
  constructor(conversation, name, language) {
    this.conversation = conversation;
    this.name = name;
    this.language = language;
  }

  /** @param {string} words @returns {Promise<Answer>} */
  async run(words) {
    const { conversation, name } = this;
    const line = await this.#exclusively(async () => {
      await conversation.link.ask('plugin.open', conversation.origin);
      await conversation.recordImportedTurns();
      const line = `${name} ${await withTurnNumber(conversation, words)}`;
      if (name === 'undo' && !/\s\d+(\s|$)/.test(line)) await checkLastTurn(conversation);
      return line;
    });
    if (name === 'undo') this.#undo = line;
    /** @type {import('../plugin/follow.mjs').Ask} */
    const ask = (method, params) => this.#exclusively(() => this.#stopJobs().then(() => conversation.link.ask(method, params)));
    if (!this.language) return ask('plugin.command', { line });
    const last = await converse(ask, line, (question, answer) => this.#choose(question, /** @type {Answer} */ (answer)));
    if (this.#hasStoppedJobs && !last.isDone && !last.isRefused) last.text = JOBS_STOPPED;
    return /** @type {Answer} */ (last);
  }

  /** Holds off turns for one step. They may run while a question is open. @template T @param {() => Promise<T>} task @returns {Promise<T>} */
  async #exclusively(task) {
    let hasStarted = false;
    try {
      return await this.conversation.exclusively(() => ((hasStarted = true), task()));
    } catch (error) {
      throw hasStarted ? error : new Error(whileRunning(this.name));
    }
  }

  /** @param {Question} question @param {Answer} answer */
  async #choose(question, answer) {
    const shown = JSON.stringify([question.kind, question.details]);
    // Stopping a job changes the plan, so its questions come again. An answer stands if they show the same.
    const earlier = question.options.findIndex(({ kind }) => this.#hasStoppedJobs && kind === this.#chosen.get(shown));
    if (earlier >= 0) {
      this.#chosen.delete(shown);
      return earlier;
    }
    const index = await this.questions.ask(this.language === 'zh' ? questionInChinese(question, answer) : question);
    const kind = question.options[index ?? -1]?.kind;
    if (!this.#hasStoppedJobs) this.#chosen.set(shown, kind);
    if (question.kind === 'turn' && kind === 'undo') this.#undo = `undo ${answer.turns[0].seq}`;
    if (kind === 'cancel') this.#undo = undefined;
    this.#hasConfirmedTurns ||= question.kind === 'severalTurns';
    this.#hasSettledConflicts ||= answer.conflicts.length > 0 && kind !== 'eachFile';
    return index;
  }

  /** Stops the jobs of the turns to undo, once nothing is in the way. Only the harness can stop one without waking the model. */
  async #stopJobs() {
    const { conversation } = this;
    if (!this.#undo || conversation.background.size === 0) return;
    const preview = /** @type {Answer} */ (await conversation.link.command(`${this.#undo} preview`));
    const asksAboutTurns = this.language && preview.turns.length > 1 && !this.#hasConfirmedTurns;
    const isBlocked = preview.isRefused && !this.#hasSettledConflicts;
    if (preview.verb !== 'undo' || asksAboutTurns || isBlocked) return;
    if ((await conversation.stopBackground(preview.turns)) > 0) this.#hasStoppedJobs = true;
  }
}

/**
 * Runs a command with the page's dialogs, or without them if there turns out to be no page.
 * @param {Conversation} conversation
 * @param {string} name
 * @param {{commandId: string, rawInput: string, signal?: AbortSignal}} invocation
 * @param {import('./page_server.mjs').Pages} pages
 */
async function runCommand(conversation, name, { commandId, rawInput, signal }, pages) {
  const { id } = conversation.agent.session.header;
  const command = new Command(conversation, name, pages.get(id));
  conversation.questions.set(commandId, command.questions);
  signal?.addEventListener('abort', () => command.questions.end());
  try {
    return await command.run(rawInput);
  } catch (error) {
    if (!(error instanceof NoPage)) throw error;
    pages.delete(id);
    return await new Command(conversation, name).run(rawInput);
  } finally {
    command.questions.end();
    conversation.questions.delete(commandId);
  }
}

/** @param {(agent: import('./conversation.mjs').Agent) => Conversation} conversationOf @param {import('./page_server.mjs').Pages} pages */
export function commands(conversationOf, pages) {
  return COMMANDS.map(({ name, description, hint }) => ({
    name,
    description,
    // The page sends a command with words to the model, unless it has a hint.
    input: { hint: hint || '↵' },
    /** @param {{agent: import('./conversation.mjs').Agent, commandId: string, rawInput: string, signal?: AbortSignal}} invocation */
    async handler(invocation) {
      const { session } = invocation.agent;
      const worded = pages.get(session.header.id) === 'zh' ? textInChinese : (/** @type {string} */ text) => text;
      try {
        if (!isKnown(session)) throw new Error(unknownVersion(session));
        if (session.header.origin === 'subagent') throw new Error(`Use /${name} in the session that started this one.`);
        const conversation = conversationOf(invocation.agent);
        const answer = await runCommand(conversation, name, invocation, pages);
        conversation.hasWarned = answer.isDone && answer.unprotected.some(({ kind }) => kind !== 'regenerable');
        return { kind: answer.isRefused ? 'error' : 'success', text: worded(answer.text, answer) };
      } catch (error) {
        return { kind: 'error', text: worded(messageOf(error)) };
      }
    },
  }));
}
