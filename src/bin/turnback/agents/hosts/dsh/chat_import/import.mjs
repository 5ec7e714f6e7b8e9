// `/import PATH`: makes a session of each chat in an export from chat.deepseek.com.

import { createHash, randomUUID } from 'node:crypto';
import { constants, open } from 'node:fs/promises';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { messageOf } from '../../plugin/follow.mjs';
import { exchangesOf } from './chat.mjs';
import { IMPORTED, storedHeaders } from '../context.mjs';
import { isKnown, unknownVersion } from '../events.mjs';
import { exportedChats } from './export_file.mjs';
import { WORDS } from './import_words.mjs';
import { mediaTypeOf } from '../image_repair/image_copies.mjs';

const MAX_FAULTS_LISTED = 20;
/** The harness writes its whole cache of titles again for each one. The others appear once their session is opened. */
const MAX_TITLES_CACHED = 200;
const CHATS_PER_COLLECTION = 20;
const SOURCE = { kind: 'model', provider: 'deepseek-chat-export', model: 'deepseek-chat-export' };
const NO_REPLY = { kind: 'error', error: { code: 'IMPORTED_WITHOUT_REPLY', message: 'The export holds no reply to this message.' } };

/**
 * @typedef {import('../conversation.mjs').Agent} Agent
 * @typedef {{time: number, content: object[], reply: object[]}} Turn
 */

/** @param {Turn[]} turns @param {unknown} title @param {number} version */
function eventsOfTurns(turns, title, version) {
  /** @type {object[]} */
  const events = [];
  for (const [index, { time, content, reply }] of turns.entries()) {
    const add = (/** @type {string} */ type, /** @type {object} */ data) =>
      events.push({ type, seq: events.length, time, data, ...(type.endsWith('/message') ? { surfaceOp: 'append' } : {}) });
    const turn = index + 1;
    const step = { turn, step: 1 };
    add('turn/start', { turn });
    add('step/start', step);
    // Later versions keep the first node for their system prompt.
    if (turn === 1 && version > 0) {
      const source = version === 4 ? { kind: 'system-prompt' } : { kind: 'plugin', plugin: '@deepseek-ai/dsh-system-prompt' };
      add('system/message', { ...step, message: { id: randomUUID(), role: 'system', content: [], source } });
    }
    add('user/message', { id: IMPORTED + randomUUID(), role: 'user', content, source: { kind: 'user' } });
    const message = { id: randomUUID(), role: 'assistant', content: reply, source: SOURCE };
    if (reply.length > 0) add('assistant/message', { ...step, message, ...(version > 0 ? { stream: [] } : {}) });
    add('step/end', step);
    add('turn/end', { turn, reason: reply.length > 0 ? { kind: 'completed' } : NO_REPLY });
    if (turn === 1 && typeof title === 'string' && title.trim()) {
      const line = title.replace(/[\s\p{Cc}]+/gu, ' ').trim().slice(0, 80).toWellFormed();
      add('session/title', { title: line, messageSeqs: [], source: { kind: 'user' } });
    }
  }
  return events;
}

/** Left to itself, the engine lets the garbage of a large import grow by hundreds of megabytes. */
function collectGarbage() {
  setFlagsFromString('--expose-gc');
  runInNewContext('globalThis.gc')?.();
}

class Import {
  counts = { imported: 0, known: 0, empty: 0, uploads: 0 };
  /** @type {string[]} */
  faults = [];
  /** The ids of the stored sessions. @type {Set<string>} */
  stored = new Set();
  /** Those of this export's chats. @type {string[]} */
  ids = [];
  takesImages = false;
  /** @type {any} */
  workspace;

  /** @param {any} ctx @param {Agent} agent */
  constructor(ctx, agent) {
    this.ctx = ctx;
    this.agent = agent;
    this.folder = agent.session.header.cwd ?? process.cwd();
    this.persistence = ctx.get('sessionPersistence');
  }

  /** @param {string} path @param {AbortSignal} [signal] */
  async run(path, signal) {
    if (!this.persistence) throw new Error('this profile of the harness stores no sessions');
    this.stored = new Set((await storedHeaders(this.persistence)).map(({ id }) => id));
    this.workspace = await this.ctx.get('workspaceRegistry')?.resolveByPath(this.folder);
    const { provider, model } = this.agent.session.requestHeader()?.config ?? this.agent.options;
    const about = await Promise.resolve(this.ctx.get('llm')?.resolveModelInfo(provider, model)).catch(() => undefined);
    // A model that takes no images would refuse the whole session.
    this.takesImages = about?.inputModalities?.includes('image') ?? false;

    // Opening a pipe would otherwise wait for ever.
    const file = await open(resolve(this.folder, path), constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      let count = 0;
      for await (const exported of exportedChats(file, path)) {
        signal?.throwIfAborted();
        await this.#add(exported);
        if (++count % CHATS_PER_COLLECTION === 0) collectGarbage();
      }
    } finally {
      await file.close();
      // The harness reads every header when it meets a new id, so this waits until all are there.
      // One that was imported in another workspace is refused.
      for (const id of this.ids) await this.workspace?.attachSession(id).catch(() => {});
    }
  }

