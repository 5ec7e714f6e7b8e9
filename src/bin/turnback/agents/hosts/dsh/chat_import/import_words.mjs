// What `/import` says, in each language of the harness's page.

export const WORDS = {
  en: {
    imported: (/** @type {number} */ count) => `Imported ${count} ${count === 1 ? 'chat' : 'chats'}.`,
    reload: ' Reload the page to see the new sessions.',
    known: 'Already imported: ',
    empty: 'Empty: ',
    uploads: 'Attached files left out: ',
    skipped: 'Skipped: ',
    usage: 'Usage: /import PATH',
    busy: 'An import is running. Wait for it to end.',
    failed: (/** @type {string} */ path) => `Cannot import ${path}: `,
  },
  zh: {
    imported: (/** @type {number} */ count) => `已导入 ${count} 个对话。`,
    reload: '刷新页面即可看到新会话。',
    known: '此前已导入：',
    empty: '空对话：',
    uploads: '未导入的附件：',
    skipped: '已跳过：',
    usage: '用法：/import 路径',
    busy: '正在导入，请等待完成。',
    failed: (/** @type {string} */ path) => `无法导入 ${path}：`,
  },
};
