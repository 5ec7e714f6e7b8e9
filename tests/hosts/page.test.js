// What can be done from the timeline page, in headless Chromium.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { screenshot } from './browser.js';
import { button, emptyTurns, isInWindow, openPage, turn } from './page.js';
import { Sandbox, TURNBACK, until } from './sandbox.js';

test('undo, a conflict and redo', async (t) => {
  const sandbox = new Sandbox(t);
  sandbox.sh(String.raw`mkdir src; printf 'export function parse(text) {\n  return text.split(",");\n}\n' >src/csv.js`);
  const edit = ['edit', { file_path: 'src/csv.js' }, `perl -pi -e 's/;/.map((cell) => cell.trim());/' src/csv.js`];
  turn(sandbox, 'Trim the spaces around each cell', edit, ['bash', { command: 'npm test' }, 'true']);
  const page = await openPage(t, sandbox);
  turn(sandbox, 'Tidy up the project', ['bash', { command: 'mv src lib && echo tidied >kept.txt' }]);
  const newest = page.locator('.turn', { hasText: 'Tidy up' });

  await newest.locator('.undo').click();
  await button(page, 'Undo').click();
  await page.locator('.turn.undone').waitFor();
  assert.equal(sandbox.sh('ls; cat kept.txt'), 'kept.txt\nsrc\noriginal\n');
  for (const part of ['.tools', '.diff']) await page.locator(`.turn.visible ${part} > summary`).click();
  await page.locator('mark', { hasText: 'cell.trim()' }).waitFor();
  // The message also goes by itself.
  await page.getByRole('button', { name: 'Dismiss' }).evaluateAll((buttons) => buttons[0]?.click());
  await screenshot(page, 'timeline');

  await page.keyboard.press('r');
  await button(page, 'Redo').waitFor();
  await page.keyboard.press('Enter');
  await newest.locator('.undo').waitFor();
  assert.deepEqual(sandbox.read('kept.txt'), ['tidied']);

  await newest.locator('.undo').click();
  await button(page, 'Undo').waitFor();
  sandbox.sh('echo mine >kept.txt');
  await button(page, 'Undo').click();
  await page.getByText('Things changed after the preview').waitFor();
  assert.deepEqual(await page.locator('#preview .patch .text').allTextContents(), ['There now:', 'mine', 'Would become:', 'original']);
  assert.deepEqual([await button(page, 'Undo').isDisabled(), sandbox.sh('ls')], [true, 'kept.txt\nlib\n']);
  await page.emulateMedia({ colorScheme: 'dark' });
  await screenshot(page, 'conflict');
  await page.getByLabel('Keep these files').check();
  await button(page, 'Undo').click();
  await page.locator('.turn.undone').waitFor();
  assert.equal(sandbox.sh('ls; cat kept.txt'), 'kept.txt\nsrc\nmine\n');
});

test('what an undo leaves is returned on request, in the preview or afterwards', async (t) => {
  const sandbox = new Sandbox(t);
  turn(sandbox, 'Good', ['bash', { command: 'echo good >good.txt' }]);
  turn(sandbox, 'Bad', ['bash', { command: 'echo bad >bad.txt' }]);
  sandbox.sh('rm kept.txt; echo mine >notes.txt');
  const page = await openPage(t, sandbox);
  await page.locator('.turn', { hasText: 'Bad' }).locator('.undo').click();
  await page.locator('#preview .left li', { hasText: 'kept.txt' }).getByRole('button').click();
  await button(page, 'Undo').click();
  await page.getByText('Still different from before: notes.txt.').waitFor();
  assert.equal(sandbox.sh('ls'), 'good.txt\nkept.txt\nnotes.txt\n');
  await page.getByRole('button', { name: 'Return these too' }).click();
  await button(page, 'Undo').click();
  await page.getByText('Undid what the last undo left').waitFor();
  assert.equal(sandbox.sh('ls'), 'good.txt\nkept.txt\n');
});

