/** Imported lazily, for proxies and sign-in. A bundled `import('undici')` would have no named exports. */
export { EnvHttpProxyAgent, request } from 'undici';
