// `/import` in the real DeepSeek Harness.

import assert from 'node:assert/strict';
import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { chat, inOlderFormat, question, reply, version3, zip } from './exports.js';
import { acceptImages, Harness, picture, write } from './harness.js';

test('importing chats into DeepSeek Harness', async (t) => {
  const harness = await Harness.start(t, acceptImages);
  const { sandbox, model } = harness;
  await harness.open();
  const listed = async () => (await harness.api('session.list', {})).items;
  const openTitled = async (title) => harness.open((await listed()).find((item) => JSON.stringify(item).includes(`"${title}"`)).sessionId);

  /** What the model was sent before the newest prompt. */
  function history() {
    const { messages } = JSON.parse(model.requests.at(-1));
    const said = messages.filter(({ role }) => role !== 'system').map(({ content }) => content[0]?.type ? content.map((part) => part.text ?? '(image)').join(' ') : content);
    return said.slice(0, said.findLastIndex((text) => /#[a-z]+#/.test(text)));
  }

  await t.test('keeps what was said on the shown branch, and the session can be continued and undone', async () => {
    const files = [{ file_name: 'dot.png', is_image: true, export_path: 'chat_sessions/a_files/1_dot.png' }, { file_name: 'paper.pdf', export_path: null }];
    const messages = [
      ...[question('one', { type: 'FILE', files }), reply('first answer[citation:1]', 'FINISHED', { type: 'SEARCH', results: [{ cite_index: 1, url: 'https://example.com/' }] }, { type: 'THINK', content: 'hm' }, { type: 'TIP', content: 'a tip' })],
      ...[question('two'), reply('server busy', 'FAILED')],
      ...[question('filtered'), reply('withdrawn', 'CONTENT_FILTER')],
      ...[question('three'), reply('', 'FINISHED', { type: 'TEMPLATE_RESPONSE', content: 'canned' })],
      ...[question('four'), reply('stopped half', 'INCOMPLETE'), { ...reply('another branch'), parent_id: 9 }],
    ];
    const looped = chat('loop', [{ ...question('round'), parent_id: 2 }, reply('and round')]);
    const more = { 'chat_sessions/a_files/1_dot.png': picture(1), 'chat_sessions/broken.json': '{"id": ' };
    const path = version3(sandbox, [chat('a', messages, { current_message_id: 10 }), looped, chat('empty', [])], more);
    assert.match(await harness.command(`/import "${path}"`), /Imported 1 chat\.[^]*Empty: 1\n.*left out: 1\nSkipped: 2\n.*broken.json: it is not valid JSON\n.*form a loop/);
    await harness.restart();
    const sessions = (await listed()).length;
    assert.match(await harness.command(`/import ${path}`), /Imported 0 chats.\nAlready imported: 1/);
    assert.equal((await listed()).length, sessions);

    await openTitled('Chat a');
    await harness.turn('more', write('new.txt', 'new'));
    assert.deepEqual(history(), ['(image) one', 'first answer[[1]](https://example.com/)', 'two', 'three', 'four', 'stopped half']);
    await harness.command(`/undo ${(await harness.command('/turns')).match(/(\d+) +two/)[1]}`);
    await harness.restart();
    await harness.turn('again');
    assert.deepEqual([history().slice(0, 2), history().length, sandbox.read('new.txt')], [['(image) one', 'first answer[[1]](https://example.com/)'], 3, [null]]);
  });

  await t.test('reads the older format, packed or not', async () => {
    const long = `a "quoted" \\ ]} 中文 ${'x'.repeat(200_000)}`;
    const forked = inOlderFormat(chat('b', [question('old'), reply('old answer'), { ...question('edited'), parent_id: null }, reply(long), question('last'), reply('bye')]));
    assert.match(await harness.command(`/import ${zip(sandbox, { 'conversations.json': [forked, { id: 'odd' }] })}`), /Imported 1 chat[^]*chat 2: it is no chat/);
    writeFileSync(join(sandbox.root, 'my chats.json'), `\ufeff${JSON.stringify([forked, { ...forked, id: 'c', title: null }], null, 1).replaceAll('\n', '\r\n')}`);
    assert.match(await harness.command('/import my chats.json'), /Imported 1 chat.*\nAlready imported: 1$/);
    await openTitled('Chat b');
    assert.match(await harness.command('/undo'), /Undid turn \d+: last/);
    await harness.turn('more');
    assert.deepEqual([history().slice(0, 2), history().length], [['edited', long], 3]);
  });

  await t.test('refuses what is no export, or is past a limit', async () => {
    const refusal = async (path, bytes) => (bytes && writeFileSync(join(sandbox.root, path), bytes), harness.command(`/import ${path}`));
    const good = readFileSync(zip(sandbox, { 'conversations.json': [] }));
    assert.match(await refusal('missing.zip'), /Cannot import missing.zip: .*no such file/);
    assert.match(await refusal('kept.txt'), /no export/);
    assert.match(await refusal('.'), /no export/);
    assert.match(await refusal('user.json', '[]'), /no export/);
    assert.match(await refusal('cut.json', '[{"id": "x'), /cut short/);
    assert.match(await refusal('cut.zip', good.subarray(0, 60)), /damaged or cut short/);
    assert.match(await refusal(zip(sandbox, { 'manifest.json': { export_format_version: 4 } })), /version 4/);
    const sizeField = good.indexOf('PK\x01\x02') + 24;
    good.writeUInt32LE(257 << 20, sizeField);
    assert.match(await refusal('entry.zip', good), /limit of 256 MiB/);
    good.writeUInt32LE(1, sizeField);
    assert.match(await refusal('understated.zip', good), /damaged/);
    truncateSync(join(sandbox.root, 'entry.zip'), 513 << 20);
    assert.match(await refusal('entry.zip'), /limit of 512 MiB/);
  });
});