test('git goes back on request', async (t) => {
  const sandbox = new Sandbox(t);
  sandbox.sh('git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m start; git branch topic');
  turn(sandbox, 'Tidy the branches', ['bash', { command: 'git branch -D topic' }]);
  const page = await openPage(t, sandbox);
  const apply = button(page, 'Undo');
  await page.locator('.turn', { hasText: 'deleted the branch topic' }).locator('.undo').click();
  await apply.waitFor();
  assert.ok(await apply.isDisabled());
  await page.getByLabel('Return git to how it was').click();
  await page.getByText('Taken back in git').waitFor();
  await screenshot(page, 'git');
  await apply.click();
  await page.locator('.turn.undone').waitFor();
  assert.equal(sandbox.sh('git branch --list topic').trim(), 'topic');
});

test('conflict markers are a further choice', async (t) => {
  const sandbox = new Sandbox(t);
  turn(sandbox, 'Edit', ['bash', { command: 'echo agent >kept.txt; head -c 1 /dev/zero >logo' }]);
  sandbox.sh('echo mine | tee kept.txt >>logo');
  const page = await openPage(t, sandbox);
  await page.locator('.undo').click();
  await page.getByLabel('conflict markers').check();
  await button(page, 'Undo').click();
  await page.locator('#message', { hasText: 'conflict markers in kept.txt.Left as found: logo.' }).waitFor();
  assert.match(sandbox.read('kept.txt')[0], /^<{7}.*\nmine\n[^]*={7}\noriginal\n>{7}/);
});

test('a turn, a call or one file is reverted, and an undone turn is brought back', async (t) => {
  const sandbox = new Sandbox(t);
  turn(sandbox, 'First', ['bash', { command: 'echo a >a; echo b >b' }], ['bash', { command: 'echo c >c' }]);
  turn(sandbox, 'Second', ['bash', { command: 'echo d >d; mkdir empty' }]);
  turn(sandbox, 'Third', ['bash', { command: 'echo e >e' }]);
  sandbox.turnback('undo');
  turn(sandbox, 'Why did you do that?');
  const page = await openPage(t, sandbox);
  const card = (prompt) => page.locator('.turn', { has: page.getByRole('heading', { name: prompt, exact: true }) });
  const confirm = async (verb, said, left) => {
    await button(page, verb).click();
    await page.locator('#message', { hasText: said }).waitFor();
    assert.equal(sandbox.sh('echo $(ls)').trim(), left);
  };

  await card('Third').getByRole('button', { name: 'Bring back' }).click();
  await confirm('Bring back', 'Brought back turn', 'a b c d e empty kept.txt');

  await card('Second').getByText('1 folder changed').click();
  await card('Second').getByText('empty/').waitFor();
  await card('Second').getByRole('button', { name: 'Revert', exact: true }).click();
  await confirm('Revert', 'Reverted turn', 'a b c e kept.txt');

  await card('First').locator('.diff > summary').click();
  await card('First').getByRole('button', { name: 'Revert file' }).first().click();
  await confirm('Revert', 'Reverted one file of turn', 'b c e kept.txt');

  await card('First').locator('.tools > summary').click();
  await card('First').getByRole('button', { name: 'Revert call' }).last().click();
  await confirm('Revert', 'Reverted one call of turn', 'b e kept.txt');
});

test("a search and a file's history span the sessions", async (t) => {
  const sandbox = new Sandbox(t);
  sandbox.env.TURNBACK_SESSION = 'yesterday';
  turn(sandbox, 'Rewrite the Parser', ['bash', { command: 'echo one >kept.txt' }]);
  sandbox.env.TURNBACK_SESSION = 'today';
  turn(sandbox, 'Speed it up', ['bash', { command: 'echo two >kept.txt' }]);
  const page = await openPage(t, sandbox);
  await page.locator('.turn').waitFor();
  await page.keyboard.press('/');
  await page.keyboard.type('parser\n');
  await page.locator('.turn', { hasText: 'yesterday' }).locator('.diff > summary').click();
  assert.deepEqual(await page.locator('.prompt').allTextContents(), ['Rewrite the Parser']);

  await page.getByRole('link', { name: 'History', exact: true }).click();
  await page.locator('.turn', { hasText: 'Speed it up' }).getByText('What changed').click();
  await page.locator('.added', { hasText: 'two' }).waitFor();
  assert.deepEqual(await page.locator('.prompt').allTextContents(), ['Speed it up', 'Rewrite the Parser']);
  await screenshot(page, 'history');
  await page.getByRole('button', { name: 'Restore to before this' }).last().click();
  await page.locator('#preview', { hasText: 'Session yesterday' }).waitFor();
  await button(page, 'Restore').click();
  await page.getByText('Changed by a restore').waitFor();
  assert.deepEqual(sandbox.read('kept.txt'), ['original']);
});

