// Finding one's way on the timeline page: searching, going back, and the focus.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { screenshot } from './browser.js';
import { button, emptyTurns, openPage, turn } from './page.js';
import { Sandbox } from './sandbox.js';

async function twoSessions(t) {
  const sandbox = new Sandbox(t);
  sandbox.env.TURNBACK_SESSION = 'yesterday';
  turn(sandbox, 'Write the parser', ['bash', { command: 'mkdir -p src/csv; echo one >src/csv/Reader.js' }]);
  sandbox.env.TURNBACK_SESSION = 'today';
  turn(sandbox, 'Edit', ['bash', { command: 'echo two >kept.txt' }]);
  turn(sandbox, 'Add', ['bash', { command: 'echo three >added' }]);
  sandbox.turnback('undo');
  const page = await openPage(t, sandbox);
  await page.locator('.turn.undone').waitFor();
  return { sandbox, page };
}

async function search(page, words) {
  await page.getByRole('searchbox').fill(words);
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: `Prompts with “${words}”` }).waitFor();
}

test('Redo takes back an undo that was made from a search result', async (t) => {
  const { sandbox, page } = await twoSessions(t);
  await search(page, 'parser');
  await page.locator('.undo').click();
  await button(page, 'Undo').click();
  await page.locator('.turn.undone').waitFor();
  await page.locator('#redo').click();
  await page.locator('#preview', { hasText: 'Session yesterday' }).waitFor();
  await button(page, 'Redo').click();
  await page.locator('#message', { hasText: 'Redid' }).waitFor();
  assert.deepEqual(sandbox.read('src/csv/Reader.js', 'added'), ['one', null]);
});

test('Back returns to the first session, and a bare name finds its file', async (t) => {
  const { page } = await twoSessions(t);
  await page.locator('#sessions a', { hasText: 'yesterday' }).click();
  await page.getByRole('heading', { name: 'Write the parser' }).waitFor();
  await page.goBack();
  await page.getByRole('heading', { name: 'Edit' }).waitFor();

  const found = { csv: 'src/csv', 'csv/Reader.js': 'src/csv/Reader.js', './kept.txt': './kept.txt', 'reader.js': 'src/csv/Reader.js' };
  for (const [words, path] of Object.entries(found)) {
    await search(page, words);
    assert.equal(await page.locator('.files').textContent(), `History of ${path}`);
  }
  await screenshot(page, 'search');
  await page.locator('.files a').click();
  await page.getByRole('heading', { name: 'Write the parser' }).waitFor();
});

test('the focus never hides under the top bar', async (t) => {
  const sandbox = new Sandbox(t);
  emptyTurns(sandbox, 20);
  const page = await openPage(t, sandbox, { viewport: { width: 1100, height: 400 } });
  const coveredPixels = async () => {
    await new Promise(requestAnimationFrame);
    return document.getElementById('bar').getBoundingClientRect().bottom - document.activeElement.getBoundingClientRect().top;
  };
  for (const key of ['Shift+Tab', 'k']) {
    await page.locator('.undo').last().focus();
    for (let presses = 0; presses < 18; presses++) {
      await page.keyboard.press(key);
      assert.ok((await page.evaluate(coveredPixels)) <= 0, `${key} ${presses}`);
    }
  }
});
