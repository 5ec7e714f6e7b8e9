// The choices in the timeline page's preview, and what must not count as one.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { screenshot } from './browser.js';
import { button, openPage, turn } from './page.js';
import { Sandbox } from './sandbox.js';

const GIT = { undo: 'Return git to how it was', keep: 'leave git as it is' };
const CONFLICTS = { keep: 'Keep these files', markers: 'conflict markers', overwrite: 'Overwrite them' };

function repository(t) {
  const sandbox = new Sandbox(t);
  sandbox.sh('git config user.name a; git config user.email a@example.com; git switch -qc start; git add .; git commit -qm start');
  return sandbox;
}

const commitOnABranch = (sandbox, prompt) =>
  turn(sandbox, prompt, ['bash', { command: 'git switch -qc topic; echo agent >kept.txt; git commit -qam agent' }]);

/** Checks the choices that the dialog offers, once it has its plan. */
async function assertOffered(page, expected) {
  await button(page, 'Undo').waitFor();
  const labels = await page.locator('#preview label').allTextContents();
  assert.deepEqual(labels.map((label) => expected.find((text) => label.includes(text)) ?? label), expected);
}

test('each git choice goes with each conflict choice', async (t) => {
  const sandbox = repository(t);
  const page = await openPage(t, sandbox);
  const results = { keep: /^mine$/, markers: /^<{7}.*\nmine\n[^]*original\n>{7}/, overwrite: /^original$/ };
  for (const [git, gitLabel] of Object.entries(GIT)) {
    for (const [onConflict, conflictLabel] of Object.entries(CONFLICTS)) {
      const prompt = `Commit, then ${git} and ${onConflict}`;
      commitOnABranch(sandbox, prompt);
      sandbox.sh('echo mine >kept.txt');
      await page.locator('.turn', { hasText: prompt }).locator('.undo').click();
      await assertOffered(page, [...Object.values(GIT), ...Object.values(CONFLICTS)]);
      await page.getByLabel(gitLabel).click();
      await page.getByLabel(conflictLabel).check();
      assert.ok((await page.locator('#preview .patch .text').allTextContents()).includes('mine'), prompt);
      if (git === 'undo' && onConflict === 'overwrite') await screenshot(page, 'git-and-conflict');
      await button(page, 'Undo').click();

      const said = await page.locator('#message', { hasText: 'Undid 1 turn' }).textContent();
      assert.equal(said.match(/Left as found: ([\w.]+)\./)?.[1], onConflict === 'keep' ? 'kept.txt' : undefined, said);
      assert.match(sandbox.read('kept.txt')[0], results[onConflict], prompt);
      assert.equal(sandbox.sh('git branch --show-current').trim(), git === 'undo' ? 'start' : 'topic', prompt);
      sandbox.sh('git switch -qf start; git update-ref -d refs/heads/topic');
    }
  }
});

test('a conflict in git is offered only what settles it, and is not called left once it is overwritten', async (t) => {
  const sandbox = repository(t);
  commitOnABranch(sandbox, 'Commit');
  sandbox.sh('echo mine >kept.txt; git commit -qam mine');
  const page = await openPage(t, sandbox);
  await page.locator('.undo').click();
  await page.getByLabel(GIT.undo).click();
  await page.getByLabel(CONFLICTS.overwrite).check();
  await assertOffered(page, [GIT.undo, GIT.keep, CONFLICTS.overwrite]);
  await page.getByText('Taken back in git').waitFor();
  await screenshot(page, 'conflict-in-git');
  await button(page, 'Undo').click();
  assert.doesNotMatch(await page.locator('#message', { hasText: 'Undid' }).textContent(), /Left as found/);
  assert.equal(sandbox.sh('git branch --show-current; cat kept.txt'), 'start\noriginal\n');
});

test('git that cannot be taken back is not offered', async (t) => {
  const sandbox = repository(t);
  commitOnABranch(sandbox, 'Commit');
  sandbox.sh('git switch -qc elsewhere');
  const page = await openPage(t, sandbox);
  await page.locator('.undo').click();
  await assertOffered(page, [GIT.keep]);
  await page.getByLabel(GIT.keep).click();
  await page.getByText('this stays in git').waitFor();
  await assertOffered(page, [GIT.keep]);
  await button(page, 'Undo').click();
  await page.locator('#message', { hasText: 'Undid' }).waitFor();
  assert.equal(await page.getByRole('button', { name: 'Return git too' }).count(), 0);
});

test('the preview names the jobs that it will stop', async (t) => {
  const sandbox = new Sandbox(t);
  sandbox.turnback('turn', 'begin', 'Serve');
  sandbox.turnback('call', 'begin', 'call', '--tool', 'bash', '--arguments', JSON.stringify({ command: 'sleep 600 &' }));
  const job = sandbox.start('sleep', ['600']);
  sandbox.turnback('call', 'end', 'call', '--job-pid', String(job.pid));
  const page = await openPage(t, sandbox);
  await page.locator('.undo').click();
  assert.equal(await page.locator('.jobs li').textContent(), `sleep 600 &process ${job.pid} will be stopped`);
  await screenshot(page, 'job');
  await button(page, 'Undo').click();
  await job.ended;
});

test('a held Enter opens the preview, and confirms nothing', async (t) => {
  const sandbox = new Sandbox(t);
  turn(sandbox, 'Edit', ['bash', { command: 'echo agent >kept.txt' }]);
  const page = await openPage(t, sandbox);
  await page.locator('.undo').focus();
  await page.keyboard.down('Enter');
  await page.locator('#preview .primary:focus').waitFor();
  for (let repeats = 0; repeats < 3; repeats++) await page.keyboard.down('Enter');
  assert.equal(await page.locator('#preview[open] .primary:enabled').count(), 1);
  await page.keyboard.up('Enter');
  await page.keyboard.press('Enter');
  await page.locator('.turn.undone').waitFor();
});
