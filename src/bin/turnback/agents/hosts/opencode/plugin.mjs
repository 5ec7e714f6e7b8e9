// turnback for opencode. It takes the place of opencode's snapshots, and follows its own /undo and /redo.

import { existsSync } from 'node:fs';
import { COMMANDS, endOfOutput, IF_UNANSWERED, isFirstCopy, whileRunning } from '../plugin/link.mjs';
import { Channel, EVENT } from './channel.mjs';
import { Conversation, dataOf } from './conversation.mjs';
import { Calls } from './tools.mjs';

/** @param {string} binary */
export const plugin = (binary) => async (/** @type {{client: any, directory: string}} */ { client, directory }) => {
  // Without turnback, opencode keeps its own snapshots.
  if (!existsSync(binary) || !isFirstCopy(directory, import.meta.url)) return {};
  const calls = new Calls();
  const ownCommands = new Set();
  /** For each session, the conversation that it is, or that it works for. @type {Map<string, Promise<Conversation>>} */
  const conversations = new Map();
  /** Each session's marker. An event tells only the new one. @type {Map<string, string | undefined>} */
  const markers = new Map();
  /** The sessions in which a prompt is deleting what was undone. */
  const clearing = new Set();
  // The server answers only once its plugins have loaded, so this must not be waited for here.
  const listed = dataOf(client.session.list()).then(
    (sessions) => sessions.forEach((/** @type {any} */ info) => markers.set(info.id, info.revert?.messageID)),
    () => {},
  );

  const screen = new Channel('server', (body) => client.tui.publish({ body }), {
    refresh: async ({ session }) => (await conversationOf(session)).renewStatus(),
    async typed({ session, text }) {
      if (text.startsWith('/') && ownCommands.has(text.slice(1))) return { line: text.slice(1) };
      return (await conversationOf(session)).link.attempt('plugin.typed', { text });
    },
    command: ({ session, line, prompt }) => runCommand(session, line, prompt),
  });

  /** @param {string} session @param {string} line @param {string} [prompt] The undone prompt behind which it was typed. */
  async function runCommand(session, line, prompt = undefined) {
    const conversation = await conversationOf(session);
    screen.giveUp(session);
    if (conversation.isRunning) conversation.show(whileRunning(line.split(/\s/)[0] ?? ''), true);
    else await conversation.inTurn(() => conversation.command(line, { prompt }));
  }

  /** @param {string} id @returns {Promise<Conversation>} */
  function conversationOf(id) {
    const open = async () => {
      await listed;
      const info = await dataOf(client.session.get({ path: { id } }));
      if (info.parentID) return conversationOf(info.parentID);
      return Object.assign(new Conversation(binary, client, screen, info), { marker: markers.get(id) });
    };
    const conversation = conversations.get(id) ?? open();
    conversations.set(id, conversation);
    // One failed request must not leave the session unrecorded for good.
    conversation.catch(() => conversations.delete(id));
    return conversation;
  }

  /** @param {{id: string, parentID?: string, revert?: {messageID: string}}} info */
  async function noteMarker({ id, parentID, revert }) {
    const marker = revert?.messageID;
    const isCleared = !marker && clearing.delete(id);
    if (parentID || (!marker && !markers.get(id) && !conversations.has(id))) return;
    const conversation = await conversationOf(id);
    const earlier = conversation.marker;
    conversation.marker = marker;
    if (marker === earlier || isCleared) return;
    screen.giveUp(id);
    await conversation.inTurn(() => conversation.followMarker(earlier, marker));
  }

  /** @param {{type: string, properties: any}} event */
  async function noteEvent({ type, properties }) {
    const { part, sessionID } = properties ?? {};
    if (type === EVENT) await screen.receive(properties);
    if (type === 'session.updated') await noteMarker(properties.info);
    if (type === 'message.removed') clearing.add(sessionID);
    if (type === 'permission.asked') calls.noteQuestion(properties);
    if (type === 'permission.replied') await calls.noteAnswer(properties);
    // A tool that throws gets no hook after it.
    if (type === 'message.part.updated' && part.state?.status === 'error') await calls.end(part, { failed: true });
    if (type === 'session.idle') {
      const conversation = await conversationOf(sessionID);
      if (conversation.info.id !== sessionID) return;
      conversation.isRunning = false;
      await conversation.link.attempt('turn.end');
      conversation.renewStatus();
    }
  }

  /** A hook that throws would stop the agent. @param {(input: any, output: any) => Promise<unknown>} hook */
  const harmless = (hook) => (/** @type {any} */ input, /** @type {any} */ output) => hook(input, output).catch(() => {});

  return {
    /** opencode's own commands take no words, so these are for `/undo keep` and the like. @param {any} config */
    async config(config) {
      config.snapshot = false;
      config.command ??= {};
      for (const { name, description, hint } of COMMANDS.filter(({ name }) => !config.command[name])) {
        config.command[name] = { template: IF_UNANSWERED, description: `${description} ${hint}`.trim() };
        ownCommands.add(name);
      }
    },

    event: harmless(({ event }) => noteEvent(event)),

    /** @param {{command: string, sessionID: string, arguments: string}} given */
    async 'command.execute.before'({ command, sessionID, arguments: words }) {
      if (!ownCommands.has(command)) return;
      await runCommand(sessionID, `${command} ${words}`);
      // Nothing else keeps a command from the model.
      throw new Error(`turnback has answered /${command}.`);
    },

    'chat.message': harmless(async ({ sessionID }, { message, parts }) => {
      const conversation = await conversationOf(sessionID);
      if (conversation.info.id !== sessionID) return;
      const typed = parts.filter((/** @type {any} */ part) => !part.synthetic);
      const text = typed.flatMap((/** @type {any} */ part) => part.text ?? []).join('\n');
      // What is typed while the agent works joins the running turn.
      if (conversation.isRunning) return;
      screen.giveUp(sessionID);
      const noteForModel = await conversation.inTurn(() => conversation.beginTurn(message, text, typed.length === 0));
      conversation.isRunning = true;
      if (noteForModel) parts.push({ id: `${parts.at(-1).id}0`, messageID: message.id, sessionID, type: 'text', text: noteForModel, synthetic: true });
    }),

    'tool.execute.before': harmless(async (call, { args }) => {
      const { link, info } = await conversationOf(call.sessionID);
      await calls.begin(link, call, args, info.id !== call.sessionID);
    }),

    'tool.execute.after': harmless(async (call, result) => {
      const exit = result?.metadata?.exit;
      const ofShell = typeof exit === 'number' ? { failed: exit !== 0 } : { statusUnknown: true };
      await calls.end(call, call.tool === 'bash' ? { ...ofShell, output: endOfOutput(result?.output) } : {});
    }),
  };
};
