// The page: which view its address names, drawing that, and following the workspace.

import { byId, draw, make } from './dom.js';
import { onKey } from './keys.js';
import { address } from './parts.js';
import { closePreview, drawPreview, preview } from './preview.js';
import { fetchSessions, sessionList, sessions } from './sessions.js';
import { goTo, holdStill, topOfView } from './still.js';
import { counted, pathText, visible } from './text.js';
import { Timeline } from './timeline.js';
import { dismiss } from './toast.js';
import { historyView, searchView } from './workspace.js';

const POLL_MS = 700;
const POLLS_PER_SESSION_LIST = 5;

const redoButton = /** @type {HTMLButtonElement} */ (byId('redo'));
const words = /** @type {HTMLInputElement} */ (byId('words'));

let place = new URLSearchParams();
/** What an address without a session shows. */
const firstTimeline = new Timeline(undefined);
let timeline = firstTimeline;
/** The newest turn whose card the person has had in view. */
let newestSeen = Infinity;
/** What the last drawing was made from. */
let drawnFrom = '';
/** How far each view was scrolled when it was left. @type {Map<string, number>} */
const scrolled = new Map();
/** The sessions that were there when this one was chosen. @type {Set<string> | undefined} */
let earlierSessions;

function mainView() {
  const [search, file] = [place.get('search'), place.get('file')];
  if (!search && !file) return timeline.view();
  const version = JSON.stringify([timeline.status?.eventCount, sessions.map(({ lastUsed }) => lastUsed)]);
  const back = make('a', { className: 'back', href: address(timeline.session ? { session: timeline.session } : {}) }, '← Timeline');
  return [back, ...(file ? historyView(file, version) : searchView(search ?? '', timeline.session, version))];
}

/** Turns that arrive while the view is held are above it, and a new session is in another view. */
function drawNews() {
  const newest = document.querySelector('#turns article');
  const turns = timeline.turns ?? [];
  const isInView = !newest || newest.getBoundingClientRect().top >= topOfView();
  if (isInView) newestSeen = turns.at(-1)?.seq ?? -1;
  const unseen = turns.filter(({ seq }) => seq > newestSeen).length;
  const started = sessions.find(({ session }) => session !== timeline.session && earlierSessions?.has(session) === false);
  draw(
    byId('news'),
    unseen > 0 && make('button', { className: 'primary', onclick: () => goTo(0) }, `↑ ${counted(unseen, 'new turn')}`),
    started && make('button', { onclick: () => (location.hash = address({ session: started.session })) }, 'Go to the new session'),
  );
}

function drawPage() {
  const { status, error, turns, session } = timeline;
  const warnings = [turns && error, ...(status?.warnings ?? [])];
  redoButton.disabled = !status?.activeRewinds.length;
  holdStill(() => {
    if (status) draw(byId('root'), pathText(status.root));
    draw(byId('warnings'), warnings.map((warning) => warning && make('p', {}, visible(warning))));
    draw(byId('nav'), sessionList(session));
    draw(byId('main'), mainView());
  });
  drawNews();
  drawPreview();
}

async function refresh(withSessions = true) {
  // If this fails, so does the timeline's request, which says why.
  if (withSessions) await fetchSessions().catch(() => {});
  earlierSessions ??= new Set(sessions.map(({ session }) => session));
  await timeline.refresh();
  const minute = Math.floor(Date.now() / 60_000);
  const from = JSON.stringify([location.hash, timeline.status, timeline.error, sessions, minute]);
  if (from !== drawnFrom) drawPage();
  drawnFrom = from;
}

/** @param {string | null} session */
function follow(session) {
  const earlier = timeline;
  if (session === null) timeline = firstTimeline;
  else if (session !== timeline.session) timeline = new Timeline(session);
  if (timeline !== earlier) earlierSessions = undefined;
}

/** A search or a history acts in any session. The page then follows that one, so that Redo does too. @param {Event} event */
function onOperated(event) {
  const session = /** @type {CustomEvent<string>} */ (event).detail;
  if (session !== timeline.session && (place.has('search') || place.has('file'))) {
    place.set('session', session);
    history.replaceState(null, '', `#${place}`);
    follow(session);
    redoButton.disabled = true;
  }
  return refresh();
}

function goToAddress() {
  scrolled.set(String(place), scrollY);
  place = new URLSearchParams(location.hash.slice(1));
  follow(place.get('session'));
  words.value = place.get('search') ?? '';
  drawnFrom = '';
  closePreview();
  dismiss();
  draw(byId('main'));
  drawPage();
  goTo(scrolled.get(String(place)) ?? 0);
  return refresh();
}

redoButton.onclick = () => timeline.session && preview(timeline.session, 'redo', {});
byId('search').onsubmit = (event) => {
  event.preventDefault();
  const { session } = timeline;
  location.hash = address({ ...(session && { session }), ...(words.value.trim() && { search: words.value }) });
};
addEventListener('keydown', onKey);
addEventListener('hashchange', goToAddress);
addEventListener('scroll', drawNews, { passive: true });
addEventListener('redraw', drawPage);
addEventListener('operated', onOperated);
history.scrollRestoration = 'manual';

await goToAddress();
for (let polls = 1; ; polls++) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  if (!document.hidden) await refresh(polls % POLLS_PER_SESSION_LIST === 0 || sessions.length === 0);
}
