import { createHash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isObject, type JsonObject } from '../../model/json.ts';
import { quote } from '../../model/words.ts';
import type { Validator } from './compile.ts';
import { type Dialect, dialectOf } from './dialects.ts';
import { orProblem, SCHEMA_LIMITS, SchemaProblem } from './limits.ts';
import { isPlainlyValid } from './plain.ts';
import { widestExpansion } from './subschemas.ts';

export { originOfComplaint } from './complaints.ts';
export { orProblem, SchemaProblem, type Validator };

const MAX_REMEMBERED = 10_000;
/** With these, Ajv gets cases of the official JSON Schema test suite wrong, so its word on a value decides nothing. */
const MISREAD_BY_AJV = [
  ['$dynamicRef'],
  ['$recursiveRef'],
  ['unevaluatedItems'],
  ['unevaluatedProperties', 'if'],
  ['__proto__'],
];

/** What Ajv made of each schema, by its digest. The servers of a fleet share most of theirs. */
const remembered = new Map<string, SchemaProblem | undefined>();

/** What can be told without Ajv. */
function admit(schema: unknown): { schema: JsonObject; dialect: Dialect; json: string } | SchemaProblem {
  if (!isObject(schema)) return new SchemaProblem('invalid', schema === undefined ? 'is missing' : 'is not an object');
  const dialect = dialectOf(schema);
  if (!dialect) return new SchemaProblem('unsupported', `is in the dialect ${quote(schema.$schema)}, which we lack`);
  const json = JSON.stringify(schema);
  if (json.includes('"$ref"') && widestExpansion(schema) > SCHEMA_LIMITS.expansion) {
    return new SchemaProblem('limit', `has references that loop or expand past ${SCHEMA_LIMITS.expansion} subschemas`);
  }
  return { schema, dialect, json };
}

/** The problem of each of one server's schemas, in order; undefined for one that is valid in its dialect. */
export async function problemsOf(schemas: readonly unknown[]): Promise<(SchemaProblem | undefined)[]> {
  const tooLate = new SchemaProblem('limit', `was not reached in the ${SCHEMA_LIMITS.secondsPerServer} s allowed`);
  let millisecondsLeft = SCHEMA_LIMITS.secondsPerServer * 1000;

  const problemOf = async (given: unknown): Promise<SchemaProblem | undefined> => {
    const admitted = admit(given);
    if (admitted instanceof SchemaProblem) return admitted;
    const { schema, dialect, json } = admitted;
    if (isPlainlyValid(schema)) return undefined;

    const { compile } = await import('./compile.ts');
    // The other servers of a fleet have requests in flight.
    await nextTurn();
    const digest = createHash('sha256').update(json).digest('base64');
    if (remembered.has(digest)) return remembered.get(digest);
    if (millisecondsLeft <= 0) return tooLate;
    const startedAt = performance.now();
    const outcome = orProblem(() => compile(schema, dialect));
    millisecondsLeft -= performance.now() - startedAt;
    const problem = outcome instanceof SchemaProblem ? outcome : undefined;
    // Whether a limit is reached depends on how busy the machine is.
    if (problem?.kind !== 'limit' && remembered.size < MAX_REMEMBERED) remembered.set(digest, problem);
    return problem;
  };

  const problems = [];
  for (const schema of schemas) problems.push(await problemOf(schema));
  return problems;
}

export async function validatorOf(schema: unknown): Promise<Validator | SchemaProblem> {
  const admitted = admit(schema);
  if (admitted instanceof SchemaProblem) return admitted;
  const { json, dialect } = admitted;
  const misread = MISREAD_BY_AJV.find((words) => words.every((word) => json.includes(`"${word}":`)))?.join(' with ');
  if (misread) return new SchemaProblem('unsupported', `uses ${misread}, which we cannot evaluate exactly`);
  const { compile } = await import('./compile.ts');
  return orProblem(() => compile(admitted.schema, dialect));
}
