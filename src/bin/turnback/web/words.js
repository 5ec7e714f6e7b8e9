// Finding the words that differ between a line and its other version.

/** A long word is cut up, so that a change in it can be found. */
const WORD = /\0[\da-f]{2}|[\p{L}\p{M}\p{N}_]{1,32}|./gsu;
const MOST_COMPARISONS = 250_000;

/** @typedef {{text: string, isChanged: boolean}} Piece */

/** How many items two lists share at the start, and how many more at the end. @param {ArrayLike<string>} one @param {ArrayLike<string>} other */
export function sharedEnds(one, other) {
  const shorter = Math.min(one.length, other.length);
  let start = 0;
  while (start < shorter && one[start] === other[start]) start++;
  let end = 0;
  while (start + end < shorter && one[one.length - 1 - end] === other[other.length - 1 - end]) end++;
  return { start, end };
}

/** The places in each list of their longest common subsequence. @param {string[]} one @param {string[]} other */
function common(one, other) {
  /** @type {[Set<number>, Set<number>]} */
  const places = [new Set(), new Set()];
  if (one.length * other.length > MOST_COMPARISONS) return places;
  const lengths = Array.from({ length: one.length + 1 }, () => new Uint16Array(other.length + 1));
  for (let i = one.length - 1; i >= 0; i--) {
    for (let j = other.length - 1; j >= 0; j--) {
      lengths[i][j] = one[i] === other[j] ? lengths[i + 1][j + 1] + 1 : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
    }
  }
  for (let i = 0, j = 0; i < one.length && j < other.length; ) {
    if (one[i] === other[j]) {
      places[0].add(i++);
      places[1].add(j++);
    } else if (lengths[i + 1][j] >= lengths[i][j + 1]) i++;
    else j++;
  }
  return places;
}

/** Each of the two lines in pieces. Where the other line has more, there is an empty changed piece. @param {string} before @param {string} after */
export function compare(before, after) {
  const lines = [before, after].map((line) => /** @type {string[]} */ (line.match(WORD) ?? []));
  const { start, end } = sharedEnds(lines[0], lines[1]);
  const middles = lines.map((words) => words.slice(start, words.length - end));
  const unchanged = common(middles[0], middles[1]);
  return lines.map((words, side) => {
    /** @type {Piece[]} */
    const pieces = [{ text: words.slice(0, start).join(''), isChanged: false }];
    /** @param {string} text @param {boolean} isChanged */
    const add = (text, isChanged) => {
      const last = pieces[pieces.length - 1];
      if (last.isChanged === isChanged) last.text += text;
      else pieces.push({ text, isChanged });
    };
    add('', true);
    middles[side].forEach((word, index) => add(word, !unchanged[side].has(index)));
    add('', true);
    add(words.slice(words.length - end).join(''), false);
    return pieces;
  });
}
