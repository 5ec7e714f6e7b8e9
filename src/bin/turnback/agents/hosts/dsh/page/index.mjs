// The harness sends a script to its page only for a package that it loads by name. This is that package.

export const name = 'turnback-page';

export function apply() {}
