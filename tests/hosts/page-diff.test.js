// The timeline page's diff: long lines, line ends, invisible characters and folds.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { screenshot } from './browser.js';
import { openPage, turn } from './page.js';
import { Sandbox } from './sandbox.js';

/** Opens the diff of a turn that changes each file from its first version to its second. Returns the page, and what finds a file's lines. */
async function openDiff(t, files) {
  const sandbox = new Sandbox(t);
  sandbox.sh('mkdir ../new');
  for (const [name, [before, after]] of Object.entries(files)) {
    writeFileSync(join(sandbox.root, name), before);
    writeFileSync(join(sandbox.top, 'new', name), after);
  }
  turn(sandbox, 'Edit', ['bash', { command: 'cp ../new/* .' }]);
  const page = await openPage(t, sandbox, { viewport: { width: 1100, height: 1100 } });
  await page.locator('.diff > summary').click();
  const file = (name) => page.locator('.file', { has: page.locator('.path').getByText(name, { exact: true }) });
  const texts = async (name, selector) => {
    await file(name).locator('.patch').waitFor();
    return file(name).locator('.patch').locator(selector).allTextContents();
  };
  return { page, file, texts };
}

const listOf = (count, item) => Array.from({ length: count }, (_, index) => item(index));

test('every edit in a very long line is marked, and none is folded away', async (t) => {
  const code = (edited) => listOf(20_000, (index) => `${edited.includes(index) ? 'new' : 'old'}${index}=1;`).join('');
  const digits = listOf(2000, (index) => index).join('');
  const { page, texts } = await openDiff(t, {
    'bundle.js': [`${code([])}\n`, `${code([0, 7000, 13_000, 19_999])}\n`],
    'one-word': [`${digits}\n`, `x${digits.slice(0, 3000)}y${digits.slice(3000)}z\n`],
  });
  assert.deepEqual(await texts('bundle.js', '.added mark'), ['new0', 'new7000', 'new13000', 'new19999']);
  assert.deepEqual(await texts('bundle.js', '.removed mark'), ['old0', 'old7000', 'old13000', 'old19999']);
  assert.deepEqual(await texts('one-word', 'mark'), ['x', 'y', 'z']);
  assert.ok((await texts('bundle.js', '.text')).every((text) => text.length < 1000));
  await screenshot(page, 'long-line');
});

test('line ends, invisible characters and UTF-16 are shown', async (t) => {
  const invisible = ['00A0', '00AD', '034F', '200D', '2060', '2003', '3164', 'FE0F', 'E0041'];
  const hidden = invisible.map((code) => `a${String.fromCodePoint(parseInt(code, 16))}`).join('');
  const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
  const emoji = '\u26a0\ufe0f \u{1f469}\u200d\u{1f4bb}';
  const { page, texts } = await openDiff(t, {
    mixed: ['one\r\ntwo\r\n', 'one\r\nsomething else\nand more\r\n'],
    windows: ['one\r\nunended', 'one\r\nsomething else\r\n'],
    invisible: ['', `${hidden}\n${emoji}\n`],
    wide: [utf16('title\r\nold café\r\n'), utf16('title\r\nnew café\r\n')],
  });
  const changed = ':is(.added, .removed) .text';
  assert.deepEqual(await texts('mixed', changed), ['two\\r', 'something else', 'and more\\r']);
  assert.deepEqual(await texts('windows', changed), ['unended', 'something else']);
  assert.deepEqual(await texts('invisible', changed), [invisible.map((code) => `aU+${code}`).join(''), emoji]);
  assert.deepEqual(await texts('wide', '.text'), ['title', 'old café', 'new café']);
  await screenshot(page, 'invisible');
});

test('the context around a change can be expanded', async (t) => {
  const lines = (changed) => listOf(100, (index) => `line ${index + 1}${changed.includes(index + 1) ? ' edited' : ''}\n`).join('');
  const { page, file, texts } = await openDiff(t, { list: [lines([]), lines([10, 70])] });
  const folds = (...counts) => counts.map((count) => `Show more of ${count} unchanged lines`);
  assert.deepEqual(await texts('list', '.fold'), folds(6, 53, 27));
  await screenshot(page, 'context');
  await file('list').locator('.fold button').nth(1).click();
  assert.deepEqual(await texts('list', '.fold'), folds(6, 13, 27));
  for (const place of [0, 0, 0, 0]) await file('list').locator('.fold button').nth(place).click();
  assert.deepEqual(await texts('list', ':is(.same, .added) .number'), listOf(100, (index) => String(index + 1)));
});

test('a rewritten file of 50,000 lines shows the start of both versions, and little more at a click', async (t) => {
  const version = (name) => listOf(50_000, (index) => `const ${name}${index} = ${name}(${index});\n`).join('');
  const { page, file, texts } = await openDiff(t, { big: [version('old'), version('new')] });
  await file('big').locator('.path').click();
  assert.deepEqual(await texts('big', '.fold'), ['Show more of 49,600 removed lines', 'Show more of 49,600 added lines']);
  assert.deepEqual((await texts('big', '.added mark')).slice(0, 2), ['new0', 'new']);
  for (let clicks = 0; clicks < 3; clicks++) await file('big').locator('.fold button').last().click();
  assert.equal(await page.locator('.patch > .added').count(), 1600);
});

test('fewer lines are shown at once if they are long', async (t) => {
  const version = (name) => listOf(150, (index) => `row ${index} of the table: ${`${name} `.repeat(500)}\n`).join('');
  const { texts } = await openDiff(t, { table: [version('old'), version('new')] });
  assert.deepEqual(await texts('table', '.fold'), ['Show more of 126 removed lines', 'Show more of 126 added lines']);
});
