// The undo buttons in the harness's page. The harness loads this as one plain script.
//
// A throw while it starts would replace the whole page with an error, so every part is guarded.

/**
 * @typedef {{seq: number, id: string | null, state: string, isHidden: boolean}} Turn
 * @typedef {{path: string, reason: string, kind: string}} Note
 * @typedef {{conflicts: Note[], unprotected: Note[], choices: string[]}} Answer
 * @typedef {{line: string, error?: string} & Partial<Answer>} Question
 * @typedef {{turns?: Turn[], isBusy?: boolean, question?: Question}} State
 */

/** @type {any} */ (window).__ModuleLoader__.load({
  id: 'turnback-page',
  factory: (/** @type {(name: string) => any} */ load) => ({
    inject: [],
    apply(/** @type {any} */ ctx) {
      const guard = (/** @type {() => any} */ task) => {
        try {
          return task();
        } catch (error) {
          console.warn('turnback has no buttons in this version of the page; /undo still works.', error);
        }
      };
      const services = ['slots', 'locale', 'connection', 'remote', 'remote.commands'];
      guard(() => ctx.inject(services, (/** @type {any} */ inner) => void guard(() => startTurnback(inner, load, guard))));
    },
  }),
});

/** @param {any} ctx @param {(name: string) => any} load @param {(task: () => any) => any} guard */
function startTurnback(ctx, load, guard) {
  const { Component, Fragment, createElement: h, useEffect, useLayoutEffect, useRef, useState, useSyncExternalStore } = load('react');
  const { createPortal } = load('react-dom');
  const { Button, Modal } = load('@deepseek-ai/dsh-client-ui-primitives');

  const en = {
    undo: 'Undo from here',
    redo: 'Redo',
    undone: 'Undone',
    undoneOne: '1 turn is undone. You can redo it until your next message.',
    undoneMany: '{count} turns are undone. You can redo them until your next message.',
    conflicts: 'Nothing has been changed yet',
    conflictsWhy: 'These are in the way. Choose what becomes of them.',
    unprotected: 'Some changes could not be taken back',
    error: 'Nothing was changed',
    keep: 'Keep these files',
    markers: 'Mark the conflicts',
    overwrite: 'Overwrite them',
    'git-keep': 'Leave git as it is',
    'git-undo': 'Take git back too',
    cancel: 'Cancel',
    close: 'Close',
    more: 'and {count} more',
  };
  const zh = {
    undo: '从这里撤销',
    redo: '重做',
    undone: '已撤销',
    undoneOne: '已撤销 1 轮对话，发送下一条消息前可以重做。',
    undoneMany: '已撤销 {count} 轮对话，发送下一条消息前可以重做。',
    conflicts: '尚未做任何更改',
    conflictsWhy: '以下内容存在冲突，请选择处理方式。',
    unprotected: '部分更改无法撤销',
    error: '未做任何更改',
    keep: '保留这些文件',
    markers: '写入冲突标记',
    overwrite: '覆盖这些文件',
    'git-keep': '保持 git 不变',
    'git-undo': '同时撤销 git 操作',
    cancel: '取消',
    close: '关闭',
    more: '另有 {count} 项',
    changedSince: '此后又被修改，无法合并',
    doubt: '可能不是智能体所做的更改',
    obstructed: '该位置已被其他内容占用',
    ignored: '被忽略规则排除，未记录',
    tooLarge: '文件过大，未记录',
    outside: '位于工作区之外',
    onlyCopy: '可能是未记录内容的唯一副本',
    notPermitted: '没有修改权限',
  };
  const STYLE = `
    .turnback-action { display: inline-flex; align-items: center; gap: 4px; height: 28px; padding: 0 8px; border: none; border-radius: 14px;
      background: none; color: var(--dsw-alias-label-tertiary); font: inherit; font-size: 13px; white-space: nowrap; }
    button.turnback-action:enabled { cursor: pointer; }
    button.turnback-action:enabled:hover { background: var(--dsw-alias-interactive-bg-hover); color: var(--dsw-alias-label-secondary); }
    button.turnback-action:disabled { opacity: .4; }
    .turnback-action[data-kind=redo] { color: var(--dsw-alias-label-primary); }
    .turnback-action[data-kind=redo] svg { scale: -1 1; }
    .turnback-message > .turnback-action { display: flex; width: fit-content; margin-left: auto; }
    .turnback-bar { box-sizing: border-box; display: flex; align-items: center; justify-content: space-between; gap: 10px; min-height: 36px;
      width: calc(100% - 2 * var(--dsh-composer-side-clearance) - 4 * var(--dsh-composer-dock-inset)); margin: 0 auto; padding: 3px 5px 3px 12px;
      max-width: calc(var(--dsh-composer-card-max-width) - 4 * var(--dsh-composer-dock-inset)); border: 1px solid var(--dsw-alias-border-l1);
      border-radius: 12px; background: var(--dsw-specific-tip); color: var(--dsw-alias-label-secondary); font-size: 13px; }
    .turnback-notes { max-height: 40vh; margin: 0; padding: 0; overflow: auto; list-style: none; font-size: 13px; line-height: 20px;
      color: var(--dsw-alias-label-secondary); overflow-wrap: anywhere; }
    .turnback-notes li + li { margin-top: 8px; }
    .turnback-notes bdi { display: block; color: var(--dsw-alias-label-primary); font-weight: 500; }
    .turnback-choices { display: flex; flex-wrap: wrap; justify-content: flex-end; gap: 8px; white-space: nowrap; }`;
  const MAX_NOTES = 50;

  ctx.effect(() => ctx.locale.register('turnback', { en, zh }));
  const t = ctx.locale.bind('turnback');

  /** @type {Map<string, State>} */
  const states = new Map();
  /** @type {Set<() => void>} */
  const listeners = new Set();

  /** @param {string} sessionId @param {State} change */
  function update(sessionId, change) {
    states.set(sessionId, { ...states.get(sessionId), ...change });
    for (const listener of listeners) listener();
  }

  /** @param {() => void} listener */
  function subscribe(listener) {
    listeners.add(listener);
    const unsubscribe = ctx.locale.subscribe(listener);
    return () => (listeners.delete(listener), unsubscribe());
  }

  /** @param {string} sessionId @returns {State} */
  function useTurnback(sessionId) {
    useSyncExternalStore(subscribe, () => ctx.locale.getSnapshot());
    return useSyncExternalStore(subscribe, () => states.get(sessionId)) ?? {};
  }

  /** Answers can overtake each other, so only the newest request counts. @type {Map<string, Promise<any>>} */
  const newestRequests = new Map();

  /** @param {string} sessionId @returns {Promise<Answer | undefined>} The answer to the last command. */
  async function refresh(sessionId) {
    const request = ctx.connection.rpc.call('/turnback', 'turns', { sessionId }).catch(() => undefined);
    newestRequests.set(sessionId, request);
    const reply = await request;
    if (!reply?.ok) return;
    if (newestRequests.get(sessionId) === request) update(sessionId, { turns: reply.value.turns });
    return reply.value.answer ?? undefined;
  }

  /** @param {string} sessionId @param {string} line */
  async function run(sessionId, line) {
    update(sessionId, { isBusy: true, question: undefined });
    /** @type {Question | undefined} */
    let question;
    try {
      const reply = await ctx.remote.commands.execute(sessionId, line, []);
      const result = reply.value?.result;
      const answer = await refresh(sessionId);
      if (result?.kind === 'success') question = answer?.unprotected.length ? { line, unprotected: answer.unprotected } : undefined;
      else if (answer?.conflicts.length) question = { line, conflicts: answer.conflicts, choices: answer.choices };
      else question = { line, error: result?.text ?? reply.error?.message ?? line };
    } catch (error) {
      question = { line, error: String(error) };
    }
    update(sessionId, { isBusy: false, question });
  }

  /** Shows nothing if its child throws. */
  class Guarded extends Component {
    state = { hasFailed: false };
    static getDerivedStateFromError = () => ({ hasFailed: true });
    render() {
      return this.state.hasFailed ? null : /** @type {any} */ (this).props.children;
    }
  }
  const guarded = (/** @type {any} */ Part) => (/** @type {any} */ props) => h(Guarded, null, h(Part, props));

  /** @param {{kind: 'undo' | 'redo', sessionId: string, line: string}} props */
  function Action({ kind, sessionId, line }) {
    const { isBusy } = useTurnback(sessionId);
    const stroke = { fill: 'none', stroke: 'currentColor', strokeWidth: 1.3, strokeLinecap: 'round', strokeLinejoin: 'round' };
    const arrow = h('path', { d: 'M5.5 2.5 2.5 5.5l3 3M2.5 5.5h7a4 4 0 0 1 0 8H6', ...stroke });
    const icon = h('svg', { width: 16, height: 16, viewBox: '0 0 16 16', 'aria-hidden': true }, arrow);
    const onClick = () => void run(sessionId, line);
    return h('button', { type: 'button', className: 'turnback-action', 'data-kind': kind, disabled: isBusy, onClick }, icon, t(kind));
  }

  /** @param {any} props */
  function MessageAction({ sessionId, useSession, node }) {
    const { turns } = useTurnback(sessionId);
    const isRunning = useSession((/** @type {any} */ session) => session.running);
    const anchor = useRef(null);
    const [row, setRow] = useState(null);
    // The stock row of actions takes no more, so this joins it from outside, or else stands below it.
    useLayoutEffect(() => setRow(anchor.current?.parentElement.querySelector('[data-time-hover-root] > :last-child:has(> button)')), [node]);

    const turn = turns?.find(({ id }) => id === node.id);
    // Imported turns enter turnback's log only when their session is first used.
    const isImported = turns?.length === 0 && node.id.startsWith('import-');
    let action = null;
    if (turn && turn === turns?.find(({ state }) => state === 'undone') && !isRunning) {
      action = h(Action, { kind: 'redo', sessionId, line: '/redo' });
    } else if (turn?.isHidden) {
      action = h('span', { className: 'turnback-action' }, t('undone'));
    } else if ((turn?.state === 'visible' || isImported) && !isRunning) {
      action = h(Action, { kind: 'undo', sessionId, line: `/undo message:${node.id}` });
    }
    return h(Fragment, null, h('span', { ref: anchor, hidden: true }), row ? createPortal(action, row) : action);
  }

  /** @param {any} props */
  function RedoBar({ sessionId, useSession }) {
    const count = useTurnback(sessionId).turns?.filter(({ state }) => state === 'undone').length;
    const isRunning = useSession((/** @type {any} */ session) => session.running);
    if (!count || isRunning) return null;
    const words = h('span', { role: 'status' }, t(count === 1 ? 'undoneOne' : 'undoneMany', { count }));
    return h('div', { className: 'turnback-bar' }, words, h(Action, { kind: 'redo', sessionId, line: '/redo' }));
  }

  /** @param {any} props */
  function Dialog({ sessionId }) {
    const { question } = useTurnback(sessionId);
    if (!question) return null;
    const { line, error, conflicts, unprotected, choices = [] } = question;
    const onClose = () => update(sessionId, { question: undefined });
    const notes = conflicts ?? unprotected ?? [];
    const isChinese = t('undo') === zh.undo;
    const items = notes.slice(0, MAX_NOTES).map(({ path, kind, reason }) => {
      return h('li', { key: path }, h('bdi', null, path), isChinese && kind in zh ? t(kind) : reason);
    });
    const more = notes.length > MAX_NOTES && h('li', null, t('more', { count: notes.length - MAX_NOTES }));
    const buttons = choices.map((word) => h(Button, { key: word, variant: 'outline', onClick: () => run(sessionId, `${line} ${word}`) }, t(word)));
    const dismiss = h(Button, { variant: 'outline', onClick: onClose }, t(buttons.length > 0 ? 'cancel' : 'close'));
    const words = {
      title: t(conflicts ? 'conflicts' : unprotected ? 'unprotected' : 'error'),
      description: buttons.length > 0 ? t('conflictsWhy') : error,
      closeLabel: t('close'),
    };
    const footer = h('div', { className: 'turnback-choices' }, dismiss, buttons);
    return h(Modal, { open: true, onClose, footer, ...words }, items.length > 0 && h('ul', { className: 'turnback-notes' }, items, more));
  }

  /** The style that dims the rows of hidden turns. @param {any} chat @param {Turn[]} turns */
  function dimming(chat, turns) {
    const hidden = new Set(turns.filter((turn) => turn.isHidden).map((turn) => turn.id));
    const selectors = [];
    let isHiding = false;
    for (const key of hidden.size > 0 ? chat.order : []) {
      const { kind, id } = chat.nodes.get(key);
      const isPrompt = kind === 'user' || kind === 'steering';
      if (isPrompt) isHiding = hidden.has(id);
      const row = `[data-chat-flow-key="${CSS.escape(key)}"]`;
      // A message keeps its actions bright, and a command is no part of a turn.
      if (isHiding && kind !== 'command') selectors.push(isPrompt ? `${row} [data-time-hover-root] > :first-child` : row);
    }
    return selectors.length > 0 ? `${selectors.join()} { opacity: .4; }` : '';
  }

  /** Keeps the turns fresh, and dims those that are undone. @param {any} props */
  function Follower({ sessionId, useSession, useChat }) {
    const { turns = [] } = useTurnback(sessionId);
    const useRows = useChat ?? ((/** @type {any} */ select) => useSession((/** @type {any} */ session) => select(session.chat)));
    const isRunning = useSession((/** @type {any} */ session) => session.running);
    // This changes when a prompt arrives, and when a command ends.
    const progress = useRows((/** @type {any} */ chat) => {
      return chat.nodes.values().filter((/** @type {any} */ node) => node.kind === 'user' || node.data?.outcome).length;
    });
    useEffect(() => {
      const again = () => void refresh(sessionId);
      again();
      // An undo from a terminal sends the page nothing.
      window.addEventListener('focus', again);
      return () => window.removeEventListener('focus', again);
    }, [sessionId, isRunning, progress]);
    return h('style', null, useRows((/** @type {any} */ chat) => dimming(chat, turns)));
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

  /** @param {string} name @param {(name: string) => () => void} register */
  const fill = (name, register) => ctx.slots.inject(name, () => guard(() => register(name)) ?? (() => {}));
  /** @param {string} id @param {any} Part */
  const listed = (id, Part) => (/** @type {string} */ name) => ctx.slots.register({ name, id: `turnback-${id}`, order: 15 }, guarded(Part));

  ctx.effect(() => {
    const style = Object.assign(document.createElement('style'), { textContent: STYLE });
    document.head.append(style);
    return () => style.remove();
  });
  fill('conversation.session.header.actions', listed('follower', Follower));
  fill('conversation.session.header.actions', listed('dialog', Dialog));
  fill('conversation.input.dock', listed('redo', RedoBar));
  for (const key of ['user', 'steering']) fill('conversation.chat.node', (name) => wrapMessages(name, key));
}
