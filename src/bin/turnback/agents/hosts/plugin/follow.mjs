// Making an agent's conversation follow turnback's log. It imports nothing, so it runs in any plugin.

/** A redo needs a load and then perhaps a cut. The last step sees that they have worked. */
const MAX_STEPS = 3;

/**
 * @typedef {(method: string, params?: object) => Promise<any>} Ask
 * @typedef {{place: string, prompts: string[], transcript?: string}} View
 * @typedef {{text: string, isRefused: boolean, isDone: boolean, turns: {seq: number}[], prompt: string | null}} Answer
 * @typedef {object} Rewindable
 * @property {() => Promise<View>} view The ids of its prompts, and a name by which it can be loaded as it is now.
 * @property {(from: number) => Promise<unknown>} cut Drops the prompt at this position of the view, and all after it.
 * @property {(place: string) => Promise<unknown>} load
 * @property {(error: unknown) => Promise<boolean>} [waitOut] Waits a moment if the failure may pass, and says whether to start over.
 */

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Returns what to tell the person, if anything. If this fails, the model is told of the files instead.
 * @param {Ask} ask
 * @param {Rewindable} conversation
 * @returns {Promise<string | null>}
 */
export async function follow(ask, conversation) {
  let told = null;
  try {
    if (!(await ask('plugin.step'))) return null;
    for (let steps = 0; steps < MAX_STEPS; steps++) {
      const { step, from, place, note } = await ask('plugin.step', { view: await conversation.view() });
      if (step === 'stay') return told;
      told = note ?? told;
      await (step === 'cut' ? conversation.cut(from) : conversation.load(place));
    }
    throw new Error('it could not be rewound');
  } catch (error) {
    if (await conversation.waitOut?.(error)) return follow(ask, conversation);
    return ask('plugin.failed', { why: messageOf(error) }).catch(() => null);
  }
}
