// The JavaScript client and its adapter, against the real server and the real AI SDK.

import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { generateText, simulateReadableStream, stepCountIs, streamText, tool } from 'ai';
import { MockLanguageModelV4 } from 'ai/test';
import { Session } from 'turnback';
import { Chat } from 'turnback/ai';
import { z } from 'zod';

async function open(t, Kind = Session) {
  const root = mkdtempSync(join(tmpdir(), 'turnback-'));
  const file = join(root, 'file');
  writeFileSync(file, 'before');
  const session = await Kind.open(root, basename(root));
  t.after(() => session.close().then(() => rmSync(root, { recursive: true })));
  const servers = () => spawnSync('pgrep', ['-f', `session=${basename(root)} serve`], { encoding: 'utf8' }).stdout.split('\n').filter(Boolean);
  return { root, file, session, servers, read: () => readFileSync(file, 'utf8') };
}

test('undo and redo of files and messages', async (t) => {
  const { session, file, read } = await open(t);
  const text = 'é\u2028\r\n'.repeat(500_000);
  const { seq } = await session.beginTurn(text);
  assert.equal(await session.call({ tool: 'bash' }, () => (rmSync(file), 42)), 42);
  const reply = { role: 'assistant', content: 'done' };
  await session.append('assistant/message', reply);
  assert.equal(String(await session.read('file', seq)), 'before');
  assert.equal((await session.undo()).status, 'done');
  assert.deepEqual([read(), await session.messages()], ['before', []]);
  await session.redo();
  assert.deepEqual(await session.messages(), [{ role: 'user', content: text }, reply]);
});

test('tests pass only when that is known', async (t) => {
  const { session } = await open(t);
  const tests = { tool: 'bash', arguments: { command: 'npm test' } };
  const thrown = new Error('no such program');
  await assert.rejects(session.call(tests, () => Promise.reject(thrown)), (error) => error === thrown);
  for (const report of [{}, { exitCode: 1 }, { exitCode: 0 }, { output: '# pass 3\n# fail 0' }]) await session.call(tests, (call) => call.report(report));
  const [turn] = await session.turns();
  assert.deepEqual(turn.calls.map((call) => call.tests), ['failed', 'unknown', 'failed', 'passed', 'passed']);
  assert.deepEqual(await session.messages(), []);
});

test('calls overlap, whatever their arguments', async (t) => {
  const { session, root } = await open(t);
  await session.beginTurn('all');
  const write = (name) => session.call({ tool: 'write', paths: [name], arguments: { size: 1n } }, () => writeFileSync(join(root, name), name));
  await Promise.all([...'abcd'].map(write));
  assert.deepEqual((await session.turns())[0].calls.map((call) => call.changes), [1, 1, 1, 1]);
  await session.undo();
  assert.deepEqual(readdirSync(root), ['file']);
});

test('errors have kinds, and the tool runs without turnback', async (t) => {
  const { session, root } = await open(t);
  await session.beginTurn('hello');
  await assert.rejects(session.undo({ seq: 999 }), { kind: 'noTurn' });
  await assert.rejects(session.append('tool/result', 'x'.repeat(17 << 20)), { kind: 'invalidInput' });
  await assert.rejects(Session.open(root, 'a', { binary: 'missing' }), { kind: 'unavailable' });
  await session.close();
  const warned = once(process, 'warning');
  assert.equal(await session.call({ tool: 'bash' }, (call) => call.error.kind), 'unavailable');
  assert.equal((await warned)[0].name, 'TurnbackWarning');
});

test('a dead server is restarted, and none is left', { skip: process.platform === 'win32' }, async (t) => {
  const { session, file, read, servers } = await open(t);
  await session.beginTurn('go');
  await session.call({ tool: 'bash' }, () => {
    rmSync(file);
    process.kill(Number(servers()[0]), 'SIGKILL');
  });
  await session.undo();
  await session.close();
  assert.deepEqual([read(), servers()], ['before', []]);
});

test('undo waits for a tool, whose output may be bytes', async (t) => {
  const { session } = await open(t);
  await session.beginTurn('go');
  await session.call({ tool: 'bash', arguments: { command: 'npm test' } }, async (call) => {
    await assert.rejects(session.undo(), { kind: 'busy' });
    call.report({ output: Buffer.from('# pass 3\n# fail 0') });
  });
  assert.equal((await session.turns())[0].calls[0].tests, 'passed');
  assert.equal((await session.undo()).status, 'done');
});

