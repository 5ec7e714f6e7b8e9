// turnback's part of the page of the real DeepSeek Harness.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openInBrowser, screenshot } from './browser.js';
import { chat, question, reply, version3 } from './exports.js';
import { bash, Harness, write } from './harness.js';
import { until } from './sandbox.js';

const rowOf = (page, name) => page.locator('[data-chat-flow-kind=user]', { hasText: `#${name}#` });
const press = (within, name) => within.getByRole('button', { name, exact: true }).click();

/** The text of each prompt and reply that is dimmed. */
const dimmed = (page) =>
  page.locator('[data-chat-flow-key]').evaluateAll((rows) => {
    const isDim = (row) => [row, ...row.querySelectorAll('[data-time-hover-root] > div')].some((part) => getComputedStyle(part).opacity === '0.4');
    return rows.filter(isDim).flatMap((row) => row.innerText.match(/#[a-z]+#|Done\./) ?? []).join(' ');
  });
const untilDimmed = (page, wanted) => until(`"${wanted}" is dimmed`, async () => (await dimmed(page)) === wanted);

const choose = (page, name) => page.getByRole('dialog').getByRole('button', { name }).click();
const lastAnswer = (page) => page.locator('.turnback-answer').last();
const hasFocus = (locator) => locator.evaluate((element) => element.contains(document.activeElement));

async function type(page, line) {
  await page.locator('textarea').fill(`${line} `);
  await page.locator('textarea').press('Enter');
}

async function openPage(t, harness, options, prepare) {
  const page = await openInBrowser(t, harness.url, { locale: 'en-US', viewport: { width: 1100, height: 900 }, ...options });
  if (prepare) await prepare(page).then(() => page.reload());
  await page.addLocatorHandler(page.getByRole('button', { name: /^(Continue|继续)$/ }), (button) => button.click());
  return page;
}

/** Opens the session that `name` has titled. */
async function openSession(t, harness, options, prepare) {
  const page = await openPage(t, harness, options, prepare);
  await page.getByRole('treeitem', { name: harness.title }).click();
  await page.locator('[data-chat-flow-key]').first().waitFor();
  return page;
}

/** The harness saves its list of titles when a turn ends, so a restart before that may lose this one. */
async function name(harness, title) {
  await harness.api('session.rename', { sessionId: harness.session, title });
  harness.title = title;
}

async function restartWithNoSession(harness) {
  const { session } = harness;
  harness.session = undefined;
  await harness.restart();
  harness.session = session;
}

test("the buttons and dialogs in DeepSeek Harness's page", async (t) => {
  const harness = await Harness.start(t);
  const { sandbox, model } = harness;
  const files = () => sandbox.read('one.txt', 'two.txt', 'kept.txt');
  await harness.open();
  await harness.turn('first', write('one.txt', 'one'));
  await harness.turn('second', write('two.txt', 'two'));
  await name(harness, 'Tidy the project');
  await harness.turn('third', bash('echo agent >kept.txt'));

  await t.test('undo, dimming, a reload and redo', async (t) => {
    const page = await openSession(t, harness);
    await press(rowOf(page, 'second'), 'Undo from here');
    await page.getByRole('dialog', { name: /2 turns/ }).waitFor();
    assert.deepEqual(files(), ['one', 'two', 'agent']);
    await choose(page, /^Undo/);
    await untilDimmed(page, '#second# Done. #third# Done.');
    assert.deepEqual(files(), ['one', null, 'original']);
    await screenshot(page, 'dsh-dimmed-en');
    await page.reload();
    await untilDimmed(page, '#second# Done. #third# Done.');
    assert.equal(await page.getByRole('button', { name: 'Undo from here' }).count(), 1);
    await press(page.locator('.turnback-bar', { hasText: '2 turns are undone' }), 'Redo');
    await untilDimmed(page, '');
    assert.deepEqual(files(), ['one', 'two', 'agent']);

    // A late refresh would tell the page of this undo, and take the button away.
    const click = Promise.withResolvers();
    await page.route('**/turnback/turns', (route) => click.promise.then(() => route.continue()));
    sandbox.turnback('--session', harness.session, 'undo');
    await press(rowOf(page, 'third'), 'Undo from here');
    click.resolve();
    await page.getByRole('dialog').getByText('That message is already undone.').waitFor();
    assert.deepEqual(files(), ['one', 'two', 'original']);
    await page.keyboard.press('Escape');
    await press(page, 'Redo');
    await untilDimmed(page, '');
  });

  await t.test('the second click of a double click does nothing, wherever it lands', async (t) => {
    const page = await openSession(t, harness);
    const secondClick = async (locator) => {
      await locator.hover();
      await page.mouse.down({ clickCount: 2 }).then(() => page.mouse.up({ clickCount: 2 }));
    };
    await press(rowOf(page, 'third'), 'Undo from here');
    await untilDimmed(page, '#third# Done.');
    assert.equal(await rowOf(page, 'third').getByRole('button', { name: 'Redo' }).count(), 0);
    await secondClick(page.getByRole('button', { name: 'Redo', exact: true }));
    await press(page, 'turnback: 2 turns to undo, 1 to redo');
    await secondClick(page.getByRole('dialog').getByRole('button', { name: /#first#/ }));
    await choose(page, /#second#/);
    await page.getByRole('dialog', { name: /#second#/ }).waitFor();
    assert.deepEqual(files(), ['one', 'two', 'original']);
    await page.keyboard.press('Escape');
    await press(page, 'Redo');
    await untilDimmed(page, '');
  });

  await t.test('/turns is a picker, and never reaches the model', async (t) => {
    const page = await openSession(t, harness);
    const asked = model.requests.length;
    await type(page, '/turns 5');
    await lastAnswer(page).getByText('Usage: /turns').waitFor();
    await type(page, '/turns');
    await page.getByRole('dialog').getByRole('button', { name: /#third#.*1 file/ }).waitFor();
    await screenshot(page, 'dsh-picker-en');
    await page.keyboard.press('ArrowDown').then(() => page.keyboard.press('Enter'));
    await choose(page, /diff/);
    await page.getByRole('dialog').getByText('+agent').waitFor();
    await screenshot(page, 'dsh-diff-en');
    await choose(page, /^Back/);
    await choose(page, /^Undo/);
    await untilDimmed(page, '#third# Done.');
    assert.deepEqual([files(), model.requests.length], [['one', 'two', 'original'], asked]);
    await press(page, 'Redo');
    await untilDimmed(page, '');
  });

  await t.test('a conflict takes the focus and shows its lines, and an answer covers only what was shown', async (t) => {
    const page = await openSession(t, harness);
    const dialog = page.getByRole('dialog');
    const ask = async () => {
      await press(rowOf(page, 'second'), 'Undo from here');
      await choose(page, /^Undo/);
      await dialog.getByText(/my own line/).waitFor();
    };
    sandbox.sh('echo my own line >kept.txt');
    await ask();
    assert.ok(await hasFocus(dialog));
    assert.match(await dialog.innerText(), /kept.txt[^]*original/);
    await screenshot(page, 'dsh-conflict-en');
    await page.keyboard.press('Enter').then(() => page.keyboard.press('Escape'));
    await lastAnswer(page).getByText(/Nothing was changed/).waitFor();
    assert.deepEqual([files(), await dialog.count()], [['one', 'two', 'my own line'], 0]);
    assert.ok(await hasFocus(rowOf(page, 'second')));

    await ask();
    sandbox.sh('echo never listed >two.txt');
    await choose(page, /^Overwrite/);
    await page.getByRole('dialog', { name: /Things have changed/ }).waitFor();
    await choose(page, /^Undo/);
    await dialog.getByText(/two.txt: /).waitFor();
    assert.deepEqual(files(), ['one', 'never listed', 'my own line']);
    await page.reload();
    await lastAnswer(page).waitFor();
    assert.deepEqual(files(), ['one', 'never listed', 'my own line']);
    sandbox.sh('printf two >two.txt');
  });

  await t.test('questions and answers are Chinese on a Chinese page, after a restart too', async (t) => {
    await restartWithNoSession(harness);
    const page = await openSession(t, harness, { locale: 'zh-CN', colorScheme: 'dark' });
    const dialog = page.getByRole('dialog');
    const assertChinese = async (locator) => {
      const text = await locator.innerText();
      assert.doesNotMatch(text.replace(/#\w+#|\w+\.txt|\/\w+|my own line|original/g, ''), /[a-z]{2}/i, text);
    };
    await press(page, 'turnback：可撤销 3 轮');
    await dialog.getByRole('button', { name: /#third#/ }).waitFor();
    await assertChinese(dialog);
    await screenshot(page, 'dsh-picker-zh');
    await choose(page, /#second#/);
    await dialog.getByRole('button', { name: /^从这一轮撤销/ }).waitFor();
    await assertChinese(dialog);
    await screenshot(page, 'dsh-turn-zh');
    await page.keyboard.press('Escape');

    await press(rowOf(page, 'second'), '从这里撤销');
    await dialog.waitFor().then(() => assertChinese(dialog));
    await choose(page, /^撤销/);
    await dialog.getByText(/my own line/).waitFor();
    await assertChinese(dialog);
    await screenshot(page, 'dsh-conflict-zh');
    await choose(page, /^保留/);
    await untilDimmed(page, '#second# Done. #third# Done.');
    assert.deepEqual(files(), ['one', null, 'my own line']);
    await assertChinese(lastAnswer(page));
    await screenshot(page, 'dsh-dimmed-zh');

    await harness.turn('fourth');
    await rowOf(page, 'fourth').getByRole('button', { name: '从这里撤销' }).waitFor();
    assert.deepEqual([model.prompts, await dimmed(page)], [['first', 'fourth'], '#second# Done. #third# Done.']);
    assert.equal(await page.getByRole('button', { name: '重做', exact: true }).count(), 0);
  });

  const faults = {
    'its start': ["load('react-dom')", "load('no-such-module')"],
    'a service': ["'remote.commands']", "'remote.commands', 'gone']"],
    'its drawing': ['useSyncExternalStore(subscribe, () => ctx', 'useGone(subscribe, () => ctx'],
  };
  for (const [part, [good, bad]] of Object.entries(faults)) {
    await t.test(`the page outlives a fault in ${part}`, async (t) => {
      const spoil = async (route) => {
        const script = await (await route.fetch()).text();
        assert.ok(script.includes(good));
        await route.fulfill({ contentType: 'text/javascript', body: script.replace(good, bad) });
      };
      const page = await openSession(t, harness, {}, (page) => page.route(/turnback-page/, spoil));
      await rowOf(page, 'fourth').getByRole('button', { name: 'Copy' }).waitFor();
      assert.equal(await page.locator('.turnback-action').count(), 0);
    });
  }
});

test("what DeepSeek Harness's page shows", async (t) => {
  const harness = await Harness.start(t);
  const { sandbox, model } = harness;

  await t.test('the answer to /import on the start screen, and citations that stand apart', async (t) => {
    await harness.open();
    const results = [1, 3, 4].map((cite_index) => ({ cite_index, url: `https://example.com/${cite_index}` }));
    const cited = reply('So they say[citation:1][citation:3][citation:4]', 'FINISHED', { type: 'SEARCH', results });
    const path = version3(sandbox, [chat('a', [question('Is it so?'), cited])]);
    const page = await openPage(t, harness);
    await page.locator('textarea:enabled').click();
    await type(page, '/import missing.zip');
    await page.getByRole('status').getByText(/Cannot import missing.zip/).waitFor();
    await type(page, `/import ${path}`);
    await page.getByRole('status').getByText(/Imported 1 chat/).waitFor();
    await screenshot(page, 'dsh-import-en');
    await page.reload();
    await page.getByRole('treeitem', { name: /Chat a/ }).click();
    await page.getByText('So they say[1][3][4]').waitFor();
    assert.equal(await page.getByRole('link', { name: '[3]' }).getAttribute('href'), 'https://example.com/3');
  });

  await t.test("an undone turn is dimmed though its prompt is not loaded, and work after a job's notice is not", async (t) => {
    await harness.open();
    await harness.turn('first', bash('until test -e ../go; do sleep 0.1; done', { run_in_background: true }));
    await name(harness, 'A long turn');
    await harness.turn('long', ...Array.from({ length: 60 }, (_, count) => ['glob', { pattern: `${count}` }]));
    await harness.command('/undo');
    const page = await openSession(t, harness);
    await untilDimmed(page, 'Done.');
    assert.equal(await rowOf(page, 'long').count(), 0);

    const asked = model.requests.length;
    sandbox.sh('touch ../go');
    await until('the notice wakes the agent', () => model.requests.length > asked);
    await harness.idle();
    await page.getByText('Done.', { exact: true }).nth(1).waitFor();
    await page.reload();
    await page.getByText('Done.', { exact: true }).nth(1).waitFor();
    await untilDimmed(page, 'Done.');
    assert.equal(await page.locator('[data-chat-flow-key]').last().evaluate((row) => getComputedStyle(row).opacity), '1');
  });

  await t.test('a job runs on if the question is cancelled, and stops with the undo', async (t) => {
    await harness.open();
    await harness.turn('first', bash('sleep 987', { run_in_background: true }));
    await name(harness, 'A job');
    await harness.turn('second');
    const page = await openSession(t, harness);
    const asked = model.requests.length;
    await press(rowOf(page, 'first'), 'Undo from here');
    await choose(page, 'Cancel');
    await lastAnswer(page).getByText('Nothing was changed.').waitFor();
    assert.ok(sandbox.runs('987'));
    await press(rowOf(page, 'first'), 'Undo from here');
    await page.getByRole('dialog').waitFor().then(() => page.keyboard.press('u'));
    await untilDimmed(page, '#first# Done. #second# Done.');
    assert.deepEqual([sandbox.runs('987'), model.requests.length], [false, asked]);
  });

  await t.test('a cancel that comes after a job has been stopped says so', async (t) => {
    await harness.open();
    await harness.turn('first', bash('sleep 986', { run_in_background: true }), bash('echo agent >job.txt; git add job.txt'));
    await name(harness, 'A stopped job');
    const page = await openSession(t, harness);
    await press(rowOf(page, 'first'), 'Undo from here');
    await choose(page, 'Cancel');
    await lastAnswer(page).getByText(/No file was changed, but the background jobs/).waitFor();
    assert.deepEqual([sandbox.runs('986'), ...sandbox.read('job.txt')], [false, 'agent']);
    await harness.command('/undo git-undo');
  });

  await t.test('a command takes its words again once the page is gone', async () => {
    assert.match(await harness.command('/turns'), /#first#.*undone/);
  });

  const commit = 'git -c user.name=Agent -c user.email=agent@example.com commit -qm';
  sandbox.sh(`git add -A; ${commit} start`);
  const languages = [
    { locale: 'en-US', keep: /files alone/, warning: /1 commit on/ },
    { locale: 'zh-CN', keep: /^只撤销文件/, warning: /提交了 1 次/ },
  ];
  for (const { locale, keep, warning } of languages) {
    await t.test(`the whole warning about a commit, in ${locale}`, async (t) => {
      await harness.open();
      await harness.turn('first', bash(`echo new >${locale}.txt; git add ${locale}.txt; ${commit} new`));
      await name(harness, `A commit in ${locale}`);
      const page = await openSession(t, harness, { locale });
      await type(page, '/undo');
      await page.getByRole('dialog').getByText(warning).first().waitFor();
      await screenshot(page, `dsh-git-${locale.slice(0, 2)}`);
      await choose(page, keep);
      const text = lastAnswer(page).locator('pre', { hasText: warning });
      assert.ok(await text.evaluate((pre) => pre.scrollWidth <= pre.clientWidth && pre.scrollHeight <= pre.clientHeight));
      await screenshot(page, `dsh-commit-${locale.slice(0, 2)}`);
    });
  }
});
