// The current branch of pi's session tree, as turns.
//
// The extension adds an entry before each prompt, whose id names the turn. The model never sees these entries.

const TYPE = 'turnback';

/**
 * @typedef {{id: string, type: string, customType?: string, data?: {isTurn?: boolean, hides?: string[]}, message?: Message}} Entry
 * @typedef {{role: string, timestamp: number}} Message
 * @typedef {{id: string, entry: string, timestamp: number, isHidden: boolean}} Turn
 */

/** Returns the new entry's id. @param {any} pi @param {any} ctx @param {Entry['data']} data @returns {string} */
export function mark(pi, ctx, data = {}) {
  pi.appendEntry(TYPE, data);
  return ctx.sessionManager.getLeafId();
}

/** @param {any} ctx @returns {Turn[]} */
export function turnsOf(ctx) {
  /** @type {Entry[]} */
  const entries = ctx.sessionManager.getBranch();
  const hidden = new Set(entries.flatMap((entry) => (entry.customType === TYPE && entry.data?.hides) || []));
  const turns = [];
  let id = '';
  for (const entry of entries) {
    if (entry.customType === TYPE) id = entry.data?.isTurn ? entry.id : '';
    if (id && entry.message?.role === 'user') {
      turns.push({ id, entry: entry.id, timestamp: entry.message.timestamp, isHidden: hidden.has(id) });
      id = '';
    }
  }
  return turns;
}

/**
 * Only a command can move in the tree. At any other time a cut is noted on the branch, for `visibleMessages`.
 * @param {any} pi @param {any} ctx @returns {import('../plugin/follow.mjs').Rewindable}
 */
export function rewindable(pi, ctx) {
  const visibleTurns = () => turnsOf(ctx).filter((turn) => !turn.isHidden);
  /** @param {string} entry */
  async function goTo(entry) {
    if (!ctx.navigateTree) throw new Error('only /redo can bring its messages back');
    if ((await ctx.navigateTree(entry, { summarize: false })).cancelled) throw new Error('another extension refused to rewind it');
    // pi resumes at its newest entry.
    mark(pi, ctx);
  }
  return {
    view: async () => ({ place: mark(pi, ctx), prompts: visibleTurns().map((turn) => turn.id) }),
    async cut(from) {
      const turns = visibleTurns().slice(from);
      if (ctx.navigateTree) await goTo(turns[0].entry);
      else mark(pi, ctx, { hides: turns.map((turn) => turn.id) });
    },
    load: goTo,
  };
}

/** @param {any} ctx @param {Message[]} messages */
export function visibleMessages(ctx, messages) {
  const turns = turnsOf(ctx);
  const hiddenByStart = new Map(turns.map((turn) => [turn.timestamp, turn.isHidden]));
  let isHiding = false;
  return messages.filter((message) => {
    if (message.role === 'user') isHiding = hiddenByStart.get(message.timestamp) ?? isHiding;
    return !isHiding || message.role === 'system';
  });
}