test('the two forms, and the outline', async (t) => {
  const { session, root, file } = await open(t);
  await session.beginTurn('first', { id: 'm1' });
  await session.shell('rm file', () => rm(file));
  await session.beginTurn('second', { id: 'm2' });
  await session.edit(['a', 'b'], () => ['a', 'b', 'mine'].forEach((name) => writeFileSync(join(root, name), '')));
  assert.equal(session.runningCalls.size, 0);
  await session.undo();
  assert.deepEqual(readdirSync(root), ['mine']);
  assert.deepEqual((await session.outline()).map(({ id, isHidden }) => [id, isHidden]), [['m1', false], ['m2', true]]);
});

test("a tool's value tells how tests ended", async (t) => {
  const { session } = await open(t);
  for (const [value, wanted] of [
    [{ status: 0, stdout: Buffer.from('# pass 3\n# fail 0') }, 'passed'],
    [{ status: 0, stdout: '# pass 2\n# fail 1' }, 'failed'],
    [{ exitCode: 1 }, 'failed'],
    ['# pass 2\n# fail 1', 'failed'],
    [{ status: 200 }, 'unknown'],
  ]) {
    await session.shell('npm test', () => value);
    assert.equal((await session.turns())[0].calls.at(-1).tests, wanted, JSON.stringify(value));
  }
});

test('easy mistakes are recorded or throw', async (t) => {
  const { session, file, read } = await open(t);
  await assert.rejects(session.call({ tool: 'edit', path: 'file' }, assert.fail), /no option "path"/);
  await assert.rejects(session.shell('ls', Promise.resolve()), /give a function/);
  await assert.rejects(session.shell('ls', (call) => call.report({ exit_code: 1 })), /no option "exit_code"/);
  const notAwaited = async () => void stat(file).then(() => stat(file)).then(() => rm(file));
  for (const [options, tool] of [[{ paths: 'file' }], [{ kind: 'eddit' }], [{ paths: ['file'] }, notAwaited]]) {
    await session.beginTurn('go');
    await session.call({ tool: 'edit', ...options }, tool ?? (() => rmSync(file)));
    assert.deepEqual([(await session.undo()).files.length, read()], [1, 'before']);
  }
});

for (const prompts of [[], ['a prompt in mid-call']]) {
  test(`a tool that goes on after an abort is recorded, with ${prompts.length} more prompts`, async (t) => {
    const { session, root, read } = await open(t);
    const { seq } = await session.beginTurn('go');
    let child;
    const aborted = session.shell('rm file', async () => {
      child = spawn(process.execPath, ['-e', 'process.stdin.on("data", () => fs.rmSync("file"))'], { cwd: root });
      await once(child, 'exit', { signal: AbortSignal.timeout(1) });
    });
    await assert.rejects(aborted, { name: 'AbortError' });
    for (const prompt of prompts) await session.beginTurn(prompt);
    await assert.rejects(session.undo(), { kind: 'busy' });
    child.stdin.end('go on');
    await once(child, 'close');
    assert.deepEqual([(await session.undo({ seq })).status, read()], ['done', 'before']);
  });
}

test('the children of a shell that the tool has killed are recorded', { skip: process.platform !== 'linux' }, async (t) => {
  const { session, root, read } = await open(t);
  const command = '(echo; read go <&3; rm file); true';
  let shell;
  await session.shell(command, async () => {
    shell = spawn(command, { shell: true, cwd: root, stdio: ['ignore', 'pipe', 'ignore', 'pipe'] });
    await once(shell.stdout, 'data');
    shell.kill();
    await once(shell, 'exit');
  });
  shell.stdio[3].resume().end('\n');
  await once(shell, 'close');
  assert.deepEqual([(await session.undo()).files.length, read()], [1, 'before']);
});

test('work that lasts does not hold its call open', async (t) => {
  const { session, file } = await open(t);
  let timer;
  const beat = () => (timer = setTimeout(beat, 100));
  t.after(() => clearTimeout(timer));
  const call = await session.edit('file', (call) => (beat(), rmSync(file), call));
  await call.ending;
  assert.deepEqual(call.ended.changed, ['file']);
});

/** A model that gives each of these parts in turn. */
function scripted(...parts) {
  const usage = { inputTokens: {}, outputTokens: {} };
  const reason = ({ type }) => ({ unified: type === 'text' ? 'stop' : 'tool-calls' });
  const pieces = (part) => (part.type === 'text' ? ['start', 'delta', 'end'].map((kind) => ({ type: `text-${kind}`, id: '1', delta: part.text })) : [part]);
  return new MockLanguageModelV4({
    doGenerate: async (_, part = parts.shift()) => ({ content: [part], finishReason: reason(part), usage, warnings: [] }),
    doStream: async (_, part = parts.shift()) => ({ stream: simulateReadableStream({ chunks: [...pieces(part), { type: 'finish', finishReason: reason(part), usage }] }) }),
  });
}

