// How turnback's parts look. The colours and widths are the harness's own variables.

export const STYLE = `
  .turnback-action { display: inline-flex; align-items: center; gap: 4px; height: 28px; padding: 0 8px; border: none; border-radius: 14px;
    background: none; color: var(--dsw-alias-label-tertiary); font: inherit; font-size: 13px; white-space: nowrap; }
  button.turnback-action { cursor: pointer; }
  button.turnback-action:hover { background: var(--dsw-alias-interactive-bg-hover); color: var(--dsw-alias-label-secondary); }
  .turnback-action[aria-disabled=true] { opacity: .4; cursor: default; }
  .turnback-action[data-kind=redo] { color: var(--dsw-alias-label-primary); }
  .turnback-action[data-kind=redo] svg { scale: -1 1; }
  .turnback-message > .turnback-action { display: flex; width: fit-content; margin-left: auto; }

  .turnback-bar { box-sizing: border-box; display: flex; align-items: center; justify-content: space-between; gap: 10px; min-height: 36px;
    width: calc(100% - 2 * var(--dsh-composer-side-clearance) - 4 * var(--dsh-composer-dock-inset)); margin: 0 auto; padding: 3px 5px 3px 12px;
    max-width: calc(var(--dsh-composer-card-max-width) - 4 * var(--dsh-composer-dock-inset)); border: 1px solid var(--dsw-alias-border-l1);
    border-radius: 12px; background: var(--dsw-specific-tip); color: var(--dsw-alias-label-secondary); font-size: 13px; }

  .turnback-answer { display: flex; gap: 10px; padding: 4px 0; color: var(--dsw-alias-label-secondary); font-size: 13px; line-height: 20px; }
  .turnback-answer b { flex: none; font-weight: 500; }
  .turnback-answer pre { min-width: 0; margin: 0; font: inherit; white-space: pre-wrap; overflow-wrap: anywhere; }
  .turnback-answer[data-kind=error] b { color: var(--dsw-alias-state-error-primary); }
  .turnback-bar .turnback-answer { flex: 1; max-height: 30vh; overflow: auto; }

  .turnback-dialog[role=dialog] { width: min(680px, 100%); }
  .turnback-dialog h2 { min-width: 0; overflow-wrap: anywhere; }
  .turnback-question { display: flex; flex-direction: column; gap: 12px; max-height: calc(100vh - 180px); outline: none; }
  .turnback-details { flex: 0 1 auto; min-height: 20px; margin: 0; padding: 10px 12px; overflow: auto; border-radius: 12px;
    background: var(--dsw-alias-interactive-bg-hover); color: var(--dsw-alias-label-primary); font: 13px/20px ui-monospace, monospace;
    white-space: pre-wrap; overflow-wrap: anywhere; }
  .turnback-details [data-sign="-"] { color: var(--dsw-alias-state-error-primary); }
  .turnback-details [data-sign="+"] { color: var(--dsw-alias-state-success-primary); }
  .turnback-options { display: flex; flex: none; flex-direction: column; gap: 4px; max-height: 50vh; overflow: auto; }
  .turnback-options button { display: flex; justify-content: space-between; gap: 12px; padding: 7px 12px; border-radius: 10px;
    border: 1px solid var(--dsw-alias-border-l2); background: none; color: var(--dsw-alias-label-primary); font: inherit; font-size: 14px;
    text-align: start; overflow-wrap: anywhere; outline-offset: -2px; cursor: pointer; }
  .turnback-options button:is(:hover, :focus) { background: var(--dsw-alias-interactive-bg-hover); }
  .turnback-options kbd { color: var(--dsw-alias-label-tertiary); }`;
