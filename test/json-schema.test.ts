import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { compile } from '../src/readers/json-schema/compile.ts';
import { META_SCHEMAS } from '../src/readers/json-schema/dialects.ts';
import { problemsOf, validatorOf } from '../src/readers/json-schema/index.ts';
import { orProblem } from '../src/readers/json-schema/limits.ts';
import { isPlainlyValid } from '../src/readers/json-schema/plain.ts';
import { widestExpansion } from '../src/readers/json-schema/subschemas.ts';
import { mockServer } from './support/mock-server.ts';

const DRAFT_07 = 'http://json-schema.org/draft-07/schema#';
const withProperty = (schema) => ({ type: 'object', properties: { a: schema } });
const problemOf = async (schema) => (await problemsOf([schema]))[0];

test.each([
  ['an unknown keyword', { type: 'object', 'x-owner': 'a', nonsense: 1 }],
  ['an unknown format', withProperty({ type: 'string', format: 'colour', unknown: 1 })],
  ["OpenAPI's nullable without a type", withProperty({ nullable: true, unknown: 1 })],
  ["draft-04's id", { id: 'x', type: 'object' }],
  ['an empty enum', withProperty({ enum: [] })],
  ['a needless escape in a pattern', withProperty({ pattern: '^[a-z\\_]+\\-$' })],
  ['a Unicode class', withProperty({ pattern: '^\\p{L}+$' })],
  ['a tuple in draft-07', { $schema: DRAFT_07, items: [{ type: 'string' }] }],
  ['draft-07 spelled with https', { $schema: 'https://json-schema.org/draft-07/schema', items: [true] }],
  ['draft-06', { $schema: 'http://json-schema.org/draft-06/schema#', items: [true] }],
  ['2019-09', { $schema: META_SCHEMAS['2019-09'], $recursiveAnchor: true, items: { $recursiveRef: '#' } }],
  ['recursion through a property', withProperty({ $ref: '#' })],
  ['an anchor', { $defs: { b: { $anchor: 'b' } }, properties: { a: { $ref: '#b' } } }],
  [
    'its own $id',
    { $id: 'https://example.com/s', $defs: { b: {} }, items: { $ref: 'https://example.com/s#/$defs/b' } },
  ],
  ['a reference to the meta-schema', withProperty({ $ref: META_SCHEMAS['2020-12'] })],
  [
    'properties named like keywords',
    { properties: { $ref: {}, id: true, nullable: true, constructor: {} }, unknown: 1 },
  ],
])('%s is valid', async (_, schema) => {
  expect(await problemOf(schema)).toBeUndefined();
});

test.each([
  ['no schema', undefined, 'invalid', 'is missing'],
  ['text', '{}', 'invalid', 'not an object'],
  ['a misspelled type', withProperty({ type: 'strng' }), 'invalid', '/properties/a/type'],
  ['required: true', withProperty({ required: true }), 'invalid', 'must be array'],
  ['a tuple of draft-07 in 2020-12', { items: [{ type: 'string' }] }, 'invalid', 'not valid 2020-12'],
  ['a boolean exclusiveMinimum', { $schema: DRAFT_07, exclusiveMinimum: true }, 'invalid', 'not valid draft-07'],
  ['a $schema that is no text', { $schema: 7 }, 'invalid', '$schema'],
  ['a dangling reference', withProperty({ $ref: '#/$defs/gone' }), 'invalid', 'does not hold'],
  [
    'a dangling reference under an $id',
    { $id: 'https://example.com/s#', items: { $ref: '#/a' } },
    'invalid',
    'does not hold',
  ],
  ['a broken pattern', withProperty({ pattern: '([a-z' }), 'invalid', 'no regular expression'],
  ["Python's named group", withProperty({ pattern: '(?P<a>x)' }), 'unsupported', 'other than ECMA-262'],
  ['draft-04', { $schema: 'http://json-schema.org/draft-04/schema#' }, 'unsupported', 'draft-04'],
  ['a reference to a file', withProperty({ $ref: 'other.json' }), 'unsupported', 'never fetched'],
  ['a flaw beside an external reference', { $ref: 'other.json', type: 'strng' }, 'invalid', '/type'],
  ['a reference to itself', { $ref: '#' }, 'limit', 'loop'],
  ['a very long pattern', withProperty({ pattern: '\\p{L}'.repeat(5000) }), 'limit', 'pattern of more than'],
  ['a very long schema', { unknown: 'a'.repeat(2 ** 19) }, 'limit', 'longer than'],
])('%s is not passed', async (_, schema, kind, reason) => {
  expect(await problemOf(schema)).toMatchObject({ kind, reason: expect.stringContaining(reason) });
});

test('a remote reference is not fetched', async () => {
  const { origin, requests } = await mockServer((_, response) => response.end('{}'));
  expect(await problemOf(withProperty({ $ref: `${origin}/schema` }))).toMatchObject({ kind: 'unsupported' });
  expect(requests).toEqual([]);
});

