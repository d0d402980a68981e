/** Imported lazily, for sign-in. A bundled `import('undici')` would have no named exports. */
export { request } from 'undici';
