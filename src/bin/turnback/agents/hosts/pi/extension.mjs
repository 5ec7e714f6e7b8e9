// turnback for pi.

import { basename } from 'node:path';
import { follow } from '../plugin/follow.mjs';
import { mayHoldCommand } from '../plugin/front.mjs';
import { COMMANDS, endOfOutput, forgetCopy, isFirstCopy, Link, whileRunning } from '../plugin/link.mjs';
import { mark, rewindable, turnsOf, visibleMessages } from './branch.mjs';
import { choose } from './select.mjs';

const READ_ONLY = new Set(['read', 'grep', 'find', 'ls']);

/** What a call says that it may change. @param {string} tool @param {any} given */
function scope(tool, given) {
  if (READ_ONLY.has(tool)) return { readOnly: true };
  if (tool === 'bash' || tool === 'powershell') return { kind: 'shell' };
  // pi expands or trims some names, so they could mean another file.
  const isPlain = typeof given?.path === 'string' && /^[^~@\s]/.test(given.path) && !/[^\S ]|^file:/.test(given.path);
  return ['write', 'edit'].includes(tool) && isPlain ? { kind: 'edit', paths: [given.path] } : { kind: 'other' };
}

/** @param {any} ctx @param {string} text @param {'info' | 'warning'} level */
function show(ctx, text, level) {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else console.error(text);
}

/** A session's file is named after its time and its id. @param {any} ctx */
function originOf(ctx) {
  const { parentSession, timestamp } = ctx.sessionManager.getHeader() ?? {};
  if (!parentSession) return {};
  const parent = basename(parentSession, '.jsonl').split('_').at(-1);
  return { parent, forkedAt: Date.parse(timestamp), prompts: turnsOf(ctx).map((turn) => turn.id) };
}

/** @param {string} binary */
export const extension = (binary) => (/** @type {any} */ pi) => {
  if (!isFirstCopy('pi', import.meta.url)) return;
  /** @type {Link | undefined} */
  let current;
  /** For each open call, when it began or last waited for the person. @type {Map<string, number>} */
  const openCalls = new Map();
  /** The undone prompt, while a command that was typed behind it runs. */
  let setAside = '';

  /** @param {any} ctx */
  function linkOf(ctx) {
    const address = { binary, folder: ctx.cwd, session: ctx.sessionManager.getSessionId(), host: 'pi' };
    return (current ??= new Link(address, (text) => show(ctx, text, 'warning')));
  }

  /** Nothing waits for this. The session may be gone by the time of the answer. @param {any} ctx */
  function renewStatus(ctx) {
    if (!ctx.hasUI) return;
    const shown = linkOf(ctx).status().then((line) => ctx.ui.setStatus('turnback', ctx.ui.theme.fg('dim', line)));
    shown.catch(() => {});
  }

  /** @param {string} name @param {(event: any, ctx: any) => unknown} handler */
  const on = (name, handler) => pi.on(name, handler);

  on('session_start', async (_event, ctx) => {
    if (ctx.hasUI) await linkOf(ctx).attempt('plugin.open', originOf(ctx));
    renewStatus(ctx);
  });

  on('input', async ({ text, source }, ctx) => {
    const typed = source === 'interactive' && mayHoldCommand(text) && (await linkOf(ctx).attempt('plugin.typed', { text }));
    if (!typed) return { action: 'continue' };
    setAside = typed.prompt;
    // Only a command may rewind the conversation, so it is sent again as one. pi ends its name only at a space.
    pi.sendUserMessage(`/${typed.line.replace(/\s/, ' ')}`, { expandPromptTemplates: true });
    return { action: 'handled' };
  });

  on('session_shutdown', () => {
    current?.client.close();
    current = undefined;
    forgetCopy('pi');
  });

  on('before_agent_start', async (event, ctx) => {
    const link = linkOf(ctx);
    await link.attempt('plugin.open', originOf(ctx));
    const fallback = await follow(link.ask, rewindable(pi, ctx));
    if (fallback) link.warn(fallback);
    const prompt =
      event.messageType === 'custom'
        ? { text: 'A message from an extension', origin: 'notification' }
        : { text: event.prompt, id: mark(pi, ctx, { isTurn: true }) };
    const content = (await link.attempt('plugin.prompt', prompt))?.forModel;
    return content ? { message: { customType: 'turnback-notice', content, display: false } } : undefined;
  });

  on('context', (event, ctx) => ({ messages: visibleMessages(ctx, event.messages) }));

  // A call that is nested in a tool comes here too, so that its command is read.
  on('tool_call', async ({ toolCallId: id, toolName: tool, input }, ctx) => {
    if (await linkOf(ctx).beginCall({ id, tool, arguments: input, ...scope(tool, input) })) openCalls.set(id, performance.now());
  });

  // Another extension may ask for approval, and all the calls of a batch wait for that.
  on('ui_prompt_end', () => openCalls.forEach((_, id) => openCalls.set(id, performance.now())));

  on('tool_execution_end', async ({ toolCallId: id, isError, durationMs, result }, ctx) => {
    const output = endOfOutput(result?.content?.at(-1)?.text);
    // pi's own duration leaves out the `tool_result` handlers, such as a formatter, which have run by now.
    const elapsed = performance.now() - (openCalls.get(id) ?? 0);
    const duration = durationMs === undefined ? {} : { durationMs: Math.ceil(Math.max(durationMs, elapsed)) };
    if (openCalls.delete(id)) await linkOf(ctx).attempt('call.end', { id, failed: isError, output, ...duration });
  });

  on('agent_settled', (_event, ctx) => linkOf(ctx).attempt('turn.end').then(() => renewStatus(ctx)));

  for (const { name, description, hint } of COMMANDS) {
    pi.registerCommand(name, {
      description: `${description} ${hint}`.trim(),
      /** @param {string} words @param {any} ctx */
      async handler(words, ctx) {
        if (!ctx.isIdle()) return show(ctx, whileRunning(name), 'warning');
        const link = linkOf(ctx);
        await link.attempt('plugin.open', originOf(ctx));
        const prompt = setAside;
        setAside = '';
        const answer = await link.command(`${name} ${words}`, ctx.mode === 'tui' ? (question) => choose(ctx.ui, question) : undefined);
        const more = answer.isDone ? await follow(link.ask, rewindable(pi, ctx)) : null;
        if (ctx.hasUI && (answer.isDone || prompt)) ctx.ui.setEditorText(answer.isDone ? (answer.prompt ?? '') : prompt);
        show(ctx, [answer.text, more].filter(Boolean).join('\n'), answer.isRefused ? 'warning' : 'info');
        renewStatus(ctx);
      },
    });
  }
};
