/** Everything that a check module needs from the engine. */
export * from './engine/check.ts';
export * from './engine/source.ts';
export * from './engine/verdict.ts';
export * from './json.ts';
export { count, listSome, quote } from './words.ts';
