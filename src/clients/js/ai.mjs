// Undo of files and conversation for the Vercel AI SDK.
//
//     const chat = await Chat.open('.', 'chat-42');
//     await chat.run(generateText, { model, tools, prompt: 'tidy up' });
//     await chat.undo();

import { Call, noteForModel, Session, TurnbackError } from './session.mjs';

/** @import * as Protocol from './protocol.mjs' */
/** @typedef {{role: string, content: string | {type: string, text?: string}[]}} Message */
/** @typedef {{execute?: (input: any, options: any) => unknown}} Tool */

const TOO_LONG = { type: 'error-text', value: 'The tool ran, but its result was too long to keep.' };

/** The SDK takes Base64 wherever it takes bytes. @param {Message} message @returns {Message} */
function storable(message) {
  /** @this {Record<string, any>} @param {string} key @param {unknown} value */
  function withoutBytes(key, value) {
    const isBytes = this[key] instanceof Uint8Array || this[key] instanceof ArrayBuffer;
    return isBytes ? Buffer.from(this[key]).toString('base64') : value;
  }
  return JSON.parse(JSON.stringify(message, withoutBytes));
}

/** @param {Message} message */
const textOf = ({ content }) => (typeof content === 'string' ? content : content.flatMap(({ text }) => text ?? []).join('\n'));

/** A turnback session that holds the conversation of `generateText` or `streamText`. */
export class Chat extends Session {
  /** A run that an undo has overtaken stores no more messages. */
  #undoCount = 0;

  /**
   * One turn. It calls `generate` with the conversation so far, and with tools that are recorded.
   * @template Options, Result
   * @param {(options: Options) => Result} generate `generateText` or `streamText`.
   * @param {NoInfer<Options>} options Its `prompt` is the user's text, or the new messages.
   * @returns {Promise<Awaited<Result>>}
   */
  async run(generate, options) {
    const { prompt, messages, tools = {}, ...others } = /** @type {Record<string, any>} */ (options);
    if (messages !== undefined || prompt === undefined) {
      throw new TurnbackError('invalidInput', 'the chat holds the earlier messages; give only the new ones, as `prompt`');
    }
    await this.#add(typeof prompt === 'string' ? [{ role: 'user', content: prompt }] : prompt);
    const recorded = Object.entries(tools).map(([name, tool]) => [name, this.#recorded(name, tool)]);
    const given = { ...others, ...this.#storingEachStep(others), tools: Object.fromEntries(recorded), messages: await this.messages() };
    return await generate(/** @type {Options} */ (given));
  }

  /** So a run that fails or is aborted keeps its finished steps. @param {Record<string, any>} callbacks */
  #storingEachStep({ prepareStep, onStepFinish, onStepEnd = onStepFinish }) {
    const undoCount = this.#undoCount;
    const store = async (/** @type {Message[]} */ messages) => {
      if (undoCount !== this.#undoCount) return;
      await this.#add(messages).catch((error) => process.emitWarning(`a reply was not stored: ${error.message}`, 'TurnbackWarning'));
    };
    return {
      /** @param {{stepNumber: number, responseMessages: Message[]}} step */
      async prepareStep(step) {
        // These are the results of tools that have just been approved.
        if (step.stepNumber === 0) await store(step.responseMessages);
        return prepareStep?.(step);
      },
      /** @param {{response: {messages: Message[]}}} step */
      async onStepEnd(step) {
        await store(step.response.messages);
        await onStepEnd?.(step);
      },
    };
  }

  /** All the input of a run is one turn. @param {Message[]} messages */
  async #add(messages) {
    let prompt = messages.findLast(({ role }) => role === 'user');
    let note;
    for (const message of messages.map(storable)) {
      const isInput = message.role === 'user' || message.role === 'system';
      if (isInput && prompt) {
        note = noteForModel(await this.beginTurn(textOf(prompt), { content: message }));
        prompt = undefined;
      } else if (message.role === 'tool') await this.#addResults(message);
      else await this.append(isInput ? 'user/message' : 'assistant/message', message);
    }
    if (note) await this.append('user/message', { role: 'user', content: note });
  }

  /** A call without a result would make every later run fail. @param {Message} message */
  async #addResults(message) {
    await this.append('tool/result', message).catch((error) => {
      if (error.kind !== 'invalidInput' || typeof message.content === 'string') throw error;
      return this.append('tool/result', { ...message, content: message.content.map((part) => ({ ...part, output: TOO_LONG })) });
    });
  }

  /** @param {string} name @param {Tool} tool */
  #recorded(name, tool) {
    const execute = tool.execute?.bind(tool);
    if (!execute) return tool;
    const begin = (/** @type {unknown} */ input) => Call.begin(this, { tool: name, arguments: input });
    /** The SDK takes the last value of a generator as the result. @param {unknown} input @param {unknown} options */
    async function* streaming(input, options) {
      const call = await begin(input);
      let failed = true;
      try {
        const result = await call.follow(() => execute?.(input, options));
        for await (const value of Symbol.asyncIterator in Object(result) ? /** @type {AsyncIterable<unknown>} */ (result) : [result]) {
          call.reportValue(value);
          yield value;
        }
        failed = false;
      } catch (error) {
        call.reportError(error);
        throw error;
      } finally {
        await call.end({ failed });
      }
    }
    /** @param {unknown} input @param {unknown} options */
    async function plain(input, options) {
      let last;
      for await (last of streaming(input, options));
      return last;
    }
    return { ...tool, execute: tool.execute?.constructor.name === 'AsyncGeneratorFunction' ? streaming : plain };
  }

  /** @param {Protocol.Undo} [options] @override */
  async undo(options) {
    const outcome = await super.undo(options);
    if (outcome.status === 'done') this.#undoCount += 1;
    return outcome;
  }
}
