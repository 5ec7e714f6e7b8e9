// What the real agents set in motion beyond a call: one table of cases, run against each of them.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUpClaude, setUpCodex, setUpCopilot, setUpGemini, setUpOpencode, setUpPi, setUpQwen } from './agents.js';
import { bash, Harness } from './harness.js';
import { Model } from './model.js';
import { Sandbox, TURNBACK, until } from './sandbox.js';
import { Terminal } from './terminal.js';

/** It does nothing until the turn is over. If a case fails, it ends when the project is removed. */
const JOB = `touch ../started; while test -e job.sh -a ! -e ../go; do sleep 0.05; done
  rm kept.txt; while test -e job.sh; do date +%N >ticks; sleep 0.05; done`;

/** An agent hangs up on what its command leaves, so the command waits until that no longer matters. */
const DETACHED = 'nohup sh job.sh >job.log 2>&1 & until test -e ../started; do sleep 0.05; done';

const NOTICE_DROPPED = /Prompt dropped by a hook: that job's turn is undone/;

/** Each case gives the call that starts the job, if the agent has such a call. */
const CASES = {
  "a job of the agent's own kind": (agent) => agent.inBackground?.('sh job.sh'),
  'a job left by &': (agent) => agent.shell(DETACHED),
  'a job left by a nested call': (agent) => agent.nested?.(`await tools.bash(${JSON.stringify(agent.shell(DETACHED)[1])})`),
  'a job that the agent monitors': (agent) => agent.monitor?.('sh job.sh'),
  'a job that the agent detaches': (agent) => agent.detached?.('sh job.sh'),
};

async function exercise(t, { sandbox, model, say }, agent) {
  sandbox.sh(`echo '${JOB}' >job.sh`);
  for (const [index, [name, start]] of Object.entries(CASES).entries()) {
    const call = start(agent);
    if (!call) continue;
    await t.test(`${name} is stopped and undone`, async () => {
      const prompt = `job${'abcde'[index]}`;
      model.finished.delete(prompt);
      await say(prompt, call);
      const hasEnded = () => sandbox.turnback('log').turns.at(-1).calls.every(({ status }) => status !== 'open');
      await until('the turn is over', () => model.finished.has(prompt) && hasEnded());
      sandbox.sh('touch ../go');
      await until('the job is at work', () => sandbox.read('ticks')[0]);

      const { status, jobs, warnings } = sandbox.turnback('undo');
      assert.deepEqual([status, jobs.map(Object.keys), warnings], ['done', [['pid', 'command']], []]);
      assert.ok(!sandbox.runs('job.sh'));
      assert.deepEqual(sandbox.read('kept.txt', 'ticks', 'job.log'), ['original', null, null]);
      sandbox.sh('rm ../go ../started');
      await agent.afterStop?.(prompt);
    });
  }
}

/** Starts an agent in a terminal. `setUp` returns its program. */
async function open(t, setUp, words, ready) {
  const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
  const terminal = new Terminal(sandbox, await setUp(sandbox, model), words);
  await terminal.shows(ready);
  const say = async (prompt, ...calls) => {
    await terminal.rests();
    await terminal.clearLine();
    await terminal.say(model.script(prompt, ...calls));
  };
  return { sandbox, model, terminal, say };
}

