#!/usr/bin/env node
// The `turnback` command that npm installs. It hands over to this system's program.

import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { NO_PROGRAM, packagedProgram } from './program.mjs';

/** @param {string} message @returns {never} */
function fail(message) {
  console.error(message);
  process.exit(1);
}

const program = packagedProgram() ?? fail(NO_PROGRAM);
const words = process.argv.slice(2);

// Where Node can, the program takes this process's place, and so gets its signals.
if (process.platform !== 'win32') process.execve?.(program, [program, ...words], process.env);

const child = spawn(program, words, { stdio: 'inherit' });
// The terminal sends Ctrl-C to the program too.
process.on('SIGINT', () => {});
process.on('SIGTERM', () => child.kill('SIGTERM'));
process.on('SIGHUP', () => child.kill('SIGHUP'));
child.on('error', (error) => fail(`turnback could not start: ${error.message}`));
child.on('exit', (status, signal) => process.exit(signal ? 128 + constants.signals[signal] : status));