test('the dialog shows progress, cannot be cancelled once it writes, and keeps a refusal in view', async (t) => {
  const sandbox = new Sandbox(t);
  turn(sandbox, 'Generate', ['bash', { command: 'for n in $(seq 500); do echo $n >file-$n; done' }]);
  const page = await openPage(t, sandbox);
  const dialog = page.locator('#preview');
  await page.evaluate(() => (location.hash = 'session=default'));
  await page.locator('.undo').click();
  await dialog.getByText('Session default (“Generate”) · 500 files to delete').waitFor();
  for (const part of ['h2', '.primary']) assert.ok(await isInWindow(dialog.locator(part)), part);
  await screenshot(page, 'large');
  await page.goBack();
  await dialog.waitFor({ state: 'hidden' });

  const busy = sandbox.start(TURNBACK, ['run', '--', 'sh', '-c', 'echo started; sleep 600']);
  await until('the command runs', () => busy.output.includes('started'));
  await page.locator('.turn', { hasText: 'Generate' }).locator('.undo').click();
  await button(page, 'Undo').click();
  await dialog.getByText('is busy with call').waitFor();
  assert.doesNotMatch(await dialog.textContent(), /--/);
  await button(page, 'Go ahead anyway').click();
  await button(page, 'Undo').waitFor();

  const release = Promise.withResolvers();
  await page.route('**/api', async (route) => {
    if (route.request().postDataJSON().params.plan) await release.promise;
    await route.continue();
  });
  await button(page, 'Undo').click();
  await dialog.getByText('Writing the files').waitFor();
  assert.ok(await button(page, 'Cancel').isDisabled());
  for (let presses = 0; presses < 3; presses++) await page.keyboard.press('Escape');
  await dialog.getByRole('progressbar').waitFor();
  release.resolve();
  await page.locator('#message', { hasText: 'Undid 2 turns, and changed 500 files.' }).waitFor();
  assert.equal(sandbox.sh('ls'), 'kept.txt\n');
});

test('a session that was shown can be removed, and then reads as unknown', async (t) => {
  const sandbox = new Sandbox(t);
  turn(sandbox, 'Edit', ['bash', { command: 'echo agent >kept.txt' }]);
  const page = await openPage(t, sandbox);
  await page.locator('.turn').waitFor();
  // A request that is under way holds the session for a moment.
  await until('it is removed', () => sandbox.turnback('gc', '--keep-days', '0').removed.length > 0);
  await page.getByText('There is no session "default" in this workspace').waitFor();
  assert.equal(await page.locator('.turn').count(), 0);
});

test('a thousand turns and a huge diff are shown a part at a time', async (t) => {
  const sandbox = new Sandbox(t);
  emptyTurns(sandbox, 1000);
  turn(sandbox, 'generate', ['bash', { command: 'seq 200000 >huge; for n in $(seq 2000); do echo $n >small-$n; done' }]);
  const page = await openPage(t, sandbox);
  await page.locator('.diff > summary').click();
  await page.locator('.file > summary .path', { hasText: 'huge' }).click();
  await page.getByText('Show more of 199,600 added lines').waitFor();
  await screenshot(page, 'huge');
  assert.equal(await page.locator('.turn').count(), 100);
  assert.ok((await page.locator('*').count()) < 10_000);
  await page.locator('#older').click();
  await until('300 are shown', async () => (await page.locator('.turn').count()) === 300);
});
