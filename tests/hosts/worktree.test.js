// The real Claude Code, in a turn that enters a worktree.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUpClaude } from './agents.js';
import { Model } from './model.js';
import { Sandbox } from './sandbox.js';

test('one undo covers a worktree that Claude Code has entered', async (t) => {
  const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
  // Ignored, the worktree is a workspace of its own.
  sandbox.sh('echo .claude/ >.gitignore; git add -A; git -c user.name=a -c user.email=a@example.com commit -qm start');
  const shell = (command) => ['Bash', { command }];
  const prompt = model.script('work', shell('echo here >kept.txt'), ['EnterWorktree', { name: 'feat' }], shell('rm kept.txt'));
  await sandbox.finish(setUpClaude(sandbox, model), ['--allowedTools', 'Bash,EnterWorktree', '-p', prompt]);
  const files = () => sandbox.read('kept.txt', '.claude/worktrees/feat/kept.txt', '.claude/worktrees/feat/.gitignore');
  assert.deepEqual(files(), ['here', null, '.claude/']);

  sandbox.turnback('undo', '--git', 'keep');
  assert.deepEqual(files(), ['original', 'original', '.claude/']);
  sandbox.turnback('redo');
  assert.deepEqual(files(), ['here', null, '.claude/']);
});