test('Claude Code', async (t) => {
  const setUp = (sandbox, model) => {
    const program = setUpClaude(sandbox, model);
    // The formatter waits until turnback has logged the end of the call.
    const hasEnded = `${TURNBACK} --json log | grep -q '"status": *"open"'`;
    const command = `while ${hasEnded}; do sleep 0.05; done; sed -i 's/x=1/x = 1/' made.txt`;
    const hooks = { PostToolUse: [{ matcher: 'Write', hooks: [{ type: 'command', command }] }] };
    sandbox.writeInHome('../project/.claude/settings.json', JSON.stringify({ hooks, permissions: { allow: ['Bash'] } }));
    return program;
  };
  const chat = await open(t, setUp, ['--permission-mode', 'default'], /for shortcuts/);
  const { sandbox, model, terminal } = chat;
  const hasHeardOf = (job) => model.requests.some((request) => request.includes(`<summary>Background command \\"${job}\\"`));
  await exercise(t, chat, {
    shell: (command) => ['Bash', { command, description: 'work' }],
    inBackground: (command) => ['Bash', { command, description: 'work', run_in_background: true }],
    async afterStop(prompt) {
      if (prompt !== 'joba') return;
      await terminal.shows(NOTICE_DROPPED);
      assert.ok(!hasHeardOf('work'));
      assert.equal(sandbox.turnback('redo', '--dry-run').status, 'preview');
    },
  });

  await t.test('/undo rewinds the conversation, and the model hears nothing of the jobs that it stops', async () => {
    const finish = async (prompt, ...calls) => {
      await chat.say(prompt, ...calls);
      await terminal.until('the turn is over', () => model.finished.has(prompt));
    };
    const command = async (line, answer) => {
      await terminal.rests();
      await terminal.clearLine();
      await terminal.say(line);
      await terminal.shows(answer);
    };
    const job = (command) => ['Bash', { command, description: 'server', run_in_background: true }];
    // The second outlives its shell, so its notice is sent while the undo is still at work.
    const jobs = [job('sh job.sh'), job("(trap '' TERM; sh job.sh); true")];
    await finish('before');
    await finish('serve', ['Bash', { command: 'touch served.txt', description: 'work' }], ...jobs);
    await command('/undo', /Undid turn \d+: #serve#/);
    assert.ok(!sandbox.runs('job.sh'));
    assert.equal(sandbox.turnback('redo', '--dry-run').status, 'preview');
    await finish('after');
    assert.deepEqual(model.prompts.slice(-2), ['before', 'after']);
    assert.ok(!hasHeardOf('server'));
  });

  await t.test("a format hook's work is undone with the edit", async () => {
    await chat.say('format', ['Write', { file_path: `${sandbox.root}/made.txt`, content: 'x=1\n' }]);
    await terminal.until('the turn is over', () => model.finished.has('format'));
    assert.deepEqual(sandbox.read('made.txt'), ['x = 1']);
    sandbox.turnback('undo');
    assert.deepEqual(sandbox.read('made.txt'), [null]);
  });
});

test('Codex', async (t) =>
  exercise(t, await open(t, setUpCodex, ['--no-daemon', '-s', 'danger-full-access', '-a', 'never'], /scripted/), {
    shell: (cmd) => ['exec_command', { cmd: `setsid ${cmd}` }],
    inBackground: (cmd) => ['exec_command', { cmd, yield_time_ms: 250 }],
  }));

test('Gemini CLI', async (t) =>
  exercise(t, await open(t, setUpGemini, ['-m', 'gemini-2.5-flash', '--approval-mode', 'yolo'], /Type your message/), {
    shell: (command) => ['run_shell_command', { command }],
    inBackground: (command) => ['run_shell_command', { command, is_background: true }],
  }));

test('Qwen Code', async (t) => {
  const chat = await open(t, setUpQwen, ['--yolo'], /Type your message/);
  const { sandbox, model, terminal } = chat;
  const shell = (command) => ['run_shell_command', { command }];
  await exercise(t, chat, {
    shell: (command) => shell(`setsid ${command}`),
    inBackground: (command) => ['run_shell_command', { command, is_background: true }],
    monitor: (command) => ['tool_call', { name: 'monitor', arguments: { command, description: 'work' } }],
  });

  await t.test("a subagent's work and a command that Escape cuts off are undone with their turn", async () => {
    const helper = ['agent', { description: 'work', subagent_type: 'general-purpose', prompt: model.script('help', shell('rm kept.txt')) }];
    await chat.say('cut', helper, shell('touch begun; while test -e job.sh; do sleep 0.05; done'));
    await terminal.until('both are at work', () => model.finished.has('help') && sandbox.read('begun')[0] === '');
    await terminal.press('Escape');
    await terminal.until('the call has ended', () => sandbox.turnback('status').openCalls.length === 0);
    assert.deepEqual(sandbox.read('kept.txt', 'begun'), [null, '']);
    sandbox.turnback('undo');
    assert.deepEqual(sandbox.read('kept.txt', 'begun'), ['original', null]);
  });

  await t.test('/undo in mid-turn waits for the end, and a tool that reads is not hooked', async () => {
    const read = ['read_file', { file_path: `${sandbox.root}/kept.txt` }];
    await chat.say('busy', read, shell('touch begun; while test -e job.sh -a ! -e ../go; do sleep 0.05; done'), shell('rm kept.txt'));
    await terminal.until('it is at work', () => sandbox.read('begun')[0] === '');
    await terminal.say('/undo');
    sandbox.sh('touch ../go');
    await terminal.shows(/Undid turn \d+: #busy#/);
    assert.deepEqual(sandbox.read('kept.txt', 'begun'), ['original', null]);
    assert.deepEqual(sandbox.turnback('log').turns.at(-1).calls.map(({ tool }) => tool), ['run_shell_command', 'run_shell_command']);
    assert.doesNotMatch(model.conversation, /turnback-command/);
  });
});

test('Copilot CLI', async (t) => {
  const chat = await open(t, setUpCopilot, ['--allow-all'], /\? help/);
  await exercise(t, chat, {
    shell: (command) => ['bash', { command, description: 'run it' }],
    inBackground: (command) => ['bash', { command, description: 'run it', mode: 'async' }],
    detached: (command) => ['bash', { command, description: 'run it', mode: 'async', detach: true }],
    async afterStop(prompt) {
      if (prompt === 'joba') await chat.terminal.shows(/that job's turn is undone/);
      await chat.terminal.rests();
      assert.ok(!chat.model.requests.some((request) => request.includes('(shellId: ')));
      assert.equal(chat.sandbox.turnback('redo', '--dry-run').status, 'preview');
    },
  });
});

test('opencode', async (t) => {
  const setUp = (sandbox, model) => {
    const program = setUpOpencode(sandbox, model);
    // A model of this name gets `apply_patch` in place of `edit` and `write`.
    sandbox.sh(`sed -i 's|scripted/scripted|scripted/gpt-5|; s|"scripted":{}|"gpt-5":{}|' ~/.config/opencode/opencode.json`);
    sandbox.sh(`echo kept >../outside.txt; echo '{"permission": "allow"}' >opencode.json`);
    sandbox.turnback('protect');
    return program;
  };
  const chat = await open(t, setUp, [], /commands/);
  const { sandbox, model } = chat;
  await exercise(t, chat, { shell: (command) => ['bash', { command, description: 'run it' }] });

  await t.test('protection saves what a patch deletes', async () => {
    await chat.say('patch', ['apply_patch', { patchText: '*** Begin Patch\n*** Delete File: ../outside.txt\n*** End Patch' }]);
    await until('the turn is over', () => model.finished.has('patch'));
    assert.deepEqual(sandbox.read('../outside.txt'), [null]);
    sandbox.turnback('undo');
    assert.deepEqual(sandbox.read('../outside.txt'), ['kept']);
  });
});

test('pi', async (t) =>
  exercise(t, await open(t, setUpPi, ['--provider', 'scripted', '--model', 'scripted', '--tools', '+codemode'], /scripted/), {
    shell: (command) => ['bash', { command }],
    nested: (code) => ['codemode', { code }],
  }));

test('DeepSeek Harness', async (t) => {
  const harness = await Harness.start(t, (sandbox) => (sandbox.env.DSH_TOOLS_MODE = 'both'));
  await harness.open();
  const chat = { sandbox: harness.sandbox, model: harness.model, say: harness.turn.bind(harness) };
  await exercise(t, chat, {
    shell: bash,
    inBackground: (command) => bash(command, { run_in_background: true }),
    nested: (code) => ['run_code', { code, description: 'run it' }],
  });
  await t.test('in its lasting shell', async (t) => {
    await harness.open(undefined, { agentPreset: 'minimal' });
    await exercise(t, chat, { shell: (command) => ['bash', { command }] });
  });
});