test("one schema's $id neither answers nor collides with another's", async () => {
  const $id = 'https://example.com/shared';
  const problems = await problemsOf([{ $id, type: 'object' }, { $id, type: 'string' }, withProperty({ $ref: $id })]);
  expect(problems.map((problem) => problem?.kind)).toEqual([undefined, undefined, 'unsupported']);
});

describe('a validator', () => {
  test.each([
    ['$async', { $async: true, type: 'object' }, 1, {}],
    ['nullable', { type: 'string', nullable: true }, null, ''],
    ['an object under const', { const: { id: 1, nullable: true } }, {}, { id: 1, nullable: true }],
    ['an inherited name', { required: ['constructor'] }, {}, { constructor: 1 }],
    ['an empty enum', withProperty({ enum: [] }), { a: 1 }, {}],
    [
      'a sibling of $ref in draft-07',
      { $schema: DRAFT_07, definitions: { b: { type: 'number' } }, items: { $ref: '#/definitions/b', minimum: 5 } },
      [''],
      [1],
    ],
  ])('reads %s as the standard does', async (_, schema, bad, good) => {
    const brokenRule = await validatorOf(schema);
    expect([brokenRule(bad), brokenRule(good)]).toEqual([expect.stringContaining('#'), undefined]);
  });

  test('is not given for keywords that Ajv misreads', async () => {
    expect(await validatorOf({ contains: true, unevaluatedItems: false })).toMatchObject({ kind: 'unsupported' });
  });

  test('stops a pattern that backtracks without end', async () => {
    const brokenRule = await validatorOf({ pattern: '^(a+)+$' });
    expect(orProblem(() => brokenRule(`${'a'.repeat(60)}!`))).toMatchObject({ kind: 'limit' });
  });
});

describe('the path that spares Ajv', () => {
  test('takes what zod and Pydantic generate', () => {
    const input = z.object({ id: z.uuid(), tags: z.array(z.enum(['a', 'b'])).default([]), n: z.int().nullable() });
    const pydantic = {
      $defs: { Unit: { enum: ['c', 'f'], title: 'Unit', type: 'string' } },
      properties: { unit: { anyOf: [{ $ref: '#/$defs/Unit' }, { type: 'null' }], default: null } },
    };
    const schemas = [z.toJSONSchema(input), z.toJSONSchema(input, { target: 'draft-7' }), pydantic];
    expect(schemas.map(isPlainlyValid)).toEqual([true, true, true]);
  });

  const KEYWORDS =
    `type title description format $comment contentEncoding contentMediaType readOnly writeOnly deprecated
    uniqueItems minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems
    minProperties maxProperties default const examples required enum pattern $ref items additionalProperties
    propertyNames not allOf anyOf oneOf prefixItems properties $defs definitions $schema $id constructor
    nullable example discriminator enumNames x-a`.split(/\s+/);
  const VALUES = [
    [
      null,
      true,
      0,
      -1,
      1.5,
      2,
      '',
      'string',
      'strng',
      '(',
      '#/$defs/a',
      '#/$defs/b',
      '#/definitions/a',
      '#',
      '#/$defs',
      '#/items',
    ],
    [[], ['a'], ['a', 'a'], ['null', 'string'], [1], [{}], [{}, {}], {}, { a: 1 }, { a: {} }, { a: [] }],
  ].flat();
  const dialects = Object.keys(META_SCHEMAS);
  const disagreementsOver = (schema) =>
    isPlainlyValid(schema) && widestExpansion(schema) < Infinity
      ? dialects.filter((dialect) => orProblem(() => compile(schema, dialect)) instanceof Error)
      : [];

  test('accepts no value of any keyword that Ajv refuses in any dialect', () => {
    const schemas = KEYWORDS.flatMap((keyword) =>
      VALUES.map((value) => ({ $defs: { a: {} }, items: { [keyword]: value } })),
    );
    expect(schemas.filter(isPlainlyValid).length).toBeGreaterThan(150);
    expect(schemas.filter((schema) => disagreementsOver(schema).length > 0)).toEqual([]);
  });

  test('accepts no combination of them that Ajv refuses', () => {
    const entries = KEYWORDS.flatMap((keyword) => VALUES.map((value) => [keyword, value]));
    const accepted = fc.constantFrom(...entries.filter(([key, value]) => isPlainlyValid({ items: { [key]: value } })));
    const flat = fc
      .array(fc.oneof({ arbitrary: accepted, weight: 20 }, fc.constantFrom(...entries)), { maxLength: 4 })
      .map(Object.fromEntries);
    const schema = fc.tuple(flat, flat, flat).map(([root, a, b]) => ({
      ...root,
      $defs: { a },
      properties: { b: { anyOf: [b, { $ref: '#/$defs/a' }] } },
    }));
    fc.assert(
      fc.property(schema, (one) => disagreementsOver(one).length === 0),
      { seed: 511, numRuns: 150 },
    );
  });
});

test('an amount of money is a multiple of a cent', async () => {
  const brokenRule = await validatorOf({ type: 'number', multipleOf: 0.01 });
  expect([brokenRule(19.99), brokenRule(19.995)]).toEqual([undefined, expect.any(String)]);
});
