// Measures what turnback adds to each tool call in the real Claude Code, in a terminal, where its mod runs too.
// Run it on a quiet machine. TURNBACK may name the program, and ROUNDS and CALLS set the length:
//
//     tests/hosts/run measure-calls.js

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { setUpClaude } from './agents.js';
import { Model } from './model.js';
import { Sandbox, TURNBACK } from './sandbox.js';
import { Terminal } from './terminal.js';

const ROUNDS = Number(process.env.ROUNDS ?? 5);
const CALLS = Number(process.env.CALLS ?? 30);
/** The arguments of each tool's call with a given number. */
const TOOLS = {
  Read: (root, number) => ({ file_path: join(root, `old-${number}`) }),
  Write: (root, number) => ({ file_path: join(root, `new-${number}`), content: 'new\n' }),
  Bash: () => ({ command: 'sh slow.sh', description: 'work' }),
};
const REMOVE_MOD = 'rm -r ~/.claude/skills/turnback';
/** For each column: what is changed after `turnback install`, and whether the calls are still recorded. */
const SETUPS = [
  { label: 'Without turnback', records: false, change: (sandbox) => sandbox.turnback('uninstall', 'claude') },
  {
    // This is what Claude Code itself takes to run the same hooks, which no change to turnback's program can save.
    label: 'Empty hooks',
    records: false,
    change: (sandbox) => sandbox.sh(`${REMOVE_MOD}; sed -i 's|${TURNBACK}|/bin/true|' ~/.claude/settings.json`),
  },
  { label: 'Hooks alone', records: true, change: (sandbox) => sandbox.sh(REMOVE_MOD) },
  { label: 'Hooks and mod', records: true, change: () => {} },
];

const median = (values) => values.toSorted((one, other) => one - other)[values.length >> 1];

/** Runs one conversation. Returns, for each tool, the milliseconds from each of the model's requests to the next. */
async function converse(t, { change, records }) {
  const [sandbox, model] = [new Sandbox(t), await Model.start(t)];
  delete sandbox.env.TURNBACK_QUICK_TOOL_MS;
  sandbox.sh(`echo 'echo more >>kept.txt' >slow.sh; for n in $(seq 0 ${CALLS}); do echo $n >old-$n; done`);
  const claude = setUpClaude(sandbox, model);
  change(sandbox);
  const terminal = new Terminal(sandbox, claude, ['--permission-mode', 'default']);
  await terminal.shows(/for shortcuts/);
  const gaps = {};
  for (const [tool, argumentsOf] of Object.entries(TOOLS)) {
    const name = tool.toLowerCase();
    const calls = Array.from({ length: CALLS }, (_, number) => [tool, argumentsOf(sandbox.root, number)]);
    await terminal.say(model.script(name, ...calls));
    await terminal.until('the calls are made', () => model.finished.has(name));
    const times = model.times.slice(-CALLS - 1);
    gaps[tool] = times.slice(1).map((time, index) => time - times[index]);
    await terminal.rests();
  }
  assert.deepEqual(sandbox.read(`new-${CALLS - 1}`), ['new']);
  if (records) {
    const recorded = sandbox.turnback('log').turns.map((turn) => turn.calls.length);
    assert.deepEqual(recorded.slice(1), [CALLS, CALLS]);
  }
  return gaps;
}

test('the time of a call', async (t) => {
  const columns = SETUPS.map((setup) => ({ ...setup, runs: [] }));
  // They take turns, so that a busy moment slows them all alike.
  for (let round = 1; round <= ROUNDS; round++) {
    for (const column of columns) {
      await t.test(`${column.label}, round ${round}`, async (run) => void column.runs.push(await converse(run, column)));
    }
  }
  console.log(`| Median call, ms | ${columns.map(({ label }) => label).join(' | ')} |\n|---|${'--:|'.repeat(columns.length)}`);
  for (const tool of Object.keys(TOOLS)) {
    const [without, ...others] = columns.map(({ runs }) => median(runs.flatMap((gaps) => gaps[tool])));
    const added = others.map((time) => `${time < without ? '' : '+'}${(time - without).toFixed(1)}`);
    console.log(`| ${tool} | ${without.toFixed(1)} | ${added.join(' | ')} |`);
  }
});
