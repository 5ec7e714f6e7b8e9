// Leading the person through a command's questions. It imports nothing, so it runs in any plugin.

/**
 * @typedef {{kind: string, label: string, key?: string, answer: unknown}} Option
 * @typedef {{kind: string, title: string, details: string, options: Option[]}} Question
 * @typedef {import('./follow.mjs').Answer & {question?: Question}} Answer
 */

/** The fields of an answer, but for its text, to a command that has not been tried. */
export const NOTHING_DONE = { isRefused: false, isDone: false, turns: [], prompt: null, conflicts: [], unprotected: [] };

/**
 * Runs a command, and has the person answer each question that it raises. Resolves to the last answer.
 * @param {import('./follow.mjs').Ask} ask
 * @param {string} line
 * @param {(question: Question, answer: Answer) => Promise<number | undefined>} choose Gives an option's index, or nothing to cancel.
 * @returns {Promise<Answer>} It is null if the person has a command of their own by that name.
 */
export async function converse(ask, line, choose) {
  let answer = await ask('plugin.command', { line, canAsk: true });
  while (answer?.question) {
    const option = answer.question.options[(await choose(answer.question, answer)) ?? -1];
    if (!option) return { ...NOTHING_DONE, text: 'Nothing was changed.' };
    answer = await ask('plugin.answer', { answer: option.answer });
  }
  return answer;
}
