export * from '../../secrets/find.ts';
export * from '../../secrets/literals.ts';
export { secretInLine } from '../../secrets/shapes.ts';
export { HIDDEN } from '../../secrets/spans.ts';
export * from '../../secrets/text.ts';
export * from './found.ts';
