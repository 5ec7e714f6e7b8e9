// The real Claude Code, in a turn that enters a worktree.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUpClaude } from './agents.js';
import { Model } from './model.js';
import { Sandbox, until } from './sandbox.js';
import { Terminal } from './terminal.js';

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

test('a worktree stays while Claude Code is in it, and can go once it has ended', async (t) => {
  const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
  sandbox.sh('echo more >more.txt; git add -A; git -c user.name=a -c user.email=a@example.com commit -qm start');
  const terminal = new Terminal(sandbox, setUpClaude(sandbox, model), ['--allowedTools', 'Bash,EnterWorktree']);
  await terminal.shows(/for shortcuts/);
  await terminal.rests();
  await terminal.say(model.script('work', ['EnterWorktree', { name: 'feat' }], ['Bash', { command: 'rm kept.txt' }]));
  await terminal.until('the turn ends', () => model.finished.has('work'));
  const command = async (line, answer) => {
    await terminal.rests();
    await terminal.clearLine();
    await terminal.say(line);
    await terminal.shows(answer);
  };
  const files = () => sandbox.read('.claude/worktrees/feat/kept.txt', '.claude/worktrees/feat/more.txt');

  await command('/turns', /#work# +\(1 file,/);
  await terminal.press('Escape');
  await command('/undo git-undo', /Undid turn/);
  assert.match(terminal.screen, /still\s+in\s+it/);
  assert.doesNotMatch(terminal.screen, /Other changes stay/);
  assert.deepEqual(files(), ['original', 'more']);
  await command('/redo', /Redid turn/);
  assert.deepEqual(files(), [null, 'more']);

  await terminal.close();
  await until('the worktree is free', () => sandbox.turnback('undo', '--git', 'undo', '--dry-run').git?.length);
  sandbox.turnback('undo', '--git', 'undo');
  assert.deepEqual(files(), [null, null]);
  assert.equal(sandbox.sh('git branch --list "worktree-*"'), '');
});

test('the worktree of an isolated subagent goes with its turn', async (t) => {
  const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
  const git = 'git -c user.name=a -c user.email=a@example.com';
  sandbox.sh(`echo .claude/ >.gitignore; git add -A; ${git} commit -qm start`);
  const launch = (name, command) => {
    const prompt = model.script(name, ['Bash', { command }]);
    return ['Agent', { description: name, prompt, subagent_type: 'general-purpose', isolation: 'worktree', run_in_background: false }];
  };
  // Claude Code itself removes a worktree in which nothing was changed.
  const prompt = model.script('work', launch('idle', 'true'), launch('busy', `rm kept.txt && ${git} commit -qam gone`));
  await sandbox.finish(setUpClaude(sandbox, model), ['--allowedTools', 'Bash,Agent', '-p', prompt]);
  const left = () => sandbox.sh('git branch --list "worktree-*"; git worktree list | grep agent- || true');
  assert.match(left(), /agent-/);
  sandbox.turnback('undo', '--git', 'undo');
  assert.equal(left(), '');
});
