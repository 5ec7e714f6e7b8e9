// `/undo`, `/redo` and `/turns`.

import { messageOf } from '../plugin/follow.mjs';
import { COMMANDS, whileRunning } from '../plugin/link.mjs';
import { isPrompt, visibleMessages } from './context.mjs';
import { isKnown, unknownVersion } from './events.mjs';

/** @typedef {import('./conversation.mjs').Conversation} Conversation */

/** An undo must not reach past a turn that was not recorded, and the turns' jobs must stop before it. @param {Conversation} conversation @param {string} line */
async function prepareUndo(conversation, line) {
  const { link, agent } = conversation;
  /** @type {import('./conversation.mjs').Turn[]} */
  const turns = (await link.ask('log', { limit: 200 })).turns;
  const last = visibleMessages(agent.session).findLast(isPrompt);
  if (last && turns.length > 0 && !/\d/.test(line) && !turns.some(({ id }) => id === last.id)) {
    throw new Error('The last turn was not recorded. /turns lists those that were.');
  }
  if (conversation.background.size === 0) return;
  const preview = await link.command(`${line} preview`);
  if (!preview.isRefused) await conversation.stopBackground(preview.turns);
}

/** A button names its message, as `message:ID`, since the page may be out of date. @param {Conversation} conversation @param {string} words */
async function withTurnNumber({ link }, words) {
  const [word, id] = words.match(/message:(\S+)/) ?? [];
  if (!word) return words;
  /** @type {import('./conversation.mjs').Turn[]} */
  const turns = await link.ask('plugin.outline');
  const turn = turns.findLast((turn) => turn.id === id);
  if (turn?.state === 'visible') return words.replace(word, String(turn.seq));
  if (!turn) throw new Error('That message was not recorded. /turns lists those that were.');
  throw new Error(turn.state === 'compacted' ? 'That message has been compacted, so it cannot be undone.' : 'That message is already undone.');
}

/** @param {Conversation} conversation @param {string} name @param {string} words */
async function run(conversation, name, words) {
  await conversation.link.ask('plugin.open', conversation.origin);
  await conversation.recordImportedTurns();
  const line = `${name} ${await withTurnNumber(conversation, words)}`;
  if (name === 'undo') await prepareUndo(conversation, line);
  return (conversation.lastAnswer = await conversation.link.command(line));
}

/** @param {(agent: import('./conversation.mjs').Agent) => Conversation} conversationOf */
export function commands(conversationOf) {
  return COMMANDS.map(({ name, description, hint }) => ({
    name,
    description,
    ...(hint ? { input: { hint } } : {}),
    /** @param {{agent: import('./conversation.mjs').Agent, rawInput: string}} invocation */
    async handler({ agent, rawInput }) {
      let started = false;
      try {
        if (!isKnown(agent.session)) throw new Error(unknownVersion(agent.session));
        if (agent.session.header.origin === 'subagent') throw new Error(`Use /${name} in the session that started this one.`);
        const conversation = conversationOf(agent);
        conversation.lastAnswer = undefined;
        const task = () => ((started = true), run(conversation, name, rawInput));
        const running = Promise.resolve().then(() => conversation.exclusively(task));
        const { text, isRefused } = await running.catch((error) => {
          throw started ? error : new Error(whileRunning(name));
        });
        return { kind: isRefused ? 'error' : 'success', text };
      } catch (error) {
        return { kind: 'error', text: messageOf(error) };
      }
    },
  }));
}
