// The real agents show the warning about a file that is not recorded, and still run the tool.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUpClaude, setUpCodex, setUpCopilot, setUpGemini, setUpOpencode, setUpPi, setUpQwen } from './agents.js';
import { Model } from './model.js';
import { Sandbox } from './sandbox.js';
import { Terminal } from './terminal.js';

const command = 'rm .env';
const AGENTS = [
  { name: 'Claude Code', setUp: setUpClaude, words: '--allowedTools Bash', ready: /for shortcuts/, call: ['Bash', { command }] },
  { name: 'Codex', setUp: setUpCodex, words: '-s danger-full-access -a never', ready: /scripted/, call: ['exec_command', { cmd: command }] },
  { name: 'Copilot CLI', setUp: setUpCopilot, words: '--allow-all-tools', ready: /\? help/, call: ['bash', { command, description: 'run it' }] },
  { name: 'Gemini CLI', setUp: setUpGemini, words: '-m gemini-2.5-flash --approval-mode yolo', ready: /Type your message/, call: ['run_shell_command', { command }] },
  { name: 'opencode', setUp: setUpOpencode, words: '', ready: /commands/, call: ['bash', { command, description: 'run it' }] },
  { name: 'pi', setUp: setUpPi, words: '--provider scripted --model scripted', ready: /scripted/, call: ['bash', { command }] },
  { name: 'Qwen Code', setUp: setUpQwen, words: '--yolo', ready: /Type your message/, call: ['run_shell_command', { command }] },
];

for (const { name, setUp, words, ready, call } of AGENTS) {
  test(name, async (t) => {
    const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
    sandbox.sh('echo .env >>.gitignore; echo KEY=1 >.env');
    const terminal = new Terminal(sandbox, await setUp(sandbox, model), words.split(' ').filter(Boolean));
    await terminal.shows(ready);
    await terminal.rests();
    await terminal.say(model.script('tidy', call));
    await terminal.shows(/this call overwrites or deletes \.env/);
    await terminal.until('the turn ends', () => model.finished.has('tidy'));
    assert.deepEqual(sandbox.read('.env'), [null]);
  });
}
