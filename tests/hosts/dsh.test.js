// Undo and redo in the real DeepSeek Harness.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { bash, Harness, write } from './harness.js';
import { installed, TURNBACK, until } from './sandbox.js';

const MARKER = /The user undid the turns/g;

test('DeepSeek Harness', async (t) => {
  const harness = await Harness.start(t);
  const { sandbox, model } = harness;
  const inNewSession = (name, body) =>
    t.test(name, async () => {
      sandbox.sh('rm -rf ./*; echo original >kept.txt');
      await harness.open();
      await body();
    });
  const markers = () => model.requests.at(-1).match(MARKER)?.length ?? 0;

  await inNewSession('undo and redo are exact across a restart', async () => {
    const files = () => sandbox.read('one.txt', 'two.txt', 'kept.txt');
    await harness.turn('first', write('one.txt', 'one'));
    await harness.turn('second', write('two.txt', 'two'), bash('rm kept.txt'));
    const history = JSON.parse(model.requests.at(-1)).messages;
    assert.match(await harness.command('/undo'), /Undid turn \d+: #second#/);
    assert.deepEqual(files(), ['one', null, 'original']);
    await harness.command('/undo');
    assert.deepEqual(files(), [null, null, 'original']);

    await harness.restart();
    await harness.command('/redo');
    await harness.command('/redo');
    assert.deepEqual(files(), ['one', 'two', null]);
    await harness.turn('third');
    assert.deepEqual(JSON.parse(model.requests.at(-1)).messages.slice(1, history.length), history.slice(1));
    assert.equal(markers(), 0);
    assert.doesNotMatch(model.requests.at(-1), /Undid|Redid/);
  });

  await inNewSession('the next turn sees one marker in place of the undone turns', async () => {
    for (const name of ['first', 'second', 'third']) await harness.turn(name, write(`${name}.txt`, name));
    const [, number] = (await harness.command('/turns')).match(/(\d+) +#second#/);
    assert.match(await harness.command(`/undo ${number}`), /Undid turn \d+: #second#\nUndid turn \d+: #third#/);
    await harness.turn('fourth');
    assert.deepEqual([model.prompts, markers()], [['first', 'fourth'], 1]);
    assert.match(await harness.command('/redo'), /Nothing to redo/);
    await harness.restart();
    await harness.turn('fifth');
    assert.deepEqual([model.prompts, markers()], [['first', 'fourth', 'fifth'], 1]);
  });

  await inNewSession('a conflict waits for a choice, and a terminal can undo too', async () => {
    await harness.turn('first', bash('echo agent >kept.txt'));
    await harness.turn('second', write('two.txt', 'two'));
    sandbox.turnback('--session', harness.session, 'undo');
    sandbox.sh('echo mine >kept.txt');
    assert.match(await harness.command('/undo'), /conflicts:\n +kept.txt/);
    assert.deepEqual(sandbox.read('kept.txt', 'two.txt'), ['mine', null]);
    await harness.command('/undo overwrite');
    await harness.turn('third');
    assert.deepEqual([sandbox.read('kept.txt'), model.prompts], [['original'], ['third']]);
  });

  await inNewSession('the files alone, the conversation alone, and a preview', async () => {
    await harness.turn('first', write('one.txt', 'one'));
    assert.match(await harness.command('/undo preview'), /Would undo/);
    await harness.command('/undo files');
    await harness.turn('second', write('two.txt', 'two'));
    assert.deepEqual([model.prompts, sandbox.read('one.txt')], [['first', 'second'], [null]]);
    assert.match(model.requests.at(-1), /undid your changes to these files.{0,10}one\.txt/);
    await harness.command('/undo conversation');
    await harness.turn('third');
    assert.deepEqual([model.prompts, sandbox.read('two.txt')], [['first', 'third'], ['two']]);
  });

  await inNewSession('git goes back on request', async () => {
    sandbox.sh('git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m start; git branch topic');
    await harness.turn('first', bash('git branch -D topic'));
    assert.match(await harness.command('/turns'), /changes in git/);
    assert.match(await harness.command('/undo keep'), /Nothing was changed[^]*git-undo/);
    assert.match(await harness.command('/undo git-undo'), /took back in \.git: deleted the branch topic/);
    assert.equal(sandbox.sh('git branch --list topic').trim(), 'topic');
  });

  await inNewSession('commands are refused during a turn, and jobs stop with their turn', async () => {
    const job = bash('while sleep 0.05; do date +%N >ticks; done', { run_in_background: true });
    await harness.send('first', job, bash('until test -e ticks -a -e go; do sleep 0.05; done'));
    assert.match(await harness.command('/undo'), /A turn is running/);
    sandbox.sh('touch go');
    await harness.idle();
    assert.match(await harness.command('/undo overwrite'), /Undid turn/);
    assert.equal(sandbox.sh('rm -f go ticks; sleep 0.5; ls'), 'kept.txt\n');
  });

  await inNewSession("a subagent's calls belong to the person's turn", async () => {
    await harness.turn('first', ['subagent_fork', { description: 'help', prompt: model.script('task', write('sub.txt', 'sub')) }]);
    await until('the subagent has written', () => sandbox.read('sub.txt')[0]);
    await harness.idle();
    assert.match(await harness.command('/undo'), /Undid turn \d+: #first#/);
    assert.deepEqual(sandbox.read('sub.txt'), [null]);
  });

  await inNewSession('what the person saves while a subagent is awaited stays theirs', async () => {
    const go = join(sandbox.top, 'go');
    const task = model.script('task', write('sub.txt', 'sub'), bash(`until test -e ${go}; do sleep 0.05; done`));
    await harness.send('first', ['subagent', { description: 'help', prompt: task, run_in_background: false }]);
    await until('the subagent has written', () => sandbox.read('sub.txt')[0]);
    sandbox.sh(`echo mine >kept.txt; touch ${go}`);
    await harness.idle();
    assert.match(await harness.command('/undo'), /Undid turn \d+: #first#/);
    assert.deepEqual(sandbox.read('sub.txt', 'kept.txt'), [null, 'mine']);
  });

  await inNewSession('neither a fork nor a summary holds what is undone', async () => {
    for (const name of ['first', 'second', 'third']) await harness.turn(name, bash('seq 3000'));
    await harness.command('/undo');
    const parent = harness.session;
    harness.session = (await harness.api('session.fork', { sessionId: parent })).sessionId;
    await harness.turn('forked');
    assert.deepEqual(model.prompts, ['first', 'second', 'forked']);

    harness.session = parent;
    const asked = model.requests.length;
    await harness.command('/compact');
    assert.ok(model.requests.length > asked && model.prompts.includes('first') && !model.prompts.includes('third'));
    assert.match(await harness.command('/redo'), /Nothing to redo/);
    assert.match(await harness.command('/undo'), /compaction/);
  });

  await inNewSession('a branch undoes only the turns that it shows, and its parent keeps its own', async () => {
    const names = ['root', 'stem', 'leaf'];
    for (const name of names) await harness.turn(name, write(name, 'here'));
    const parent = harness.session;
    const { events } = await harness.api('session.history', { sessionId: parent });
    const atSeq = events.map((row) => row.event ?? row).filter((event) => event.type === 'turn/end')[1].seq;
    harness.session = (await harness.api('session.fork', { sessionId: parent, atSeq })).sessionId;
    assert.match(await harness.command('/undo'), /Nothing to undo.*another branch/s);
    await harness.turn('forked');
    assert.deepEqual(model.prompts, [names[0], names[1], 'forked']);
    assert.deepEqual(sandbox.read(...names), ['here', 'here', 'here']);

    harness.session = parent;
    await harness.command('/undo');
    assert.deepEqual(sandbox.read(...names), ['here', 'here', null]);
  });

  await inNewSession('undo stops at a summary', async () => {
    for (const name of ['first', 'second']) await harness.turn(name, bash('seq 3000'));
    await harness.command('/compact');
    assert.match(await harness.command('/undo'), /compaction/);
  });

  await inNewSession('session_recovery opens a session that gets the summary once', async () => {
    await harness.turn('first', write('one.txt', 'one'), write('two.txt', 'two'));
    const session_id = harness.session;
    await harness.open();
    await harness.turn('second', ['session_recovery', { action: 'list' }], ['session_recovery', { action: 'resume', session_id }]);
    const [, opened] = model.requests.at(-1).match(/Opened session ([\w-]+)/);
    assert.ok(!sandbox.turnback('resume').sessions.some(({ session }) => session === session_id));
    harness.session = opened;
    await harness.turn('third');
    await harness.turn('fourth');
    assert.equal(JSON.parse(model.requests.at(-1)).messages.filter((message) => /two\.txt/.test(JSON.stringify(message))).length, 1);
  });
});

test('DeepSeek Harness without its turnback', async (t) => {
  const harness = await Harness.start(t, (sandbox, settings) => {
    sandbox.writeInHome('dsh/cordis.patch.yml', readFileSync(settings, 'utf8').replace(TURNBACK, join(sandbox.top, 'missing')));
  });
  await harness.open();
  await harness.turn('first', write('one.txt', 'one'), bash('rm kept.txt'));
  await harness.turn('second');
  assert.deepEqual(harness.sandbox.read('one.txt', 'kept.txt'), ['one', null]);
  assert.equal(harness.child.output.match(/turnback failed/g).length, 1);
});

test('DeepSeek Harness without a page, and after uninstall', async (t) => {
  const harness = await Harness.start(t);
  const { sandbox, model } = harness;
  await sandbox.kill(harness.child);
  await sandbox.finish(installed('dsh'), ['--profile', 'headless', model.script('first', bash('rm kept.txt'))]);
  sandbox.turnback('undo');
  assert.deepEqual(sandbox.read('kept.txt'), ['original']);
  sandbox.turnback('uninstall', 'dsh');
  assert.doesNotMatch(sandbox.sh('ls "$DSH_HOME"'), /turnback|node_modules/);
  await harness.restart();
});
