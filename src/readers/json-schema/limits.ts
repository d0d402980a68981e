/** What one server's schemas can cost us. */
export const SCHEMA_LIMITS = {
  /** Subschemas that one value has to meet, once references are followed. */
  expansion: 100_000,
  /** Of a schema that Ajv must compile. */
  characters: 2 ** 19,
  patternCharacters: 10_000,
  /** To compile one schema and validate values with it. */
  seconds: 2,
  bytes: 64 * 2 ** 20,
  /** To compile all schemas of one server. */
  secondsPerServer: 5,
} as const;

/** Why a schema is not known to be valid. `reason` can follow the schema's name in a sentence. */
export class SchemaProblem extends Error {
  constructor(
    /** `unsupported`: it may be valid, by rules or references that we lack. `limit`: we stopped. */
    readonly kind: 'invalid' | 'unsupported' | 'limit',
    readonly reason: string,
  ) {
    super(reason);
  }
}

/** The outcome of some work on a schema, or the problem that ended it. */
export function orProblem<T>(work: () => T): T | SchemaProblem {
  try {
    return work();
  } catch (error) {
    if (error instanceof SchemaProblem) return error;
    throw error;
  }
}
