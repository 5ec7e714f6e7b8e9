// Finding the words that differ between a line and its other version.

/** A word of more than 32 characters is taken by the character, so that a change in it can be found. */
const WORD = /\0[\da-f]{2}|(?<![\p{L}\p{M}\p{N}_])[\p{L}\p{M}\p{N}_]{1,32}(?![\p{L}\p{M}\p{N}_])|./gsu;
/** Once the search has found this many edits or taken this many steps, the rest of the line counts as changed. */
const MOST_EDITS = 1500;
const MOST_STEPS = 20_000_000;
/** How much of a line is looked at to tell which other line it resembles. */
const SAMPLE = 2000;

/** @typedef {{text: string, isChanged: boolean}} Piece */

/** @param {string} line @returns {string[]} */
const wordsOf = (line) => line.match(WORD) ?? [];

/** How many items two lists share at the start, and how many more at the end. @param {ArrayLike<string>} one @param {ArrayLike<string>} other */
function sharedEnds(one, other) {
  const shorter = Math.min(one.length, other.length);
  let start = 0;
  while (start < shorter && one[start] === other[start]) start++;
  let end = 0;
  while (start + end < shorter && one[one.length - 1 - end] === other[other.length - 1 - end]) end++;
  return { start, end };
}

/** From 0 to 1, by what two lines share at their ends, or by half of the words that they share anywhere. @param {string} one @param {string} other */
export function likeness(one, other) {
  const { start, end } = sharedEnds(one, other);
  const byEnds = (start + end + 1) / (Math.min(one.length, other.length) + 1);
  if (byEnds >= 0.5) return byEnds;
  const [own, others] = [one, other].map((line) => new Set(wordsOf(line.slice(0, SAMPLE)).filter((word) => /[\p{L}\p{N}]/u.test(word))));
  const shared = [...own].filter((word) => others.has(word)).length;
  return Math.max(byEnds, shared / (own.size + others.size || 1));
}

/**
 * For each of two lists, a 1 at each word that stays. This is Myers's algorithm, whose cost grows with the number of edits.
 * @param {string[]} one @param {string[]} other
 */
function staying(one, other) {
  /**
   * `rounds[edits][removals]` is how far into `one` a path gets with that many edits, of which that many remove a word and
   * the rest add one. It is -1 if there is no such path.
   * @type {Int32Array[]}
   */
  const rounds = [];
  const placeInOther = (/** @type {number} */ place, /** @type {number} */ edits, /** @type {number} */ removals) => place + edits - 2 * removals;
  /** Where a path is just after its last edit, and whether that removed a word. @param {number} edits @param {number} removals */
  const lastEdit = (edits, removals) => {
    if (edits === 0) return { place: 0, removes: false };
    const [beforeRemoval, beforeAddition] = [rounds[edits - 1][removals - 1] ?? -1, rounds[edits - 1][removals] ?? -1];
    const byRemoval = beforeRemoval >= 0 && beforeRemoval < one.length ? beforeRemoval + 1 : -1;
    const byAddition = placeInOther(beforeAddition, edits, removals) <= other.length ? beforeAddition : -1;
    return { place: Math.max(byRemoval, byAddition), removes: byRemoval > byAddition };
  };

  let best = { edits: 0, removals: 0, covered: 0 };
  let steps = 0;
  for (let edits = 0; best.covered < one.length + other.length && edits <= MOST_EDITS && steps < MOST_STEPS; edits++) {
    const round = new Int32Array(edits + 1).fill(-1);
    for (let removals = 0; removals <= edits; removals++) {
      let here = lastEdit(edits, removals).place;
      if (here < 0) continue;
      let there = placeInOther(here, edits, removals);
      for (; here < one.length && one[here] === other[there]; here++, there++) steps++;
      round[removals] = here;
      if (here + there > best.covered) best = { edits, removals, covered: here + there };
    }
    rounds.push(round);
  }

  const stays = [new Uint8Array(one.length), new Uint8Array(other.length)];
  for (let { edits, removals } = best; edits >= 0 && rounds.length > 0; edits--) {
    const { place, removes } = lastEdit(edits, removals);
    const end = rounds[edits][removals];
    stays[0].fill(1, place, end);
    stays[1].fill(1, placeInOther(place, edits, removals), placeInOther(end, edits, removals));
    if (removes) removals--;
  }
  return stays;
}

/** Each of the two lines in pieces. Where only the other line has words, there is an empty changed piece. @param {string} before @param {string} after */
export function compare(before, after) {
  const lines = [before, after].map(wordsOf);
  const { start, end } = sharedEnds(lines[0], lines[1]);
  const middles = lines.map((words) => words.slice(start, words.length - end));
  const stays = staying(middles[0], middles[1]);
  /** Both lines take turns at a changed piece and a shared one, so their pieces correspond. @type {Piece[][]} */
  const pieces = lines.map((words) => [{ text: words.slice(0, start).join(''), isChanged: false }]);
  const places = [0, 0];
  /** @param {number} side @param {number} count @param {boolean} isChanged */
  const take = (side, count, isChanged) => pieces[side].push({ text: middles[side].slice(places[side], (places[side] += count)).join(''), isChanged });
  /** @param {number} side */
  const changedAhead = (side) => {
    const next = stays[side].indexOf(1, places[side]);
    return (next < 0 ? middles[side].length : next) - places[side];
  };
  for (;;) {
    for (const side of [0, 1]) take(side, changedAhead(side), true);
    let shared = 0;
    while (stays[0][places[0] + shared] && stays[1][places[1] + shared]) shared++;
    if (shared === 0) break;
    for (const side of [0, 1]) take(side, shared, false);
  }
  return lines.map((words, side) => [...pieces[side], { text: words.slice(words.length - end).join(''), isChanged: false }]);
}
