// What the harness lends to a script in its page. Nothing here is set until `connect` has run.

/** The plugin's context, with the services that it has asked for. @type {any} */
export let ctx;
/** @type {any} */
export let React;
/** @type {any} */
export let ReactDOM;
/** The harness's own buttons and dialog. @type {any} */
export let primitives;

/** @param {any} context @param {(name: string) => any} load */
export function connect(context, load) {
  ctx = context;
  React = load('react');
  ReactDOM = load('react-dom');
  primitives = load('@deepseek-ai/dsh-client-ui-primitives');
}

/** @param {any[]} given */
export const h = (...given) => React.createElement(...given);

/** Selects from the rows of the chat, which later versions keep apart from the session. @param {any} props @param {(chat: any) => any} select */
export function useRows({ useChat, useSession }, select) {
  return useChat ? useChat(select) : useSession((/** @type {any} */ session) => select(session.chat));
}

/** @param {any} props @returns {boolean} */
export const useIsRunning = ({ useSession }) => useSession((/** @type {any} */ session) => session.running);
