// A stand-in for the versions of DeepSeek Harness that cannot be installed, written from their source.
// It throws where they would refuse an event, or could not load the log again.

import assert from 'node:assert/strict';
import { createHash, randomUUID } from 'node:crypto';
import { apply } from '../../src/bin/turnback/agents/hosts/dsh/plugin.mjs';
import { Sandbox, TURNBACK } from './sandbox.js';

const SURFACE = ['system/message', 'user/message', 'assistant/message', 'tool/result'];

class Session {
  log = [];
  surface = { nodes: [] };

  constructor(header, onEvent) {
    Object.assign(this, { header, onEvent });
  }

  requestHeader() {}

  append(type, data, { surfaceOp, sourceEventSeqs } = {}) {
    const event = { type, data, surfaceOp, sourceEventSeqs, seq: this.log.length };
    const { nodes } = this.surface;
    if (this.header.version === 4) assert.notEqual(data.source?.kind, 'plugin');
    if (type === 'assistant/message') assert.ok(data.stream);
    if (type === 'image/offload') this.#checkOffload(data.targets);
    if (SURFACE.includes(type)) assert.equal(type === 'system/message', nodes.length === 0, 'the system message comes first');
    if (surfaceOp === 'append') {
      nodes.push(event.seq);
    } else if (surfaceOp) {
      const [first, last] = [nodes.indexOf(surfaceOp.startSeq), nodes.indexOf(surfaceOp.endSeq)];
      assert.ok(first > 0 && last >= first);
      assert.deepEqual(nodes.splice(first, last - first + 1, event.seq), sourceEventSeqs);
    }
    this.log.push(event);
    this.onEvent?.(this, event);
  }

  #checkOffload(targets) {
    assert.equal(this.header.version, 4);
    for (const { seq, imageIndexes } of targets) {
      const images = this.deriveEventMessage(this.log[seq]).content.filter((block) => block.type === 'image');
      assert.ok(this.surface.nodes.includes(seq) && imageIndexes.every((index) => !images[index].offloaded));
    }
  }

  deriveEventMessage({ seq, data }) {
    const targets = this.log.flatMap((event) => event.data.targets ?? []).filter((target) => target.seq === seq);
    const offloaded = targets.flatMap((target) => target.imageIndexes);
    const message = data.message ?? data;
    let index = 0;
    return { ...message, content: message.content.map((block) => (block.type === 'image' && offloaded.includes(index++) ? { ...block, offloaded: true } : block)) };
  }

  /** Each block that the model would be sent, in a word or two. */
  get shown() {
    const blocks = this.surface.nodes.flatMap((seq) => this.deriveEventMessage(this.log[seq]).content);
    return blocks.map((block) => block.text ?? (block.offloaded ? 'offloaded' : block.attachment.name));
  }
}

export class LaterHarness {
  #listeners = new Map();
  #commands = new Map();
  agents = new Map();
  stored = new Map();
  images = new Set();
  killed = [];

  constructor(t, version) {
    this.version = version;
    this.sandbox = new Sandbox(t);
    process.env.TURNBACK_HOME = this.sandbox.env.TURNBACK_HOME;
    process.env.HOME = this.sandbox.home;
    this.sandbox.beforeRemoval(() => Promise.all([...this.agents.values()].map((agent) => this.emit('agent/disposed', { agent }))));
    const services = {
      agents: this.agents,
      sessionController: { create: async () => ({ sessionId: (await this.create()).session.header.id }) },
      sessionQuery: { readSession: async (id) => ({ events: [...this.agents.get(id).session.log] }) },
      workingDirectory: { ensure: async (agent) => agent.folder },
      sessionPersistence: {
        list: async () => [...this.stored.values()].map(({ header }) => ({ header })),
        create: async (header) => ({ append: async (log) => this.stored.set(header.id, { header, log }), flush() {}, close() {} }),
      },
      attachments: {
        // Like the real one, it may encode an image anew.
        saveImage: async ({ data }) => {
          const attachmentId = `sha256:${createHash('sha256').update(`encoded ${data}`).digest('hex')}`;
          this.images.add(attachmentId);
          return { attachmentId, bytes: data.length + 8, mediaType: 'image/png' };
        },
        readImage: async ({ attachmentId }) => {
          if (!this.images.has(attachmentId)) throw Object.assign(new Error('missing'), { code: 'ATTACHMENT_NOT_FOUND' });
        },
      },
    };
    this.ctx = {
      get: (name) => services[name],
      on: (name, listener) => this.#listeners.set(name, listener),
      inject() {},
      commands: { register: (command) => this.#commands.set(command.name, command) },
      tools: { register: (tool) => (this.tool = tool) },
      sessions: { flush() {} },
      jobs: { kill: (id, owner) => this.killed.push([id, owner]), wait() {} },
    };
    apply(this.ctx, { binary: TURNBACK });
  }

  emit(name, ...given) {
    return this.#listeners.get(name)?.(...given);
  }

  /** With `log`, it is a fork or a stored session. */
  async create({ header, log = [] } = {}) {
    const session = new Session({ version: this.version, id: randomUUID(), cwd: this.sandbox.root, ...header });
    for (const event of log) session.append(event.type, event.data, event);
    session.onEvent = (...given) => this.emit('session/event', ...given);
    const agent = { session, options: {}, folder: this.sandbox.root, inbox: [], runMaintenance: (task) => task() };
    agent.inject = (message) => agent.inbox.push(message);
    this.agents.set(session.header.id, agent);
    await this.emit('agent/created', { agent, source: 'startup' });
    return agent;
  }

  /** Each call is its tool, its arguments, a script that stands for its work, and its result. */
  async turn(agent, said, ...calls) {
    const { session } = agent;
    const content = typeof said === 'string' ? [{ type: 'text', text: said }] : said;
    const messages = [...agent.inbox.splice(0), { id: randomUUID(), content, source: { kind: 'user' } }];
    this.emit('agent/status', { agent, status: 'running' });
    await this.emit('agent/pre-step', { agent }, async () => ({ kind: 'enter', messages }));
    if (session.surface.nodes.length === 0) session.append('system/message', { message: { content: [] } }, { surfaceOp: 'append' });
    for (const message of messages) session.append('user/message', message, { surfaceOp: 'append' });
    for (const [name, given, script, value] of calls) {
      await this.emit('tools/execute', { name, arguments: given, agent }, async () => (this.sandbox.sh(script), { value }));
    }
    this.emit('agent/status', { agent, status: 'idle' });
  }

  async command(agent, name, rawInput = '') {
    return (await this.#commands.get(name).handler({ agent, rawInput })).text;
  }

  failRequest(agent, turn) {
    return this.emit('agent/request-error', { agent, turn, failure: { code: 'TRANSPORT' } }, async () => 'passed on');
  }
}
