// Finding the program, which comes in a package of its own for each system.

import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, join } from 'node:path';

const SYSTEM = `${process.platform}-${process.arch}`;
const NAME = process.platform === 'win32' ? 'turnback.exe' : 'turnback';

export const NO_PROGRAM =
  `turnback has no program for this system (${SYSTEM}). Install it again, with optional dependencies, from a folder that ` +
  `also has program-${SYSTEM}.tgz. If there is no such file, or on Linux without glibc, build turnback from its source.`;

/** The program that was installed with this package. */
export function packagedProgram() {
  try {
    return createRequire(import.meta.url).resolve(`turnback-${SYSTEM}/${NAME}`);
  } catch {
    return undefined;
  }
}

/** The program that was installed in some other way. */
export function programOnPath() {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => join(folder, NAME)).find(existsSync);
}
