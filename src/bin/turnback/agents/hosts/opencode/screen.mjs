// turnback's part of opencode's screen: the dialogs, the status and the prompt. The server's plugin does the work.

import { mayHoldCommand, toneOf, wrapped } from '../plugin/front.mjs';
import { Channel, EVENT } from './channel.mjs';

/** The rows of a dialog that hold neither details nor options. */
const FRAME_ROWS = 9;
const MAX_OPTION_ROWS = 8;
const DIALOG_COLUMNS = 116;
const MARGIN_COLUMNS = 12;

/**
 * @typedef {import('../plugin/dialog.mjs').Question} Question
 * @typedef {{jsx: (type: string, props: object) => unknown, createSignal: (value: any) => [() => any, (value: any) => void]}} Solid
 */

/**
 * Draws a question's title and details above the list of its options. Details that are too long scroll.
 * @param {any} api @param {Solid} solid @param {Question} question
 * @param {(placeholder: string) => unknown} list @param {(box: any) => void} ref Gets the box that scrolls.
 */
function withDetails(api, { jsx }, { title, details, options }, list, ref) {
  const theme = api.theme.current;
  const colors = { added: theme.diffAdded, removed: theme.diffRemoved, plain: theme.text };
  const lines = details.split('\n');
  const wanted = wrapped(lines, Math.min(api.renderer.width, DIALOG_COLUMNS) - MARGIN_COLUMNS).length;
  const others = FRAME_ROWS + Math.min(options.length, MAX_OPTION_ROWS);
  const height = Math.max(1, Math.min(wanted, api.renderer.height - others));
  // A dialog begins a quarter of the way down the screen, so a tall one has to move up.
  const marginTop = Math.min(0, Math.floor(api.renderer.height * 0.75) - others - height);
  const sides = { paddingLeft: 4, paddingRight: 4 };
  const texts = lines.map((line) => jsx('text', { fg: colors[toneOf(line)], children: line || ' ' }));
  const children = [
    jsx('box', { ...sides, paddingBottom: 1, children: jsx('text', { fg: theme.accent, children: title }) }),
    jsx('scrollbox', { ...sides, ref, height, marginBottom: 1, children: texts }),
    list(height < wanted ? 'Page Down shows more of the text above' : ''),
  ];
  return jsx('box', { marginTop, backgroundColor: theme.backgroundPanel, children });
}

/** Resolves to the index of the chosen option, or to nothing. @param {any} api @param {Solid} solid @param {Question} question */
function choose(api, solid, question) {
  const { promise, resolve } = Promise.withResolvers();
  /** @param {number} index */
  const pick = (index) => (resolve(index), api.ui.dialog.clear());
  // In a list of turns or files, letters are for the search.
  const hasKeys = question.options.every(({ key }) => key);
  const options = question.options.map(({ label, key }, value) => {
    // opencode cuts a long title, so what a turn has changed gets a column of its own.
    const [, title = label, footer] = label.match(/^(.*) {2}(\(.*\))$/) ?? [];
    return { title: hasKeys ? `${key}  ${title}` : title, footer, value, onSelect: () => pick(value) };
  });
  /** @type {any} */
  let details;
  const stopListening = api.keymap.intercept('key', (/** @type {any} */ { event, consume }) => {
    const index = hasKeys && !event.ctrl && !event.meta ? question.options.findIndex(({ key }) => key === event.name) : -1;
    const pages = details && ['pageup', 'pagedown'].includes(event.name);
    if (index >= 0 || pages) consume();
    if (index >= 0) pick(index);
    if (pages) details.scrollBy(event.name === 'pageup' ? -1 : 1, 'viewport');
  });
  /** @param {string} title @param {string} [hint] */
  const list = (title, hint) => api.ui.DialogSelect({ title, options, placeholder: hint || (hasKeys ? 'Press a letter' : 'Search') });
  const render = () => {
    if (!question.details) return list(question.title);
    return withDetails(api, solid, question, (hint) => list('Choose', hint), (box) => (details = box));
  };
  api.ui.dialog.replace(render, () => resolve(undefined));
  api.ui.dialog.setSize('xlarge');
  return promise.finally(stopListening);
}

/**
 * Takes over Enter when the prompt may hold a command. A bare one would only be completed. One behind an undone
 * prompt must be found here, since the server deletes what is undone as soon as it gets a prompt.
 * @param {any} api @param {Channel} server @param {() => [any, string | undefined]} place The prompt's field, and its session.
 */
function watchEnter(api, server, place) {
  /** @param {string} command @returns {boolean} Whether opencode has it at the moment. */
  const run = (command) => api.keymap.dispatchCommand(command).ok;
  let isAsking = false;
  return api.keymap.intercept('key', async (/** @type {any} */ { event, consume }) => {
    const [field, session] = place();
    if (event.name !== 'return' || event.shift || event.ctrl || event.meta || !field || !session) return;
    const text = field.plainText;
    const isBare = /^\/(undo|redo|turns)$/.test(text);
    if (!isBare && !(api.state.session.get(session)?.revert && mayHoldCommand(text))) return;
    consume();
    if (isAsking) return;
    isAsking = true;
    const typed = await server.ask('typed', { session, text });
    isAsking = false;
    if (!typed) return void (run('prompt.autocomplete.select') || run('prompt.submit'));
    run('prompt.autocomplete.hide');
    run('prompt.clear');
    // A bare /undo or /redo stays opencode's own, which also stops a turn and takes back a compaction.
    if (!(isBare && run(`session.${typed.line}`))) await server.ask('command', { session, ...typed });
  });
}

/** @param {Solid} solid opencode's own copy of its drawing library. */
export const screen = (solid) => async (/** @type {any} */ api) => {
  const [statuses, setStatuses] = solid.createSignal({});
  const shownSession = () => api.route.current.params?.sessionID;
  /** The text field of the prompt, unless a dialog or another view has the keys. */
  const promptField = () => (api.ui.dialog.open ? undefined : api.renderer.currentFocusedEditor);
  /** That field before a dialog, which gives the keys back only a moment after it closes. @type {any} */
  let lastField;

  const methods = {
    isShown: () => true,
    /** @param {{question: Question}} params */
    choose({ question }) {
      lastField = promptField() ?? lastField;
      return choose(api, solid, question);
    },
    status: (/** @type {any} */ { session, text }) => setStatuses({ ...statuses(), [session]: text }),
    /** @param {{text: string}} params */
    refill({ text }) {
      const field = promptField() ?? lastField;
      if (field && !field.plainText) field.insertText(text);
    },
  };
  const server = new Channel('screen', (body) => api.client.tui.publish({ body }), methods, ({ session }) => session === shownSession());
  api.event.on(EVENT, (/** @type {any} */ { properties }) => server.receive(properties));

  api.slots.register({
    slots: {
      /** @param {unknown} _context @param {{session_id: string}} props */
      session_prompt_right(_context, props) {
        let asked = '';
        function text() {
          const session = props.session_id;
          if (session !== asked) void server.ask('refresh', { session });
          asked = session;
          return statuses()[session] ?? '';
        }
        return solid.jsx('text', { fg: api.theme.current.textMuted, wrapMode: 'none', children: text });
      },
    },
  });

  api.lifecycle.onDispose(watchEnter(api, server, () => [promptField(), shownSession()]));
};
