// What the plugins with a prompt and dialogs have in common. It imports nothing, so it runs in any plugin.

/** The status of a turnback that does not answer. */
export const FAILED_STATUS = 'turnback: not working; see `turnback doctor`';

/** @param {string} text */
export const startsWithCommand = (text) => /^\/(undo|redo|turns)(\s|$)/.test(text);

/** Whether to ask `plugin.typed` about this text. Most prompts need not wait for that. @param {string} text */
export const mayHoldCommand = (text) => !startsWithCommand(text) && /\/(undo|redo|turns)(\s|$)/.test(text);

/** How to color a line of a question's details. @param {string} line @returns {'added' | 'removed' | 'plain'} */
export const toneOf = (line) => (/^(\+| {2}\+ )/.test(line) ? 'added' : /^(-| {2}- )/.test(line) ? 'removed' : 'plain');

/** Breaks lines into rows of at most `width` characters. Each row keeps the tone of its line. @param {string[]} lines @param {number} width */
export function wrapped(lines, width) {
  const piece = new RegExp(`.{1,${Math.max(1, width)}}`, 'gsu');
  return lines.flatMap((line) => (line.replaceAll('\t', '   ').match(piece) ?? ['']).map((text) => ({ text, tone: toneOf(line) })));
}
