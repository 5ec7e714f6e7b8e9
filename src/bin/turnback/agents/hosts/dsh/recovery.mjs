// The `session_recovery` tool: list, resume and dismiss unfinished sessions.

import { randomUUID } from 'node:crypto';
import { notice } from './context.mjs';
import { isKnown, unknownVersion } from './events.mjs';

/** @typedef {import('./conversation.mjs').Conversation} Conversation */

/** Opens a session as the web front would, where there is one. @param {any} ctx @param {Conversation} conversation */
async function openSession(ctx, { folder: cwd, agent }) {
  let sessionId = `session-${randomUUID()}`;
  const [controller, api, agents] = [ctx.get('sessionController'), ctx.get('apiProxy'), ctx.get('agents')];
  // Later versions have the controller, which chooses the id.
  if (controller) ({ sessionId } = await controller.create({ cwd }));
  else if (api) await api.sessions.create({ rpcId: randomUUID(), payload: { cwd, sessionId } });
  else await agents.create({ sessionId, meta: { cwd }, agentOptions: agent.options });
  const opened = agents.get(sessionId);
  if (!opened) throw new Error('The harness did not open a new session.');
  return opened;
}

/** @param {any} ctx @param {Conversation} conversation @param {{action: string, session_id?: string}} given */
async function recover(ctx, conversation, { action, session_id: id }) {
  const { agent } = conversation;
  const { client } = conversation.link;
  /** @type {{session: string, summary: string}[]} */
  const offered = (await client.ask('resume')).sessions;
  const others = offered.filter(({ session }) => session !== agent.session.header.id);
  if (action === 'list') {
    return others.map(({ session, summary }) => `${session}: ${summary}`).join('\n\n') || 'No session is unfinished.';
  }
  if (!others.some(({ session }) => session === id)) throw new Error('session_id must be one that "list" gives.');
  if (action === 'dismiss') return client.ask('resume', { id, dismiss: true }).then(() => `Dismissed ${id}.`);
  if (action !== 'resume') throw new Error('action must be list, resume or dismiss.');
  if (!isKnown(agent.session)) throw new Error(unknownVersion(agent.session));
  const opened = await openSession(ctx, conversation);
  const { session } = opened;
  // It waits in the inbox. Later versions cannot load a log whose first message is not their system prompt.
  opened.inject(notice(session, (await client.ask('resume', { id })).summary));
  await ctx.sessions.flush(session);
  return `Opened session ${session.header.id}, which begins with a summary of ${id}.`;
}

/** @param {any} ctx @param {(agent: import('./conversation.mjs').Agent) => Conversation} conversationOf */
export const recoveryTool = (ctx, conversationOf) => ({
  name: 'session_recovery',
  description:
    'List unfinished sessions of this workspace that reached a checkpoint in the last 24 hours, resume one in a ' +
    'new session that begins with its summary, or dismiss one.',
  parameters: {
    type: 'object',
    properties: {
      action: { type: 'string', enum: ['list', 'resume', 'dismiss'] },
      session_id: { type: 'string', description: 'The session to resume or dismiss.' },
    },
    required: ['action'],
  },
  output: {
    schema: { type: 'string' },
    render: (/** @type {unknown} */ _given, /** @type {string} */ text) => [{ type: 'text', text }],
  },
  execute: (/** @type {any} */ given, /** @type {any} */ exec) => recover(ctx, conversationOf(exec.agent), given),
});
