import js from '@eslint/js';
import ts from 'typescript-eslint';

export default ts.config(
  { ignores: ['emulators/vpico/dist'] },
  js.configs.recommended,
  ts.configs.strict,
  { languageOptions: { globals: { Buffer: 'readonly', console: 'readonly', process: 'readonly' } } },
  {
    files: ['**/page.js'],
    languageOptions: {
      sourceType: 'script',
      globals: Object.fromEntries(
        ['AbortSignal', 'DOMParser', 'document', 'fetch', 'location', 'setTimeout'].map((name) => [
          name,
          'readonly',
        ]),
      ),
    },
  },
);
