// The real agents that have only turnback's hooks, without a screen.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUpCodex, setUpCopilot, setUpGemini, setUpQwen } from './agents.js';
import { Model } from './model.js';
import { installed, Sandbox, TURNBACK } from './sandbox.js';

/** `ask(prompt, resumes)` runs the agent for one turn, so each turn is also a restart. */
async function exercise(sandbox, model, { ask, write, shell }) {
  const files = () => sandbox.read('one.txt', 'two.txt', 'kept.txt', 'mine.txt');
  await ask(model.script('first', write('one.txt', 'one')), false);
  await ask(model.script('second', write('two.txt', 'two'), shell('rm kept.txt; echo more >>one.txt')), true);
  sandbox.sh('echo mine >mine.txt');
  const worked = ['one\nmore', 'two', null, 'mine'];
  assert.deepEqual(files(), worked);
  assert.deepEqual(sandbox.turnback('log').turns.map((turn) => turn.text), ['#first#', '#second#']);
  assert.deepEqual(sandbox.turnback('status').warnings, []);

  sandbox.turnback('undo');
  assert.deepEqual(files(), ['one', null, 'original', 'mine']);
  sandbox.turnback('undo');
  assert.deepEqual(files(), [null, null, 'original', 'mine']);
  sandbox.turnback('redo');
  sandbox.turnback('redo');
  assert.deepEqual(files(), worked);

  sandbox.turnback('undo');
  assert.doesNotMatch(model.requests.at(-1), /has undone/);
  await ask(model.script('third'), true);
  assert.match(model.requests.at(-1), /has undone earlier changes.{0,200}kept\.txt.{0,20}one\.txt.{0,20}two\.txt/);
}

test('Gemini CLI', async (t) => {
  const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
  setUpGemini(sandbox, model);
  const words = ['-m', 'gemini-2.5-flash', '--approval-mode', 'yolo'];
  await exercise(sandbox, model, {
    ask: (prompt, resumes) => sandbox.finish(installed('gemini'), [...words, ...(resumes ? ['--resume', 'latest'] : []), '-p', prompt]),
    write: (file_path, text) => ['write_file', { file_path, content: `${text}\n` }],
    shell: (command) => ['run_shell_command', { command }],
  });
});

test("Qwen Code, with Claude Code's hooks copied into its settings too", async (t) => {
  const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
  const copied = [{ hooks: [{ type: 'command', command: `${TURNBACK} hook claude` }] }];
  const program = setUpQwen(sandbox, model, { hooks: { UserPromptSubmit: copied, PreToolUse: copied, PostToolUse: copied, Stop: copied } });
  await exercise(sandbox, model, {
    ask: (prompt, resumes) => sandbox.finish(program, ['--yolo', ...(resumes ? ['--continue'] : []), '-p', prompt]),
    write: (name, text) => ['write_file', { file_path: `${sandbox.root}/${name}`, content: `${text}\n` }],
    shell: (command) => ['run_shell_command', { command }],
  });
  assert.deepEqual(sandbox.turnback('log').turns[0].calls.map(({ tool }) => tool), ['write_file']);
});

test('Copilot CLI', async (t) => {
  const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
  const program = setUpCopilot(sandbox, model);
  await exercise(sandbox, model, {
    ask: (prompt, resumes) => sandbox.finish(program, ['--allow-all-tools', ...(resumes ? ['--continue'] : []), '-p', prompt]),
    write: (path, text) => ['create', { path: `${sandbox.root}/${path}`, file_text: `${text}\n` }],
    shell: (command) => ['bash', { command, description: 'run it' }],
  });
});

test('Codex', async (t) => {
  const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
  await setUpCodex(sandbox, model);
  const shell = (cmd) => ['exec_command', { cmd }];
  await exercise(sandbox, model, {
    ask: (prompt, resumes) => sandbox.finish(installed('codex'), ['exec', '-s', 'workspace-write', ...(resumes ? ['resume', '--last'] : []), prompt]),
    write: (path, text) => shell(`apply_patch <<'P'\n*** Begin Patch\n*** Add File: ${path}\n+${text}\n*** End Patch\nP`),
    shell,
  });

  // Codex's own hashes were trusted above, with no warning. They no longer fit a changed hook.
  sandbox.sh(`sed -i 's/"timeout": 30/"timeout": 31/' ~/.codex/hooks.json`);
  assert.match(sandbox.turnback('status').warnings.join(), /changed since you trusted them/);
});
