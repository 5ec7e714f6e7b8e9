// The real DeepSeek Harness, with turnback's plugin and a scripted model.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { crc32, deflateSync } from 'node:zlib';
import { Model } from './model.js';
import { installed, Sandbox, until } from './sandbox.js';

export const write = (file_path, content) => ['write', { file_path, content }];
export const bash = (command, more) => ['bash', { command, description: 'run it', ...more }];

export class Harness {
  static async start(t, prepare = () => {}) {
    const harness = Object.assign(new Harness(), { sandbox: new Sandbox(t), model: await Model.start(t) });
    const { sandbox, model } = harness;
    Object.assign(sandbox.env, { DSH_HOME: join(sandbox.home, 'dsh'), DSH_TELEMETRY_DISABLED: '1', DEEPSEEK_API_KEY: 'dummy' });
    Object.assign(sandbox.env, { DEEPSEEK_BASE_URL: model.url, DEEPSEEK_SEARCH_BASE_URL: model.url });
    prepare(sandbox, sandbox.turnback('install', 'dsh').settings);
    await harness.restart();
    return harness;
  }

  async restart() {
    if (this.child) await this.sandbox.kill(this.child);
    this.child = this.sandbox.start(installed('dsh'), ['--profile', 'web', '--no-open', '--port', '0']);
    this.url = await until('the harness listens', () => {
      assert.equal(this.child.exitCode, null, this.child.output);
      return this.child.output.match(/http:\/\/127\.0\.0\.1:\d+/)?.[0];
    });
    if (this.session) await this.open(this.session);
  }

  async api(method, payload) {
    const body = JSON.stringify({ type: 'client-request', rpcId: randomUUID(), method, payload });
    const response = await fetch(`${this.url}/api/${method}`, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
    const { result } = await response.json();
    assert.ok(result.ok, JSON.stringify(result));
    return result.value;
  }

  async open(sessionId = `session-${randomUUID()}`, more = {}) {
    const { workspace } = await this.api('workspace.create', { path: this.sandbox.root });
    await this.api('session.create', { workspaceId: workspace.workspaceId, sessionId, ...more });
    return (this.session = sessionId);
  }

  /** Sends a prompt, and waits until the model has it. */
  async send(name, ...calls) {
    const [content, asked] = [[{ type: 'text', text: this.model.script(name, ...calls) }], this.model.requests.length];
    await this.api('session.prompt', { sessionId: this.session, mode: 'queue', content });
    await until('the model is asked', () => this.model.requests.length > asked);
  }

  idle() {
    return until('the turn ends', async () => !JSON.stringify(await this.api('session.list', {})).includes('"running":true'));
  }

  async turn(name, ...calls) {
    await this.send(name, ...calls);
    await this.idle();
  }

  async command(line) {
    return (await this.api('commands/execute', { args: { agentId: this.session, line, images: [] } })).result.text;
  }
}

/** The stock models refuse images. */
export function acceptImages(sandbox) {
  sandbox.writeInHome('dsh/settings.yaml', 'llm-deepseek:\n  models:\n    - id: deepseek-v4-flash\n      inputModalities: [text, image]\n');
}

/** A PNG file of one pixel. Each shade gives other bytes. */
export function picture(shade) {
  const word = (number) => Buffer.from(number.toString(16).padStart(8, '0'), 'hex');
  const chunk = (type, data) => {
    const body = Buffer.concat([Buffer.from(type), data]);
    return Buffer.concat([word(data.length), body, word(crc32(body))]);
  };
  const header = chunk('IHDR', Buffer.from([0, 0, 0, 1, 0, 0, 0, 1, 8, 0, 0, 0, 0]));
  const pixels = chunk('IDAT', deflateSync(Buffer.from([0, shade])));
  return Buffer.concat([Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'), header, pixels, chunk('IEND', Buffer.alloc(0))]);
}
