// Measures both errors of attribution on a clone of this repository, through Claude Code's hooks.
// Run it on Linux, with cargo, rustfmt, Python and this folder's packages installed:
//
//     node tests/hosts/measure-whose.js [ROUNDS]

import { execFileSync, fork, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Sandbox, TURNBACK } from './sandbox.js';

const ROUNDS = Number(process.argv[2] ?? 3);
/** The person does something this often, on average. */
const ACT_EVERY_MS = 350;
const PAUSE = 'import glob, os, time\ndef pause(n):\n    for _ in range(n): print("working"); time.sleep(0.05)\n';
/** Scripts that the commands run. Some work out their paths in ways that no reading can follow. */
const FILES = {
  'build.sh': 'timeout 2 cargo build --offline',
  'stamp.py': `${PAUSE}pause(12); open("VERSION.txt", "w").write("2"); pause(12)`,
  'scaffold.py': `${PAUSE}pause(12); p = os.path.join("docs", str(7 * 6) + os.extsep + "md"); open(p, "w").write("new"); print("Created", p); pause(12)`,
  'opaque.py': `${PAUSE}for p in sorted(glob.glob("src/store/*"))[:3]: pause(8); t = open(p).read(); open(p, "w").write("//\\n" + t)`,
  'prune.py': `${PAUSE}pause(12); os.remove(max(glob.glob("src/store/*"))); pause(12)`,
  'codemod.py': `${PAUSE}pause(12)\nfor p in glob.glob("src/model/*"): t = open(p).read(); open(p, "w").write("//\\n" + t)\npause(12)`,
  'cache.py': `${PAUSE}os.makedirs("target", exist_ok=True)\nfor n in range(300): open(f"target/{n}", "w").write("x"); time.sleep(0.004)`,
  'package.json': '{}',
  'package/package.json': '{"name": "p", "version": "1.0.0"}',
};
/** Each command, with what is done beforehand, and how long it waits for approval. */
const COMMANDS = [
  ['rm docs/tour.md', '', 2500],
  ['sed -i s/turnback/x/ README.md && timeout 2 cargo test --offline'],
  ['sh build.sh'],
  ['cargo fmt && timeout 1 cargo check --offline', 'sed -i "s/^    / /" src/plan/*.rs'],
  ['eslint --fix --no-config-lookup --rule "quotes: error" src/bin/turnback/web'],
  ['npm install --offline --no-audit ./package'],
  ['git switch -q other && timeout 1 cargo check --offline'],
  ['tsc --ignoreConfig --allowJs --declaration --emitDeclarationOnly --outDir types src/bin/turnback/web/dom.js'],
  ...Object.keys(FILES).filter((name) => name.endsWith('.py')).map((name) => [`python3 -u ${name}`]),
];

/** The agent is a process of its own, so that the person's saves are not among its writes. */
function beTheAgent() {
  let turns = 0;
  const hook = (hook_event_name, fields) => {
    const input = JSON.stringify({ session_id: 'measured', cwd: process.cwd(), prompt_id: `${turns}`, hook_event_name, ...fields });
    execFileSync(TURNBACK, ['hook', 'claude'], { input });
  };
  process.on('disconnect', () => hook('SessionEnd'));
  process.on('message', async ({ command, wait }) => {
    const call = { tool_name: 'Bash', tool_input: { command }, tool_use_id: `${++turns}` };
    hook('UserPromptSubmit', { prompt: command });
    hook('PreToolUse', call);
    process.send('begun');
    await sleep(wait);
    const started = Date.now();
    const { stdout } = spawnSync('bash', ['-c', command], { encoding: 'utf8' });
    process.send('ran');
    hook('PostToolUse', { ...call, tool_response: { stdout }, duration_ms: Date.now() - started });
    hook('Stop');
    process.send('ended');
  });
  hook('SessionStart');
}

let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;

const save = (file) => writeFileSync(file, `// mine\n${readFileSync(file)}`);
/** What the person does. Each takes the files that it needs from `next`, and returns the paths that it changed. */
const ACTS = [
  (next, file = next()) => (save(file), [file]),
  (next, file = next()) => (writeFileSync(`${file}~`, `// mine\n${readFileSync(file)}`), renameSync(`${file}~`, file), [file]),
  (next, file = next()) => (appendFileSync(file, '// mine\n'), [file]),
  (next, file = `${next()}.txt`) => (writeFileSync(file, 'my notes\n'), [file]),
  (next, file = next()) => (renameSync(file, `${file}.new`), [file, `${file}.new`]),
  (next, file = next()) => (rmSync(file), [file]),
  (next, files = [next(), next(), next(), next(), next()]) => (files.forEach(save), files),
];

