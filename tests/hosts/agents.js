// Setting up the real agents with turnback's hooks and the scripted model.

import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { installed, until } from './sandbox.js';

/** Returns its program. */
export function setUpClaude(sandbox, model) {
  const key = 'dummy-key-for-the-scripted-model';
  Object.assign(sandbox.env, {
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_API_KEY: key,
    DISABLE_TELEMETRY: '1',
    DISABLE_AUTOUPDATER: '1',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  });
  const state = {
    hasCompletedOnboarding: true,
    hasSeenAutoDefaultNudge: true,
    projects: { [sandbox.root]: { hasTrustDialogAccepted: true } },
    customApiKeyResponses: { approved: [key.slice(-20)], rejected: [] },
  };
  sandbox.writeInHome('.claude.json', JSON.stringify(state));
  const permissions = { defaultMode: 'default', allow: ['Write', 'Agent', 'Bash(sh slow.sh)'] };
  sandbox.writeInHome('.claude/settings.json', JSON.stringify({ permissions }));
  sandbox.turnback('install', 'claude');
  return join(import.meta.dirname, `node_modules/@anthropic-ai/claude-code-linux-${process.arch}/claude`);
}

export function setUpGemini(sandbox, model) {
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
  return installed('gemini');
}

export function setUpQwen(sandbox, model, more = {}) {
  Object.assign(sandbox.env, { OPENAI_API_KEY: 'dummy', OPENAI_BASE_URL: model.url, OPENAI_MODEL: 'scripted' });
  const settings = {
    security: { auth: { selectedType: 'openai' } },
    general: { enableAutoUpdate: false },
    privacy: { usageStatisticsEnabled: false },
    tools: { useRipgrep: false },
    // Each of these asks the model again after a turn.
    memory: { enableManagedAutoMemory: false },
    ui: { enableFollowupSuggestions: false },
    ...more,
  };
  sandbox.writeInHome('.qwen/settings.json', JSON.stringify(settings, null, 2));
  sandbox.turnback('install', 'qwen');
  return installed('qwen');
}

export async function setUpCodex(sandbox, model) {
  sandbox.env.SCRIPTED_KEY = 'dummy';
  const settings = `model = "scripted"
    model_provider = "scripted"
    check_for_update_on_startup = false
    analytics.enabled = false
    features.plugins = false
    projects.${JSON.stringify(sandbox.root)}.trust_level = "trusted"
    model_providers.scripted = { name = "scripted", base_url = "${model.url}", wire_api = "responses", env_key = "SCRIPTED_KEY" }\n`;
  sandbox.writeInHome('.codex/config.toml', settings);
  sandbox.writeInHome('.codex/app-server-daemon/settings.json', JSON.stringify({ updater: { autoUpdateEnabled: false } }));
  sandbox.turnback('install', 'codex');
  await trustHooks(sandbox);
  sandbox.beforeRemoval(() => sandbox.finish(installed('codex'), ['app-server', 'daemon', 'stop']));
  return installed('codex');
}

/** Each home would otherwise unpack the program anew. */
const COPILOT_CACHE = join(import.meta.dirname, 'node_modules/.cache');

export function setUpCopilot(sandbox, model) {
  Object.assign(sandbox.env, {
    COPILOT_OFFLINE: 'true',
    COPILOT_AUTO_UPDATE: 'false',
    COPILOT_PROVIDER_BASE_URL: model.url,
    COPILOT_MODEL: 'scripted',
    XDG_CACHE_HOME: COPILOT_CACHE,
  });
  sandbox.writeInHome('.copilot/config.json', JSON.stringify({ trustedFolders: [sandbox.root] }));
  sandbox.turnback('install', 'copilot');
  return join(import.meta.dirname, `node_modules/@github/copilot-linux-${process.arch}/copilot`);
}

export function setUpOpencode(sandbox, model) {
  for (const name of ['AUTOUPDATE', 'MODELS_FETCH', 'DEFAULT_PLUGINS', 'LSP_DOWNLOAD']) sandbox.env[`OPENCODE_DISABLE_${name}`] = '1';
  sandbox.env.npm_config_offline = 'true';
  const scripted = { npm: '@ai-sdk/openai-compatible', options: { baseURL: model.url, apiKey: 'dummy' }, models: { scripted: {} } };
  sandbox.writeInHome('.config/opencode/opencode.json', JSON.stringify({ model: 'scripted/scripted', share: 'disabled', provider: { scripted } }));
  sandbox.turnback('install', 'opencode');
  return join(import.meta.dirname, `node_modules/opencode-linux-${process.arch}/bin/opencode`);
}

export function setUpPi(sandbox, model) {
  Object.assign(sandbox.env, { PI_OFFLINE: '1', PI_SKIP_VERSION_CHECK: '1' });
  const scripted = { baseUrl: model.url, api: 'openai-completions', apiKey: 'dummy', models: [{ id: 'scripted' }] };
  sandbox.writeInHome('.pi/agent/models.json', JSON.stringify({ providers: { scripted } }));
  sandbox.writeInHome('.pi/agent/settings.json', JSON.stringify({ compaction: { keepRecentTokens: 1 } }));
  sandbox.turnback('install', 'pi');
  return installed('pi');
}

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
