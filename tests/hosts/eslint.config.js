import js from '@eslint/js';
import globals from 'globals';

// Paths are relative to the repository's root, where `npm run lint` runs ESLint.
export default [
  { ignores: ['**/target/', '**/node_modules/'] },
  js.configs.recommended,
  { files: ['src/bin/turnback/web/**', 'src/bin/turnback/agents/hosts/dsh/page/**', 'tests/hosts/*page*.js'], languageOptions: { globals: globals.browser } },
  { files: ['docs/**', 'src/clients/**', 'src/bin/turnback/agents/hosts/**', 'tests/**'], languageOptions: { globals: globals.node } },
];