/** Prints a row of the table. Without a helper there are no file events and no process counters. */
async function measure(hasHelper) {
  const cleanups = [];
  const sandbox = new Sandbox({ after: (cleanup) => cleanups.push(cleanup) });
  const tools = join(import.meta.dirname, 'node_modules/.bin');
  const { CARGO_HOME = join(homedir(), '.cargo'), RUSTUP_HOME = join(homedir(), '.rustup') } = process.env;
  Object.assign(sandbox.env, { CARGO_HOME, RUSTUP_HOME, TURNBACK, PATH: `${tools}:${process.env.PATH}` });
  delete sandbox.env.TURNBACK_QUICK_TOOL_MS;
  if (!hasHelper) sandbox.env.TURNBACK_HELPER_IDLE_SECONDS = '0';
  sandbox.sh(`git -C '${import.meta.dirname}/../..' archive HEAD | tar x; echo node_modules >>.gitignore; mkdir package mine
    for n in $(seq 99); do echo "// $n" >mine/$n.rs; done`);
  process.chdir(sandbox.root);
  for (const [name, text] of Object.entries(FILES)) writeFileSync(name, text);
  sandbox.sh(`commit() { git add -A; git -c user.name=person -c user.email=person@example.com commit -qm "$1"; }
    commit start; git branch -M main; git switch -qc other; echo >>README.md; rm LICENSE; commit other; git switch -q main`);
  const agent = fork(import.meta.filename, ['agent'], { cwd: sandbox.root, env: sandbox.env });
  const hears = (word) => new Promise((resolve) => agent.on('message', (heard) => heard === word && resolve()));
  const contents = () => new Set(sandbox.sh('git ls-files -coz --exclude-standard | xargs -0 cksum 2>/dev/null || true').split('\n'));

  const total = { acts: 0, taken: 0, asked: 0, lone: 0, questions: 0, files: 0, missed: 0 };
  for (let round = 0; round < 2 * ROUNDS; round++) {
    const isAlone = round % 2 === 1;
    for (const [command, beforehand = '', wait = 0] of COMMANDS) {
      sandbox.sh(`git reset -q --hard; git switch -q main; git clean -qfd; ${beforehand}`);
      const before = contents();
      agent.removeAllListeners('message');
      const [begun, ran, ended] = ['begun', 'ran', 'ended'].map(hears);
      agent.send({ command, wait });
      await begun;
      const acts = [];
      let used = 0;
      while (!isAlone && used < 90 && (await Promise.race([ran, sleep(-Math.log(random()) * ACT_EVERY_MS, true)]))) {
        acts.push(ACTS[Math.floor(random() * ACTS.length)](() => `mine/${++used}.rs`));
      }
      await ended;
      const preview = sandbox.turnback('undo', '--dry-run', '--git', 'keep');
      const asked = (path) => preview.conflicts.some((note) => note.path === path);
      const taken = (path) => !asked(path) && preview.files.some((note) => note.path === path);
      const found = { acts: acts.length, taken: acts.filter((paths) => paths.some(taken)).length, asked: acts.filter((paths) => paths.some(asked)).length };
      const changed = new Set([...before.symmetricDifference(contents())].map((line) => line.split(' ')[2]));
      if (isAlone && changed.size > 0) {
        const missed = [...changed].filter((path) => !asked(path) && !taken(path)).length;
        Object.assign(found, { lone: 1, questions: Number(preview.conflicts.length > 0), files: changed.size, missed });
      }
      for (const [name, count] of Object.entries(found)) total[name] += count;
      if (found.taken || found.questions || found.missed) console.error(command, found);
    }
  }
  const share = (part, whole) => `${total[part]} of ${total[whole]}`;
  const figures = [share('taken', 'acts'), share('asked', 'acts'), share('questions', 'lone'), share('missed', 'files')];
  console.log(`| ${hasHelper ? 'With' : 'Without'} | ${figures.join(' | ')} |`);
  agent.disconnect();
  await once(agent, 'exit');
  process.chdir(import.meta.dirname);
  await Promise.all(cleanups.map((cleanup) => cleanup()));
}

if (process.argv[2] === 'agent') {
  beTheAgent();
} else {
  console.log("| Helper | The person's acts taken back unasked | Asked about | Lone turns with a question | The agent's files missed |");
  for (const hasHelper of [true, false]) await measure(hasHelper);
}
