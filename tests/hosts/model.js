// A scripted model on loopback, which speaks the protocols of all the agents.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';

const PROTOCOLS = {
  '/chat/completions': (id, call) => {
    const tool_calls = call && [{ index: 0, id, type: 'function', function: { name: call[0], arguments: JSON.stringify(call[1]) } }];
    const chunk = (delta, finish_reason) => ({ id, object: 'chat.completion.chunk', choices: [{ index: 0, delta, finish_reason }] });
    const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 };
    const delta = call ? { role: 'assistant', tool_calls } : { role: 'assistant', content: 'Done.' };
    return [chunk(delta, null), { ...chunk({}, call ? 'tool_calls' : 'stop'), usage }, '[DONE]'];
  },
  '/v1/messages?': (id, call) => {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const block = call ? { type: 'tool_use', id, name: call[0], input: {} } : { type: 'text', text: '' };
    const delta = call ? { type: 'input_json_delta', partial_json: JSON.stringify(call[1]) } : { type: 'text_delta', text: 'Done.' };
    return [
      { type: 'message_start', message: { id: `msg_${id}`, type: 'message', role: 'assistant', model: 'scripted', content: [], usage } },
      { type: 'content_block_start', index: 0, content_block: block },
      { type: 'content_block_delta', index: 0, delta },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage },
      { type: 'message_stop' },
    ];
  },
  ':streamGenerateContent': (_id, call) => {
    const part = call ? { functionCall: { name: call[0], args: call[1] } } : { text: 'Done.' };
    const usageMetadata = { promptTokenCount: 1, candidatesTokenCount: 1, totalTokenCount: 2 };
    return [{ candidates: [{ content: { role: 'model', parts: [part] }, finishReason: 'STOP' }], usageMetadata }];
  },
  '/responses': (id, call) => {
    const item = call
      ? { type: 'function_call', call_id: id, name: call[0], arguments: JSON.stringify(call[1]) }
      : { type: 'message', id, role: 'assistant', content: [{ type: 'output_text', text: 'Done.' }] };
    const response = { id, usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 } };
    return [{ type: 'response.created', response }, { type: 'response.output_item.done', item }, { type: 'response.completed', response }];
  },
};

export class Model {
  /** For each prompt, the tool calls still to make, as `[name, arguments]`. */
  #scripts = new Map();
  /** The body of each request that offered tools or asked for a summary. */
  requests = [];
  /** When each of those had come, by `performance.now()`. */
  times = [];
  /** The prompts whose scripts have run to their end. */
  finished = new Set();

  static async start(test) {
    const model = new Model();
    const server = createServer(async (request, response) => model.#answer(request, await readText(request), response));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    test.after(() => (server.close(), server.closeAllConnections()));
    model.url = `http://127.0.0.1:${server.address().port}`;
    return model;
  }

  /** Returns the prompt after which the model makes these calls, one at a time. */
  script(name, ...calls) {
    this.#scripts.set(name, calls);
    return `#${name}#`;
  }

  /** The names of the prompts in the last request, in order. */
  get prompts() {
    return [...new Set([...this.requests.at(-1).matchAll(/#([a-z]+)#/g)].map((match) => match[1]))];
  }

  /** What was said in the last request, without the agent's own instructions at its start. */
  get conversation() {
    const { messages, contents, input } = JSON.parse(this.requests.at(-1));
    const said = JSON.stringify(messages ?? contents ?? input);
    return said.slice(said.search(/#[a-z]+#/));
  }

  #answer(request, body, response) {
    const protocol = Object.keys(PROTOCOLS).find((path) => request.url.includes(path));
    if (!protocol) return response.writeHead(404).end('{}');
    const { tools, messages, contents, input } = JSON.parse(body);
    const compacts = 'x-deepseek-harness-compact' in request.headers;
    if (tools?.length || compacts) {
      this.requests.push(body);
      this.times.push(performance.now());
    }
    const said = JSON.stringify((messages ?? contents ?? input).filter((message) => message.role === 'user'));
    const prompt = [...said.matchAll(/#([a-z]+)#/g)].at(-1)?.[1];
    const call = tools?.length && !compacts ? this.#scripts.get(prompt)?.shift() : undefined;
    if (tools?.length && !call) this.finished.add(prompt);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const event of PROTOCOLS[protocol](`id_${this.requests.length}`, call)) {
      response.write(`${event.type ? `event: ${event.type}\n` : ''}data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`);
    }
    response.end();
  }
}
