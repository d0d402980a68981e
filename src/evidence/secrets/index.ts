export { PASSWORD_LIKE_RULE } from '../../secrets/arguments.ts';
export * from '../../secrets/find.ts';
export * from '../../secrets/literals.ts';
export { NEAR_RULE } from '../../secrets/near-names.ts';
export { secretInLine } from '../../secrets/shapes.ts';
export { HIDDEN } from '../../secrets/spans.ts';
export * from '../../secrets/text.ts';
export * from './found.ts';
