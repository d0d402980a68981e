export { PASSWORD_LIKE_RULE } from '../../secrets/arguments.ts';
export * from '../../secrets/find.ts';
export { type Leaf, leavesOf } from '../../secrets/leaves.ts';
export * from '../../secrets/literals.ts';
export { isPasswordHash } from '../../secrets/look-alikes.ts';
export { NAMED_RULE, secretInLine } from '../../secrets/shapes.ts';
export { HIDDEN } from '../../secrets/spans.ts';
export * from '../../secrets/text.ts';
export * from './found.ts';
