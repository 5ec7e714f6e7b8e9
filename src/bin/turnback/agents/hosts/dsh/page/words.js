// The page's own words. Questions and answers arrive already worded.

import { ctx } from './harness.js';

export const WORDS = {
  en: {
    language: 'en',
    undo: 'Undo from here',
    redo: 'Redo',
    undone: 'Undone',
    undoneOne: '1 turn is undone. You can redo it until your next message.',
    undoneMany: '{count} turns are undone. You can redo them until your next message.',
    running: 'Running…',
    warned: 'Not everything was taken back',
    refused: 'Nothing was changed',
    close: 'Close',
  },
  zh: {
    language: 'zh',
    undo: '从这里撤销',
    redo: '重做',
    undone: '已撤销',
    undoneOne: '已撤销 1 轮对话，发送下一条消息前可以重做。',
    undoneMany: '已撤销 {count} 轮对话，发送下一条消息前可以重做。',
    running: '正在执行…',
    warned: '部分内容未能撤销',
    refused: '未做任何更改',
    close: '关闭',
  },
};

/** @param {keyof typeof WORDS.en} key @param {object} [values] @returns {string} */
export const t = (key, values) => ctx.locale.bind('turnback')(key, values);
