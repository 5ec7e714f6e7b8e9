// Putting turnback's questions and answers into Chinese, line by line.
//
// A line that fits no phrase stays English. So nothing that turnback says is lost, as it would be
// if the text were made anew from an answer's fields.

import { PHRASES, REASONS } from './phrases.mjs';

/**
 * @typedef {{kind: string, reason: string, inGit?: boolean}} Note
 * @typedef {{conflicts: Note[], unprotected: Note[]}} Notes
 */

/** What each kind of gap in a phrase matches. @type {Record<string, string>} */
const GAPS = { '{n}': '(\\d+(?:,\\d{3})*)', '{text}': '(.*?)', '{path}': '(.+?)', '{phrases}': '([^()]+?)', '(s)': 's?' };
const GAP = /(\{\w+\}|\(s\))/;
/** A longer line is no phrase, and could take long to match. */
const MAX_LINE = 2000;

const RULES = Object.entries(PHRASES).map(([english, chinese]) => {
  const parts = english.split(GAP);
  const pattern = parts.map((part) => GAPS[part] ?? part.replace(/[.*+?^$()|[\]\\]/g, '\\$&')).join('');
  return { pattern: new RegExp(`^${pattern}$`), gaps: parts.filter((part) => part.startsWith('{')), chinese };
});

/** @param {string} english @returns {string} */
function phraseInChinese(english) {
  for (const { pattern, gaps, chinese } of english.length > MAX_LINE ? [] : RULES) {
    const found = english.match(pattern)?.slice(1);
    if (!found) continue;
    const filled = found.map((text, index) => (gaps[index] === '{phrases}' ? text.split(', ').map(phraseInChinese).join('，') : text));
    return chinese.replace(/\{(\d)\}/g, (_, index) => filled[index]);
  }
  return english;
}

/** @param {string} text @param {Notes} [notes] Their reasons are put by their kind. */
export function textInChinese(text, notes) {
  const known = [...(notes?.conflicts ?? []), ...(notes?.unprotected ?? [])].filter(({ kind, inGit }) => kind in REASONS && !inGit);
  return text.replace(/^( *)(.+)$/gm, (line, indent, english) => {
    // Such a line quotes a file.
    if (/^[-+] /.test(english)) return line;
    const note = known.find(({ reason }) => english.endsWith(`: ${reason}`));
    return indent + (note ? `${english.slice(0, -note.reason.length - 2)}：${REASONS[note.kind]}` : phraseInChinese(english));
  });
}

/** @param {import('../../plugin/dialog.mjs').Question} question @param {Notes} notes */
export function questionInChinese({ kind, title, details, options }, notes) {
  return {
    title: phraseInChinese(title),
    details: kind === 'diff' ? details : textInChinese(details, notes),
    options: options.map((option) => (option.kind === 'file' ? option : { ...option, label: phraseInChinese(option.label) })),
  };
}
