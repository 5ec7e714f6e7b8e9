// Recording a tool call.

import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { endOfOutput } from '../plugin/link.mjs';

const ONLY_LOOK = 'read read_image glob grep web_search web_fetch job_list job_output skill get_goal list_agents';
/** These change only the harness's own state. Some wait for the person, who may save a file meanwhile. */
const WRITE_NO_FILE = 'todo_write ask_user_question exit_plan_mode session_recovery';
/** These wait for subagents in the harness, whose own calls are recorded. */
const DELEGATE = 'subagent subagent_fork workflow ralph';
const READ_ONLY = new Set([ONLY_LOOK, WRITE_NO_FILE, DELEGATE].join(' ').split(' '));

/** @typedef {{name: string, arguments: any, parent?: unknown, signal?: AbortSignal, agent: import('./conversation.mjs').Agent}} Execution */

/** What the call says that it may change, and where it runs. @param {any} ctx @param {Execution} exec @param {string} root */
async function scope(ctx, { name, arguments: given, agent, signal }, root) {
  if (READ_ONLY.has(name) || (name === 'str_replace_editor' && given?.command === 'view')) return { readOnly: true };
  // In later versions the model can move to another folder. If that is lost, the tool says so itself.
  const moved = await Promise.resolve(ctx.get('workingDirectory')?.ensure(agent, signal)).catch(() => undefined);
  const folder = moved ?? agent.session.header.cwd ?? root;
  const path = { write: given?.file_path, edit: given?.file_path, str_replace_editor: given?.path }[name];
  if (typeof path === 'string' && path) return { kind: 'edit', paths: [resolve(folder, path)] };
  const kind = name === 'bash' || name === 'pwsh' ? 'shell' : 'other';
  return { kind, folder: typeof given?.workdir === 'string' ? resolve(folder, given.workdir) : folder };
}

/** @param {any} result */
function status(result) {
  const value = result?.value;
  if (!result || result.isError) return { failed: true };
  // Later versions promote a command to a job when its time is up.
  if (value?.kind === 'background' || value?.kind === 'promoted') return { statusUnknown: true, jobs: [{ id: String(value.jobId) }] };
  if (value?.kind !== 'foreground' || !('exitCode' in value)) return {};
  return { failed: value.exitCode !== 0, output: `${endOfOutput(value.stderr?.text)}\n${endOfOutput(value.stdout?.text)}` };
}

/**
 * Runs the tool, whatever becomes of turnback.
 * @param {any} ctx
 * @param {import('./conversation.mjs').Conversation} conversation
 * @param {number | undefined} turn Set for a subagent, whose call may outlive the turn.
 * @param {Execution} exec
 * @param {() => Promise<any>} run
 */
export async function record(ctx, conversation, turn, exec, run) {
  // The model chooses the harness's call ids, and two subagents can share one.
  const call = { id: randomUUID(), tool: exec.name, arguments: exec.arguments, ...(await scope(ctx, exec, conversation.folder)) };
  const owner = turn ?? conversation.turn;
  const begun = await conversation.link.beginCall({ ...call, turn });
  let result;
  try {
    return (result = await run());
  } finally {
    await conversation.observations.hashed;
    const end = status(result);
    for (const { id } of end.jobs ?? []) {
      const { header } = exec.agent.session;
      const caller = header.version === 0 ? exec.agent : header.id;
      const stop = async () => (ctx.jobs.kill(id, caller, 'its turn was undone'), ctx.jobs.wait(id, 3000, caller));
      conversation.background.add({ turn: owner, stop });
    }
    // Only a shell's own exit code can say that tests passed.
    const untold = typeof exec.arguments?.command === 'string' && !('failed' in end) && !call.paths;
    if (begun) await conversation.link.attempt('call.end', { id: call.id, ...(untold ? { statusUnknown: true } : {}), ...end });
  }
}
