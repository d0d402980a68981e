import { CHECKS } from '../../checks/index.ts';

export function checkWithId(id: string) {
  const check = CHECKS.find((candidate) => candidate.id === id);
  if (!check) throw new Error(`there is no check ${id}`);
  return check;
}

/** Throws for an unknown name, so that an expectation about a misspelt one cannot pass as `undefined`. */
export function definitionOf(name: string) {
  const [id, assertion] = name.split('/');
  const { assertions } = checkWithId(id);
  if (!Object.hasOwn(assertions, assertion)) throw new Error(`there is no assertion ${name}`);
  return assertions[assertion];
}
