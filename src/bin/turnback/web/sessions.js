// The sessions of the workspace: a list beside the page, or a menu on a narrow screen.

import { ask } from './api.js';
import { make } from './dom.js';
import { address, faint, moment, paged } from './parts.js';
import { age, prose, visibleString } from './text.js';

const FIRST_SESSIONS = 30;
const MAX_LABEL = 80;

/** The last used first. @type {import('./api.js').SessionInfo[]} */
export let sessions = [];

export async function fetchSessions() {
  sessions = (await ask(undefined, 'sessions')).sessions;
}

/** @param {string} id */
const sessionName = (id) => sessions.find(({ session }) => session === id)?.name ?? id;

/** Its name, and how it began. @param {string} id */
export function sessionTitle(id) {
  const firstPrompt = sessions.find(({ session }) => session === id)?.firstPrompt;
  return [prose(sessionName(id), MAX_LABEL), ...(firstPrompt ? [' (“', prose(firstPrompt, MAX_LABEL / 2), '”)'] : [])];
}

/** @param {string} session */
export const sessionLink = (session) => make('a', { href: address({ session }) }, prose(sessionName(session), MAX_LABEL));

/** @param {string | undefined} current */
export function sessionList(current) {
  const rows = paged(
    'sessions',
    sessions,
    ({ session, name, agent, firstPrompt, lastUsed }) => {
      const link = { href: address({ session }), title: visibleString(session), ariaCurrent: String(session === current) };
      const facts = faint(agent && `${agent} · `, moment(lastUsed), ' · ', prose(name, MAX_LABEL));
      return make('li', { key: session }, make('a', link, make('b', {}, prose(firstPrompt ?? name, MAX_LABEL)), facts));
    },
    FIRST_SESSIONS,
  );
  const options = sessions.map(({ session, name, firstPrompt, lastUsed }) => {
    const text = [name, age(lastUsed), firstPrompt?.slice(0, MAX_LABEL)].filter(Boolean).join(' · ');
    return make('option', { key: session, value: session, selected: session === current }, visibleString(text));
  });
  const isUnlisted = !sessions.some(({ session }) => session === current);
  /** @param {Event} event */
  const onchange = (event) => (location.hash = address({ session: /** @type {HTMLSelectElement} */ (event.target).value }));
  const menu = make('select', { ariaLabel: 'Session', onchange }, isUnlisted && make('option', { selected: true, disabled: true }, 'Choose a session'), options);
  return sessions.length > 0 && [make('h2', {}, 'Sessions'), make('ul', { id: 'sessions' }, rows), menu];
}
