// What the real Claude Code starts around a call, and what it does when turnback is gone.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUpClaude } from './agents.js';
import { Model } from './model.js';
import { Sandbox, TURNBACK } from './sandbox.js';
import { Terminal } from './terminal.js';

test('Claude Code starts no more than it must', async (t) => {
  const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
  const claude = setUpClaude(sandbox, model);
  // Both the hooks and the mod get a stand-in for turnback, which notes what each run is about.
  const spy = `${sandbox.home}/turnback`;
  const note = `printf %s "$input" | grep -oE '"(hook_event_name|method)":"[^"]*' | cut -d'"' -f4 >>~/runs`;
  sandbox.writeInHome('turnback', `#!/bin/sh\ninput=$(cat)\n${note}\nprintf '%s\\n' "$input" | '${TURNBACK}' "$@"\n`);
  sandbox.sh(`chmod +x ${spy}; sed -i 's|${TURNBACK}|${spy}|' ~/.claude/settings.json ~/.claude/skills/turnback/hooks/register.mjs`);
  const terminal = new Terminal(sandbox, claude, ['--permission-mode', 'default']);
  await terminal.shows(/for shortcuts/);
  const write = (name) => ['Write', { file_path: `${sandbox.root}/${name}`, content: 'new' }];

  await t.test('a read waits for no hook, and the mod runs nothing around a call', async () => {
    const read = ['Read', { file_path: `${sandbox.root}/kept.txt` }];
    await terminal.type(model.script('first', read, write('one'), read));
    await terminal.rests();
    await terminal.press('Enter');
    await terminal.shows(/Done\./);
    assert.doesNotMatch(await terminal.rests(), /hook/i);
    const runs = sandbox.sh('cat ~/runs').split('\n').filter((run) => run !== 'PostToolBatch');
    assert.deepEqual(runs.slice(runs.indexOf('UserPromptSubmit') + 1, runs.indexOf('Stop')), ['PreToolUse', 'PostToolUse']);
  });

  await t.test('without turnback the tool runs, and the person is told', async () => {
    sandbox.sh(`rm ${spy}`);
    await terminal.say(model.script('second', write('two')));
    await terminal.until('the tool has run', () => sandbox.read('two')[0]);
    await terminal.shows(/turnback could not run/);
  });
});
