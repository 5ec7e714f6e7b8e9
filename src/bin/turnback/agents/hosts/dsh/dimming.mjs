// Which of the harness's events belong to undone turns. The page cannot tell, since it loads only the newest.

import { isCutMarker, isPrompt } from './context.mjs';

/**
 * Spans of seqs, each from its first to just past its last.
 *
 * What follows a prompt belongs to it, a job's notice too. Once the prompt is cut from the context,
 * what comes next belongs to the prompt before.
 * @param {readonly import('./events.mjs').LogEvent[]} events
 * @param {Set<string | null>} hidden The ids of the undone prompts.
 */
export function hiddenSpans(events, hidden) {
  /** @type {[number, number][]} */
  const spans = [];
  /** The prompts that have not been cut. @type {{seq: number, isHidden: boolean}[]} */
  let prompts = [];
  for (const event of events) {
    const { type, seq, data, surfaceOp, sourceEventSeqs } = event;
    if (isCutMarker(event)) {
      const cut = new Set(sourceEventSeqs);
      prompts = prompts.filter((prompt) => !cut.has(prompt.seq));
    } else if (type === 'user/message' && isPrompt(data)) {
      // A prompt whose image was lost is replaced by a copy.
      const original = surfaceOp?.op === 'replace' && prompts.find((prompt) => sourceEventSeqs?.includes(prompt.seq));
      if (original) original.seq = seq;
      else prompts.push({ seq, isHidden: hidden.has(data.id) });
    }
    if (!prompts.at(-1)?.isHidden) continue;
    const open = spans.at(-1);
    if (open?.[1] === seq) open[1] = seq + 1;
    else spans.push([seq, seq + 1]);
  }
  return spans;
}
