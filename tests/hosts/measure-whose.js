// Measures both errors of attribution on a clone of this repository, through Claude Code's hooks.
// Run it as an ordinary user on Linux, with cargo, rustfmt and this folder's packages installed:
//
//     node tests/hosts/measure-whose.js

import { execFileSync, fork, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Sandbox, TURNBACK } from './sandbox.js';

const SAVES_PER_TURN = 5;
const BUILD = 'timeout 2 cargo build --offline';
/** Each with its number of turns, and with how long it first waits for approval. Each takes over 2 s. */
const BESIDE_THE_PERSON = [
  ['A wait for approval', 'sh -c "exit 0"', 10, 2200],
  ['Tests', 'timeout 2 cargo test --offline', 15, 0],
  ['A build', BUILD, 15, 0],
  ['A build inside a script', 'sh build.sh', 10, 0],
];
/** Each with what the person does beforehand. */
const ALONE = [
  ['cargo fmt', 'sed -i "s/^    / /" src/plan/*.rs src/log/*.rs'],
  ['eslint --fix --no-config-lookup --rule "quotes: error" src/bin/turnback/web', ''],
  ['npm install --offline --no-audit ./package', 'mkdir package; echo \'{"name":"p","version":"1.0.0"}\' >package/package.json; echo {} >package.json'],
  ['cargo generate-lockfile --offline', 'rm Cargo.lock'],
  ['tsc --ignoreConfig --allowJs --declaration --emitDeclarationOnly --outDir types src/bin/turnback/web/dom.js src/bin/turnback/web/api.js', ''],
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
    spawnSync('bash', ['-c', command]);
    hook('PostToolUse', { ...call, duration_ms: Date.now() - started });
    hook('Stop');
    process.send('ended');
  });
  hook('SessionStart');
}

let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;

/** The ways in which editors save. Each returns the path that it saved. */
const SAVES = [
  (file) => (writeFileSync(file, `// mine\n${readFileSync(file)}`), file),
  (file) => (writeFileSync(`${file}~`, `// mine\n${readFileSync(file)}`), renameSync(`${file}~`, file), file),
  (file) => (appendFileSync(file, '// mine\n'), file),
  (file) => (writeFileSync(`${file}.txt`, 'my notes\n'), `${file}.txt`),
];

async function measure() {
  const cleanups = [];
  const sandbox = new Sandbox({ after: (cleanup) => cleanups.push(cleanup) });
  const tools = join(import.meta.dirname, 'node_modules/.bin');
  const { CARGO_HOME = join(homedir(), '.cargo'), RUSTUP_HOME = join(homedir(), '.rustup') } = process.env;
  Object.assign(sandbox.env, { CARGO_HOME, RUSTUP_HOME, TURNBACK, PATH: `${tools}:${process.env.PATH}` });
  sandbox.sh(`git -C '${import.meta.dirname}/../..' archive HEAD | tar x; echo '${BUILD}' >build.sh; echo node_modules >>.gitignore
    git add -A; git -c user.name=person -c user.email=person@example.com commit -qm start`);
  const agent = fork(import.meta.filename, ['agent'], { cwd: sandbox.root, env: sandbox.env });
  process.chdir(sandbox.root);
  const sources = sandbox.sh('git ls-files src/session').trim().split('\n');
  /** Returns what undo would do. */
  const turn = async (command, wait, meanwhile) => {
    agent.send({ command, wait });
    await once(agent, 'message');
    await Promise.all([once(agent, 'message'), meanwhile?.()]);
    const preview = sandbox.turnback('undo', '--dry-run');
    sandbox.sh('git reset -q --hard; git clean -qfd');
    return preview;
  };

  console.log('| The person saves during | Saves | Left alone | Asked about | Taken back silently |');
  for (const [name, command, turns, wait] of BESIDE_THE_PERSON) {
    const counts = { left: 0, asked: 0, taken: 0 };
    for (let round = 0; round < turns; round++) {
      const save = async (_, index) => {
        await sleep(random() * 1900);
        return SAVES[Math.floor(random() * SAVES.length)](sources[(round + index) % sources.length]);
      };
      let saved;
      const { files, conflicts } = await turn(command, wait, async () => (saved = await Promise.all(Array.from({ length: SAVES_PER_TURN }, save))));
      const lists = (notes, path) => notes.some((note) => note.path === path);
      for (const path of saved) counts[lists(conflicts, path) ? 'asked' : lists(files, path) ? 'taken' : 'left']++;
    }
    console.log(`| ${name} | ${turns * SAVES_PER_TURN} | ${counts.left} | ${counts.asked} | ${counts.taken} |`);
  }

  console.log('\n| The agent alone runs | Turns | Files changed | Turns with a question |');
  for (const [command, before] of ALONE) {
    let [changed, questions] = [0, 0];
    for (let round = 0; round < 10; round++) {
      sandbox.sh(before);
      const { files, conflicts } = await turn(command, 0);
      changed += files.length + conflicts.length;
      questions += Number(conflicts.length > 0);
    }
    console.log(`| ${command.split(' ').slice(0, 2).join(' ')} | 10 | ${changed} | ${questions} |`);
  }
  agent.disconnect();
  await once(agent, 'exit');
  await Promise.all(cleanups.map((cleanup) => cleanup()));
}

if (process.argv[2] === 'agent') beTheAgent();
else await measure();
