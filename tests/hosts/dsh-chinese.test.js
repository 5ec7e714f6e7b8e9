// Putting turnback's words into Chinese, while people's own stay as they are.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { questionInChinese, textInChinese } from '../../src/bin/turnback/agents/hosts/dsh/chinese/translate.mjs';

test('a line is translated around what it quotes, or else kept', () => {
  const lines = {
    'Undid turn 7: Back, Cancel {1} $&': '已撤销轮次 7：Back, Cancel {1} $&',
    '7  fix it  (again)  (3 files, 1 commit, undone)': '7  fix it  (again)（3 个文件，1 次提交，已撤销）',
    '  restored no files': '  已恢复 no files',
    '  - .git: reset main': '  - .git: reset main',
    'Something new, in English.': 'Something new, in English.',
  };
  for (const [english, chinese] of Object.entries(lines)) assert.equal(textInChinese(english), chinese);
});

test("a diff and a file's name are not translated", () => {
  const options = [{ kind: 'file', label: 'Back' }, { kind: 'back', label: 'Back' }];
  const asked = questionInChinese({ kind: 'diff', title: 'Diff of turn 2: go', details: ' Cancel', options });
  assert.deepEqual([asked.title, asked.details, asked.options.map(({ label }) => label)], ['轮次 2 的改动：go', ' Cancel', ['Back', '返回']]);
});