const says = (text) => ({ type: 'text', text });
// The command names the file that the tool writes, so that change is the agent's however long it takes.
const calls = (toolName) => ({ type: 'tool-call', toolCallId: toolName, toolName, input: '{"command":"pytest >file"}' });
const roles = async (chat) => (await chat.messages()).map(({ role }) => role).join();

test('the model is told what stayed', async (t) => {
  const { session: chat, root } = await open(t, Chat);
  const git = (...words) => assert.equal(spawnSync('git', ['-C', root, '-c', 'user.name=a', '-c', 'user.email=a@example.com', ...words]).status, 0);
  const commit = () => git('commit', '-m', 'work', '--allow-empty');
  git('init');
  commit();
  await chat.beginTurn('commit');
  await chat.shell('git commit', commit);
  await chat.undo({ git: 'keep' });
  const model = scripted(says('hi'));
  await chat.run(generateText, { model, prompt: 'next' });
  assert.match(JSON.stringify(model.doGenerateCalls[0].prompt), /next.*still in effect.*commit/);
});

for (const generate of [generateText, streamText]) {
  const finish = async (chat, options) => (await chat.run(generate, { stopWhen: stepCountIs(5), onError() {}, ...options })).text;

  test(`${generate.name} keeps each step as it ends, even one that is too long`, async (t) => {
    const { session: chat } = await open(t, Chat);
    const tools = { long: tool({ inputSchema: z.object({}), execute: () => 'x'.repeat(17 << 20) }) };
    const prompt = ['context', 'go'].map((content) => ({ role: 'user', content }));
    const seen = [];
    const onStepFinish = async () => seen.push(await roles(chat));
    // The script has no second step, so the model fails there.
    await finish(chat, { model: scripted(calls('long')), tools, prompt, onStepFinish }).catch(() => {});
    assert.deepEqual(seen, ['user,user,assistant,tool']);
    assert.equal(await finish(chat, { model: scripted(says('hi')), prompt: 'more' }), 'hi');
    assert.deepEqual((await chat.turns()).map(({ text }) => text), ['go', 'more']);
    await assert.rejects(chat.run(generate, { messages: prompt }), { kind: 'invalidInput' });
  });

  test(`${generate.name} adds nothing to a conversation that was undone under it`, async (t) => {
    const { session: chat } = await open(t, Chat);
    await finish(chat, { model: scripted(says('hi')), prompt: 'hello' });
    await finish(chat, { model: scripted(says('late')), prompt: 'more', prepareStep: () => chat.undo().then(() => ({})) });
    assert.equal(await roles(chat), 'user,assistant');
  });

  test(`${generate.name} has its files and its conversation undone`, async (t) => {
    const { session: chat, file, read } = await open(t, Chat);
    const model = scripted(says('hi'), calls('shell'), calls('fail'), says('done'), says('again'));
    const inputSchema = z.object({ command: z.string() });
    const tools = {
      shell: tool({
        inputSchema,
        async *execute() {
          yield 'starting';
          writeFileSync(file, 'after');
          yield { exitCode: 1 };
        },
      }),
      fail: tool({ inputSchema, execute: () => assert.fail('no such program') }),
    };
    const ask = async (prompt) => (await chat.run(generate, { model, tools, prompt, stopWhen: stepCountIs(5), onError() {} })).responseMessages;

    const image = { type: 'file', mediaType: 'image/png', data: new Uint8Array([1, 2, 3]) };
    const greeting = await ask([{ role: 'user', content: [says('hello'), image] }]);
    await ask('edit');
    assert.deepEqual(await roles(chat), 'user,assistant,user,assistant,tool,assistant,tool,assistant');
    assert.deepEqual([read(), (await chat.turns())[1].calls.map((call) => call.tests)], ['after', ['failed', 'failed']]);

    await chat.undo();
    assert.equal(read(), 'before');
    assert.deepEqual(await chat.messages(), JSON.parse(JSON.stringify([{ role: 'user', content: [says('hello'), { ...image, data: 'AQID' }] }, ...greeting])));
    await ask('more');
    assert.deepEqual([...model.doGenerateCalls, ...model.doStreamCalls].at(-1).prompt.map(({ role }) => role), ['user', 'assistant', 'user']);
  });
}
