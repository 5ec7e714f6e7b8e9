// The real Gemini CLI and Codex, with turnback's hooks.

import assert from 'node:assert/strict';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Model } from './model.js';
import { installed, Sandbox, until } from './sandbox.js';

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
  Object.assign(sandbox.env, { GEMINI_API_KEY: 'dummy', GOOGLE_GEMINI_BASE_URL: model.url, GEMINI_CLI_TRUST_WORKSPACE: 'true' });
  const settings = {
    security: { auth: { selectedType: 'gemini-api-key' } },
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    privacy: { usageStatisticsEnabled: false },
    telemetry: { enabled: false },
    tools: { useRipgrep: false },
  };
  sandbox.writeInHome('.gemini/settings.json', JSON.stringify(settings, null, 2));
  sandbox.turnback('install', 'gemini');
  const words = ['-m', 'gemini-2.5-flash', '--approval-mode', 'yolo'];
  await exercise(sandbox, model, {
    ask: (prompt, resumes) => sandbox.finish(installed('gemini'), [...words, ...(resumes ? ['--resume', 'latest'] : []), '-p', prompt]),
    write: (file_path, text) => ['write_file', { file_path, content: `${text}\n` }],
    shell: (command) => ['run_shell_command', { command }],
  });
});

/** Does what the person does in `/hooks`. */
async function trustHooks(sandbox) {
  const server = sandbox.start(installed('codex'), ['app-server']);
  const ask = (id, method, params) => {
    server.stdin.write(`${JSON.stringify({ id, method, params })}\n`);
    const reply = () => server.output.split('\n').slice(0, -1).find((line) => line.startsWith(`{"id":${id},`));
    return until(`Codex answers ${method}`, reply).then(JSON.parse);
  };
  await ask(1, 'initialize', { clientInfo: { name: 'test', version: '1' } });
  const { hooks } = (await ask(2, 'hooks/list', { cwds: [sandbox.root] })).result.data[0];
  await sandbox.kill(server);
  const rows = hooks.map(({ key, currentHash }) => `[hooks.state.${JSON.stringify(key)}]\ntrusted_hash = "${currentHash}"\n`);
  appendFileSync(join(sandbox.home, '.codex/config.toml'), rows.join(''));
}

test('Codex', async (t) => {
  const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
  sandbox.env.SCRIPTED_KEY = 'dummy';
  const settings = `model = "scripted"
    model_provider = "scripted"
    check_for_update_on_startup = false
    analytics.enabled = false
    features.plugins = false
    model_providers.scripted = { name = "scripted", base_url = "${model.url}", wire_api = "responses", env_key = "SCRIPTED_KEY" }\n`;
  sandbox.writeInHome('.codex/config.toml', settings);
  sandbox.turnback('install', 'codex');
  await trustHooks(sandbox);
  const shell = (cmd) => ['exec_command', { cmd }];
  await exercise(sandbox, model, {
    ask: (prompt, resumes) => sandbox.finish(installed('codex'), ['exec', '-s', 'workspace-write', ...(resumes ? ['resume', '--last'] : []), prompt]),
    write: (path, text) => shell(`apply_patch <<'P'\n*** Begin Patch\n*** Add File: ${path}\n+${text}\n*** End Patch\nP`),
    shell,
  });
});