  /** @param {import('./export_file.mjs').Exported} exported */
  async #add({ label, read, readImage }) {
    try {
      const chat = await read();
      if (!chat?.id || !(chat.messages ?? chat.mapping)) throw new Error('it is no chat');
      if (chat.title) label = JSON.stringify(chat.title).slice(0, 80).toWellFormed();
      // The id follows from the chat's, so that a second import finds the first.
      const id = `session-${IMPORTED}${createHash('sha256').update(String(chat.id)).digest('hex').slice(0, 24)}`;
      if (this.stored.has(id)) {
        this.ids.push(id);
        this.counts.known++;
        return;
      }
      const turns = [];
      for (const exchange of exchangesOf(chat)) turns.push({ ...exchange, content: await this.#contentOf(exchange, readImage) });
      if (turns.length === 0) return void this.counts.empty++;
      await this.#write(id, turns, chat.title);
      this.counts.imported++;
    } catch (error) {
      this.faults.push(`${label}: ${messageOf(error)}`);
    }
  }

  /** @param {import('./chat.mjs').Exchange} exchange @param {import('./export_file.mjs').Exported['readImage']} readImage */
  async #contentOf({ question, uploads }, readImage) {
    const content = [];
    for (const { export_path: path, file_name: name } of uploads) {
      const mediaType = this.takesImages && path && mediaTypeOf(path);
      const data = mediaType && (await readImage(path).catch(() => undefined));
      const attachment = data && (await this.ctx.get('attachments').saveImage({ data, mediaType, name }).catch(() => undefined));
      if (attachment) content.push({ type: 'image', attachment });
      else this.counts.uploads++;
    }
    if (question) content.push({ type: 'text', text: question });
    // The person sent nothing but files, and their names are all that is left.
    if (content.length === 0) content.push({ type: 'text', text: uploads.map((upload) => upload.file_name ?? '?').join('\n') });
    return content;
  }

  /** @param {string} id @param {Turn[]} turns @param {unknown} title */
  async #write(id, turns, title) {
    const { version } = this.agent.session.header;
    const header = { version, id, createdAt: turns[0].time, cwd: this.folder, ...(version > 0 ? { isSeeded: false } : {}) };
    const events = eventsOfTurns(turns, title, version);
    const handle = await this.persistence.create(header);
    try {
      await (handle ? handle.append(events) : this.persistence.append(id, events));
      await handle?.flush();
    } finally {
      await handle?.close();
    }
    this.stored.add(id);
    this.ids.push(id);
    if (this.counts.imported >= MAX_TITLES_CACHED) return;
    try {
      // The list of sessions takes its titles from this cache.
      await this.ctx.get('sessionProjectionCache')?.coldSnapshot(...(handle ? [header, 0, events] : [id]));
    } catch {
      // The title appears once the session is opened.
    }
  }

  /** @param {typeof WORDS.en} words */
  report(words) {
    const { imported, known, empty, uploads } = this.counts;
    const faults = this.faults.slice(0, MAX_FAULTS_LISTED).map((fault) => `  ${fault}`);
    const lines = [
      words.imported(imported) + (imported > 0 ? words.reload : ''),
      known > 0 && words.known + known,
      empty > 0 && words.empty + empty,
      uploads > 0 && words.uploads + uploads,
      faults.length > 0 && [words.skipped + this.faults.length, ...faults].join('\n'),
    ];
    return lines.filter(Boolean).join('\n');
  }
}

/** @param {any} ctx @param {import('../page_server.mjs').Pages} pages */
export function importCommand(ctx, pages) {
  let isRunning = false;
  return {
    name: 'import',
    description: 'Make a session of each chat in an export from chat.deepseek.com',
    input: { hint: 'PATH' },
    /** @param {{agent: Agent, rawInput: string, signal?: AbortSignal}} invocation */
    async handler({ agent, rawInput, signal }) {
      const path = rawInput.trim().replace(/^(["'])(.*)\1$/, '$2').replace(/^~(?=[/\\])/, homedir);
      const words = pages.get(agent.session.header.id) === 'zh' ? WORDS.zh : WORDS.en;
      if (!path) return { kind: 'error', text: words.usage };
      if (!isKnown(agent.session)) return { kind: 'error', text: unknownVersion(agent.session) };
      if (isRunning) return { kind: 'error', text: words.busy };
      const work = new Import(ctx, agent);
      isRunning = true;
      try {
        await work.run(path, signal);
        return { kind: work.faults.length > 0 && work.counts.imported + work.counts.known === 0 ? 'error' : 'success', text: work.report(words) };
      } catch (error) {
        const soFar = work.counts.imported > 0 ? `\n${work.report(words)}` : '';
        return { kind: 'error', text: words.failed(path) + messageOf(error) + soFar };
      } finally {
        isRunning = false;
      }
    },
  };
}
