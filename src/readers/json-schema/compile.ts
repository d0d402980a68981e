/** Ajv, set up for schemas that a stranger wrote. Import it lazily. Nothing here can fetch a reference. */

import { getHeapStatistics } from 'node:v8';
import { createContext, Script } from 'node:vm';
import draft06 from 'ajv/dist/refs/json-schema-draft-06.json' with { type: 'json' };
import { messageOf } from '../../model/errors.ts';
import { dig, isObject, type JsonObject } from '../../model/json.ts';
import { clip, mebibytes, quote } from '../../model/words.ts';
import { Ajv, Ajv2019, Ajv2020, MissingRefError, type Options, type ValidateFunction } from './ajv.ts';
import { type Dialect, META_SCHEMAS } from './dialects.ts';
import { SCHEMA_LIMITS, SchemaProblem } from './limits.ts';
import { subschemasOf } from './subschemas.ts';

/** Names the rule of the schema that a value breaks, if any. It never quotes the value. */
export type Validator = (value: unknown) => string | undefined;

const GUARD = 'tmaegis:guard';
/** Groups, flags and quantifiers of Python, Go, Java and PCRE. */
const FOREIGN_PATTERN = /\(\?[a-z>#]|[*+?}]\+/i;

const OPTIONS: Options = {
  // Strict mode refuses valid schemas, and `format` is only an annotation.
  strict: false,
  validateFormats: false,
  // In floating point, 19.99 is no multiple of 0.01.
  multipleOfPrecision: 6,
  validateSchema: false,
  ownProperties: true,
  inlineRefs: false,
  logger: false,
  code: { optimize: false, regExp: Object.assign(toRegExp, { code: 'new RegExp' }) },
};

/** `meta`: it holds the meta-schemas, which take longer to add than most schemas take to compile. */
function createAjv(dialect: Dialect, meta: boolean): Pick<Ajv, 'compile' | 'getSchema' | 'addKeyword'> {
  if (dialect === '2020-12') return new Ajv2020({ ...OPTIONS, meta });
  if (dialect === '2019-09') return new Ajv2019({ ...OPTIONS, meta });
  const ajv = new Ajv({ ...OPTIONS, meta, ignoreKeywordsWithRef: true });
  return meta ? ajv.addMetaSchema(draft06) : ajv;
}

function toRegExp(pattern: string): RegExp {
  if (pattern.length > SCHEMA_LIMITS.patternCharacters) {
    throw new SchemaProblem('limit', `has a pattern of more than ${SCHEMA_LIMITS.patternCharacters} characters`);
  }
  // Unicode mode refuses needless escapes such as \_, which ECMA-262 otherwise allows.
  for (const flags of ['u', '']) {
    try {
      return new RegExp(pattern, flags);
    } catch {}
  }
  throw FOREIGN_PATTERN.test(pattern)
    ? new SchemaProblem('unsupported', `has the pattern ${quote(pattern)}, in a syntax other than ECMA-262`)
    : new SchemaProblem('invalid', `has the pattern ${quote(pattern)}, which is no regular expression`);
}

const metaValidators = new Map<Dialect, ValidateFunction>();

function metaValidatorOf(dialect: Dialect): ValidateFunction {
  const validate = metaValidators.get(dialect) ?? createAjv(dialect, true).getSchema(META_SCHEMAS[dialect]);
  if (!validate) throw new Error(`Ajv lacks the meta-schema of ${dialect}`);
  metaValidators.set(dialect, validate);
  return validate;
}

/** A copy that Ajv reads as the standard does, and that checks the heap at each subschema. */
function prepare(json: string, dialect: Dialect): JsonObject {
  // The guard is not enumerable, so that objects which are data, as under `const`, still compare equal.
  const copy = JSON.parse(json, (_key, value: unknown) =>
    isObject(value) ? Object.defineProperty(value, GUARD, { value: true, enumerable: false }) : value,
  ) as JsonObject;
  for (const schema of subschemasOf(copy)) {
    // To JSON Schema these are unknown words; Ajv acts on them.
    for (const keyword of ['id', 'nullable', '$async']) delete schema[keyword];
    // Before 2019-09, whatever stands beside a `$ref` is ignored.
    if (dialect.startsWith('draft') && schema !== copy && '$ref' in schema) delete schema.$id;
    // An empty `enum` is legal and admits nothing.
    if (Array.isArray(schema.enum) && schema.enum.length === 0) Object.assign(schema, { enum: undefined, not: true });
  }
  return copy;
}

// A pattern that backtracks for ever blocks the thread, and only a script's timeout can stop that.
const script = new Script('work()');
const context = createContext({});
let heapCeiling = Infinity;

/** Call this often inside bounded work: a full heap ends the process long before the time is up. */
function checkMemory(): true {
  if (getHeapStatistics().used_heap_size <= heapCeiling) return true;
  throw new SchemaProblem('limit', `takes more than ${mebibytes(SCHEMA_LIMITS.bytes)} to evaluate`);
}

/** Runs the work that one schema steers, within the limits of memory and stack. All runs share one limit of time. */
function createBounds(): <T>(work: () => T) => T {
  let millisecondsLeft = SCHEMA_LIMITS.seconds * 1000;
  return <T>(work: () => T): T => {
    const startedAt = performance.now();
    heapCeiling = getHeapStatistics().used_heap_size + SCHEMA_LIMITS.bytes;
    context.work = work;
    try {
      return script.runInContext(context, { timeout: Math.max(1, Math.ceil(millisecondsLeft)) }) as T;
    } catch (error) {
      if (error instanceof RangeError) throw new SchemaProblem('limit', 'is too deep to evaluate');
      if (dig(error, 'code') !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      throw new SchemaProblem('limit', `takes more than ${SCHEMA_LIMITS.seconds} s to evaluate`);
    } finally {
      context.work = undefined;
      millisecondsLeft -= performance.now() - startedAt;
    }
  };
}

/** Checks the heap as a subschema is compiled, and again each time that it runs. */
function compileGuard(): () => true {
  checkMemory();
  return checkMemory;
}

function compileCopy(json: string, dialect: Dialect): ValidateFunction {
  // A new Ajv each time: it remembers every `$id`, and one server's must not answer another's `$ref`.
  const ajv = createAjv(dialect, /"\$ref":"https?:\/\/json-schema\.org\//.test(json));
  ajv.addKeyword({ keyword: GUARD, before: '$ref', valid: true, compile: compileGuard });
  const schema = prepare(json, dialect);
  try {
    return ajv.compile(schema);
  } catch (error) {
    if (error instanceof SchemaProblem || error instanceof RangeError) throw error;
    if (!(error instanceof MissingRefError)) {
      throw new SchemaProblem('unsupported', `could not be compiled: ${quote(messageOf(error))}`);
    }
    const isLocal = error.missingSchema === '' || error.missingSchema === String(schema.$id).replace(/#$/, '');
    throw isLocal
      ? new SchemaProblem('invalid', `refers to ${quote(error.missingRef)}, which it does not hold`)
      : new SchemaProblem('unsupported', `refers to ${quote(error.missingRef)}, which is never fetched`);
  }
}

/** Checks the schema against its dialect and compiles it. It and its validator throw `SchemaProblem`. */
export function compile(schema: JsonObject, dialect: Dialect): Validator {
  const json = JSON.stringify(schema);
  if (json.length > SCHEMA_LIMITS.characters) {
    throw new SchemaProblem('limit', `is longer than ${SCHEMA_LIMITS.characters} characters`);
  }
  const fitsDialect = metaValidatorOf(dialect);
  const bounded = createBounds();
  const validate = bounded(() => {
    if (fitsDialect(schema)) return compileCopy(json, dialect);
    const { instancePath, message } = fitsDialect.errors?.[0] ?? {};
    throw new SchemaProblem('invalid', `is not valid ${dialect}: ${quote(instancePath)} ${message}`);
  });
  return (value) =>
    bounded(() => (validate(value) ? undefined : clip(validate.errors?.at(-1)?.schemaPath ?? '#', 120)));
}
