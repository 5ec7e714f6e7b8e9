// The versions of DeepSeek Harness's log that are written to the spec, on stand-ins for its sessions.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { commands } from '../../src/hosts/dsh/commands.mjs';
import { cut } from '../../src/hosts/dsh/context.mjs';

function standIn(version) {
  const prompt = (id) => ({ type: 'user/message', data: { id, source: { kind: 'user' } } });
  const reply = { type: 'assistant/message', data: {} };
  const events = [{ type: 'system/message', data: {} }, prompt('a'), reply, prompt('b'), reply].map((event, seq) => ({ ...event, seq }));
  const appended = [];
  const append = (_type, data, placing) => appended.push({ kind: data.source.kind, ...placing });
  return { header: { version }, surface: { nodes: [0, 1, 2, 3, 4] }, snapshotEvents: () => events, append, appended };
}

for (const [version, kind] of [[3, 'plugin'], [4, 'plugin:turnback']]) {
  test(`version ${version} is cut in its own words, behind the system message`, () => {
    const session = standIn(version);
    cut(session, new Map([['a', true], ['b', true]]));
    assert.deepEqual(session.appended, [{ kind, surfaceOp: { op: 'replace', startSeq: 1, endSeq: 4 }, sourceEventSeqs: [1, 2, 3, 4] }]);
  });
}

test('an unknown version is left alone, and the person is told', async () => {
  const session = standIn(9);
  const [undo] = commands(() => assert.fail('turnback was asked'));
  const { kind, text } = await undo.handler({ agent: { session }, rawInput: '' });
  assert.deepEqual([kind, session.appended], ['error', []]);
  assert.match(text, /does not know version 9/);
});
