// turnback's part of the harness's page: puts each component in its slot.
//
// The harness loads one plain script, so `install` joins this folder's modules into one. They share a
// scope there: keep their top-level names apart, and each import on one line.
//
// A throw while it starts would replace the whole page with an error, so every part is guarded.

import { AnswerRow, COMMAND_NAMES, StartScreenAnswer } from './answers.js';
import { MessageAction, RedoBar, Status } from './buttons.js';
import { Dialogs } from './dialogs.js';
import { Follower } from './follower.js';
import { connect, ctx, h, React } from './harness.js';
import { STYLE } from './style.js';
import { WORDS } from './words.js';

const SERVICES = ['slots', 'locale', 'connection', 'remote', 'remote.commands'];

/** @param {() => any} task */
function guard(task) {
  try {
    return task();
  } catch (error) {
    console.warn('turnback has no buttons in this version of the page; /undo still works.', error);
  }
}

/** A component that draws these parts, or nothing if one throws. @param {any[]} parts */
function guarded(...parts) {
  return class extends React.Component {
    state = { hasFailed: false };
    static getDerivedStateFromError = () => ({ hasFailed: true });
    render() {
      const { props } = /** @type {any} */ (this);
      return this.state.hasFailed ? null : parts.map((Part, key) => h(Part, { ...props, key }));
    }
  };
}

/** Draws the stock message with its action. @param {string} name @param {string} key */
function wrapMessages(name, key) {
  const stock = ctx.slots.entries(name).find((/** @type {any} */ entry) => entry.options.key === key);
  // Slots of its own cannot be handed on.
  if (!stock || stock.children) return () => {};
  const SafeAction = guarded(MessageAction);
  const Message = (/** @type {any} */ props) => h('div', { className: 'turnback-message' }, h(stock.component, props), h(SafeAction, props));
  const priority = (stock.options.priority ?? 0) - 1;
  return ctx.slots.register({ name, key, priority, locale: stock.locale, inject: stock.inject }, Message);
}

/** @param {string} slot @param {(name: string) => () => void} register */
function fill(slot, register) {
  ctx.slots.inject(slot, () => guard(() => register(slot)) ?? (() => {}));
}

/** @param {any} context @param {(name: string) => any} load */
function start(context, load) {
  connect(context, load);
  ctx.effect(() => ctx.locale.register('turnback', WORDS));
  ctx.effect(() => {
    const style = Object.assign(document.createElement('style'), { textContent: STYLE });
    document.head.append(style);
    return () => style.remove();
  });
  const listed = { id: 'turnback', order: 15 };
  // The follower tells the plugin that questions can be shown, so it must fail with the dialogs.
  fill('conversation.input.dock', (name) => ctx.slots.register({ name, ...listed }, guarded(Dialogs, Follower, RedoBar, StartScreenAnswer)));
  fill('conversation.session.header.actions', (name) => ctx.slots.register({ name, ...listed }, guarded(Status)));
  for (const key of COMMAND_NAMES) fill('conversation.chat.commandview', (name) => ctx.slots.register({ name, key }, AnswerRow));
  for (const key of ['user', 'steering']) fill('conversation.chat.node', (name) => wrapMessages(name, key));
}

/** @type {any} */ (window).__ModuleLoader__.load({
  id: 'turnback-page',
  factory: (/** @type {(name: string) => any} */ load) => ({
    inject: [],
    apply(/** @type {any} */ outer) {
      guard(() => outer.inject(SERVICES, (/** @type {any} */ context) => void guard(() => start(context, load))));
    },
  }),
});
