// The timeline: choosing a session, following it, and the keyboard.

import { asking } from './api.js';
import { age, byId, make, messageOf, moment } from './dom.js';
import { preview } from './preview.js';
import { turnCard } from './turn.js';

const POLL_MS = 700;
const POLLS_PER_SESSION_LIST = 5;
const TURNS_PER_PAGE = 100;

const redoButton = /** @type {HTMLButtonElement} */ (byId('redo'));

/** What is shown of one session. @param {string | undefined} session */
const newView = (session) => ({
  session,
  ask: asking(session),
  events: -1,
  limit: TURNS_PER_PAGE,
  turns: /** @type {import('./api.js').Turn[]} */ ([]),
  cards: /** @type {Map<number, {shown: string, element: HTMLElement}>} */ (new Map()),
});
const namedSession = () => new URLSearchParams(location.hash.slice(1)).get('session') ?? undefined;
let view = newView(namedSession());
let listed = '';

/** Leaves equal text alone, so that a screen reader does not repeat it. @param {string} id @param {string} text */
function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** @param {string} message */
function finish(message) {
  say('message', message);
  void refresh();
}

/** Rebuilds only the cards that differ, so that open diffs and the focus stay. */
function showTurns() {
  const { ask, turns, cards, limit } = view;
  const list = byId('turns');
  const wanted = turns.slice(-limit).reverse().map((turn) => {
    const [old, shown] = [cards.get(turn.seq), JSON.stringify(turn)];
    if (old?.shown === shown) return old.element;
    const element = turnCard(ask, turn, () => preview(ask, 'undo', { seq: turn.seq }, finish));
    for (const open of old?.element.querySelectorAll('article > details[open]') ?? []) {
      element.querySelector(`details.${open.className}`)?.setAttribute('open', '');
    }
    const focused = old?.element.contains(document.activeElement);
    old?.element.replaceWith(element);
    if (focused) element.querySelector('article')?.focus();
    cards.set(turn.seq, { shown, element });
    return element;
  });
  wanted.forEach((element, index) => list.children[index] === element || list.insertBefore(element, list.children[index] ?? null));
  while (list.children.length > wanted.length) list.lastElementChild?.remove();
  byId('empty').hidden = turns.length > 0;
  byId('older').hidden = turns.length <= limit;
}

async function refresh() {
  const asked = view;
  try {
    const status = await asked.ask('status');
    const turns = status.eventCount === asked.events ? undefined : (await asked.ask('log')).turns;
    if (asked !== view) return;
    say('root', status.root);
    say('warnings', status.warnings.join('\n'));
    redoButton.disabled = status.activeRewinds.length === 0;
    if (turns) {
      Object.assign(view, { turns, events: status.eventCount });
      showTurns();
    }
  } catch (error) {
    say('warnings', messageOf(error));
  }
}

async function showSessions() {
  /** @type {{latest: string, sessions: {session: string, lastUsed: number}[]}} */
  const { latest, sessions } = await view.ask('sessions');
  sessions.sort((a, b) => b.lastUsed - a.lastUsed);
  // With no session yet, follow the first that records.
  if (!view.session && sessions.length > 0 && !sessions.some(({ session }) => session === latest)) view = newView(sessions[0].session);
  const current = view.session ?? latest;
  const shown = JSON.stringify([current, sessions.map(({ session, lastUsed }) => [session, age(lastUsed)])]);
  if (shown === listed) return;
  listed = shown;
  const link = (/** @type {(typeof sessions)[0]} */ { session, lastUsed }) => {
    const properties = { href: `#${new URLSearchParams({ session })}`, title: session, ariaCurrent: String(session === current) };
    return make('li', {}, make('a', properties, make('b', {}, session), make('span', { className: 'faint' }, moment(lastUsed))));
  };
  const focused = byId('sessions').contains(document.activeElement);
  byId('sessions').replaceChildren(...sessions.map(link));
  if (focused) /** @type {HTMLElement | null} */ (document.querySelector('[aria-current=true]'))?.focus();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
  const cards = [...document.querySelectorAll('article')];
  const at = cards.findIndex((card) => card.contains(document.activeElement));
  const press = (/** @type {string} */ selector) => /** @type {HTMLElement | null} */ (cards[Math.max(at, 0)]?.querySelector(selector))?.click();
  /** @type {Record<string, (() => void) | undefined>} */
  const keys = {
    j: () => cards[at + 1]?.focus(),
    k: () => cards[Math.max(at - 1, 0)]?.focus(),
    d: () => press('.diff > summary'),
    u: () => press('.undo'),
    r: () => redoButton.click(),
  };
  keys[event.key]?.();
}

redoButton.onclick = () => preview(view.ask, 'redo', {}, finish);
byId('older').onclick = () => ((view.limit += 2 * TURNS_PER_PAGE), showTurns());
addEventListener('keydown', onKey);
addEventListener('hashchange', () => {
  view = newView(namedSession());
  finish('');
  void showSessions();
});

for (let polls = 0; ; polls++) {
  if (!document.hidden || polls === 0) {
    await refresh();
    if (polls % POLLS_PER_SESSION_LIST === 0) {
      await showSessions().catch(() => {});
      for (const time of document.querySelectorAll('time')) time.textContent = age(Date.parse(time.dateTime));
    }
  }
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
