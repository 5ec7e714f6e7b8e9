// turnback for DeepSeek Harness. `turnback install dsh` writes these files, and overwrites edits to them.

import { commands } from './commands.mjs';
import { Conversation } from './conversation.mjs';
import { copyEvents, isKnown, noteEvent, unknownVersion } from './events.mjs';
import { repairImages } from './image_repair/images.mjs';
import { importCommand } from './chat_import/import.mjs';
import { servePage } from './page_server.mjs';
import { recoveryTool } from './recovery.mjs';
import { record } from './tools.mjs';

/** @typedef {import('./conversation.mjs').Agent} Agent */

export const name = 'turnback';
export const inject = ['tools', 'commands', 'jobs', 'sessions'];

/** @param {Agent} agent */
const isSubagent = (agent) => agent.session.header.origin === 'subagent';

/** @param {any} ctx @param {{binary?: string}} [config] */
export function apply(ctx, { binary = 'turnback' } = {}) {
  /** Each live session, with the conversation and, for a subagent, the turn that its calls belong to.
   * @type {Map<string, {conversation: Conversation, turn?: number, stop: () => Promise<void>}>} */
  const members = new Map();

  /** @param {Agent} agent */
  function memberOf(agent) {
    const { id, parentSession } = agent.session.header;
    let member = members.get(id);
    if (!member) {
      const parent = isSubagent(agent) ? members.get(parentSession ?? '') : undefined;
      const stop = () => (agent.cancel({ kind: 'user' }), agent.whenIdle());
      members.set(id, (member = { conversation: parent?.conversation ?? new Conversation(binary, agent), stop }));
    }
    return member;
  }
  const conversationOf = (/** @type {Agent} */ agent) => memberOf(agent).conversation;

  /** @param {Agent} agent */
  function start(agent) {
    if (isSubagent(agent)) return;
    conversationOf(agent);
    if (!isKnown(agent.session)) console.warn(unknownVersion(agent.session));
  }

  ctx.on('agent/session-start', (/** @type {{agent: Agent}} */ { agent }) => start(agent));

  // With a source, this is what later versions send instead. They wait for it before any turn.
  ctx.on('agent/created', async (/** @type {{agent: Agent, source?: string}} */ { agent, source }) => {
    if (!source) return;
    start(agent);
    await copyEvents(ctx.get('sessionQuery'), agent.session);
  });

  ctx.on('agent/status', (/** @type {{agent: Agent, status: string}} */ { agent, status }) => {
    const member = memberOf(agent);
    const { conversation } = member;
    if (conversation.agent === agent) {
      if (status === 'running') conversation.settle();
      else void conversation.link.attempt('turn.end');
    } else if (status === 'running') {
      member.turn = members.get(agent.session.header.parentSession ?? '')?.turn ?? conversation.turn;
      conversation.background.add(member);
    } else {
      conversation.background.delete(member);
    }
  });

  ctx.on('agent/pre-step', async (/** @type {{agent: Agent}} */ { agent }, /** @type {() => Promise<any>} */ next) => {
    const step = await next();
    const conversation = conversationOf(agent);
    if (step?.kind === 'enter' && conversation.agent === agent) await conversation.beginTurns(step.messages);
    return step;
  });

  ctx.on('session/event', (/** @type {Agent['session']} */ session, /** @type {any} */ event) => {
    noteEvent(session, event);
    const conversation = members.get(session.header.id)?.conversation;
    const compacts = event.type === 'user/message' && event.surfaceOp?.op === 'replace';
    const own = /turnback/.test(event.data?.source?.plugin ?? event.data?.source?.kind);
    // A terminal's undo must learn of it too. A listener may not append, so this waits.
    if (compacts && !own && conversation?.agent.session === session) queueMicrotask(() => conversation.settle());
  });

  ctx.on('tools/execute', (/** @type {import('./tools.mjs').Execution} */ exec, /** @type {() => Promise<any>} */ next) => {
    // A call that is nested in a tool is recorded too, so that its command is read.
    if (!exec.agent) return next();
    const { conversation, turn } = memberOf(exec.agent);
    return record(ctx, conversation, turn, exec, next);
  });

  /** A subagent's context is never cut, so it has none. @param {{agent?: Agent}} [exec] */
  const observerOf = (exec) => (exec?.agent && !isSubagent(exec.agent) ? conversationOf(exec.agent) : undefined);

  ctx.on('fs/observed', (/** @type {any} */ target, /** @type {any} */ observation, /** @type {any} */ exec) => {
    const conversation = observerOf(exec);
    conversation?.observations.note(ctx.get('fs'), target, observation, conversation.turn);
  });

  const onIntent = async (/** @type {any} */ target, /** @type {any} */ exec, /** @type {() => Promise<any>} */ next) => {
    const intent = await next();
    return observerOf(exec)?.observations.correct(ctx.get('fs'), target, intent) ?? intent;
  };
  // These go first, since the harness's own listeners pass nothing on.
  for (const event of ['fs/write-intent', 'fs/edit-intent']) ctx.on(event, onIntent, { prepend: true });

  const onRequestError = async (/** @type {{agent: Agent, turn: number}} */ { agent, turn }, /** @type {() => Promise<any>} */ next) => {
    const isRepaired = await repairImages(ctx, conversationOf(agent), agent.session, turn).catch((error) => {
      console.warn('turnback could not repair a lost image:', error);
    });
    return isRepaired ? { kind: 'retry' } : next();
  };
  // It goes first, or the harness would spend its own retries on a request that cannot work.
  ctx.on('agent/request-error', onRequestError, { prepend: true });

  ctx.on('agent/disposed', (/** @type {{agent: Agent}} */ { agent }) => {
    const member = members.get(agent.session.header.id);
    members.delete(agent.session.header.id);
    member?.conversation.background.delete(member);
    if (member?.conversation.agent === agent) member.conversation.link.client.close();
  });

  /** @type {import('./page_server.mjs').Pages} */
  const pages = new Map();
  for (const command of commands(conversationOf, pages)) ctx.commands.register(command);
  ctx.commands.register(importCommand(ctx, pages));
  ctx.tools.register(recoveryTool(ctx, conversationOf));
  servePage(ctx, binary, pages, (id) => {
    const conversation = members.get(id)?.conversation;
    return conversation?.agent.session.header.id === id ? conversation : undefined;
  });
}
