import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { UsageError } from '../model/errors.ts';
import { dig, isObject, type JsonPath } from '../model/json.ts';
import type { Document } from '../readers/document.ts';
import { tidyPath } from '../readers/files.ts';

const MAX_PROBLEMS_SHOWN = 5;
const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a set of keys and values',
  record: 'a set of keys and values',
};

// Zod hands no context to transforms. Validation is synchronous, so one variable serves.
let folderOfDocument = '.';

export function resolveNearDocument(path: string): string {
  return tidyPath(resolve(folderOfDocument, path.replace(/^~(?=[/\\])/, homedir())));
}

interface Checked extends Pick<Document, 'path' | 'value'> {
  lineOf(path: JsonPath): number | undefined;
}

interface Options {
  /** Where the value stands in its file, if it is only a part. */
  root?: JsonPath;
  /** Stop at the first value of the wrong kind. A list of every mistake in a large file would exhaust memory. */
  stopsEarly?: boolean;
}

/** The document's value as the schema reads it, or a usage error with file, line and cause. It quotes no value. */
export function validate<Schema extends z.ZodType>(
  document: Checked,
  schema: Schema,
  { root = [], stopsEarly = false }: Options = {},
): z.output<Schema> {
  folderOfDocument = dirname(document.path);
  const context = { error: explain, abortEarly: stopsEarly };
  const outcome = schema.safeParse(withoutSchemaLink(document.value ?? {}), context);
  if (outcome.success) return outcome.data;
  const problems = outcome.error.issues.flatMap(nearestBranch).slice(0, MAX_PROBLEMS_SHOWN);
  const lines = problems.map((issue) => {
    const path = [...root, ...(issue.path as JsonPath)];
    const line = document.lineOf(issue.code === 'unrecognized_keys' ? [...path, ...issue.keys.slice(0, 1)] : path);
    const place = path.length > 0 ? `${z.core.toDotPath(path)}: ` : '';
    return UsageError.at(document.path, line, place + issue.message).message;
  });
  throw new UsageError(lines.join('\n'));
}

/** `$schema` is for editors. */
function withoutSchemaLink(value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).filter(([key]) => key !== '$schema')) : value;
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is required.';
  if (issue.input === null) return 'must not be empty.';
  if (issue.code === 'invalid_type') return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}.`;
  if (issue.code === 'invalid_value') return `must be one of ${issue.values.join(', ')}.`;
  if (issue.code === 'too_small' && issue.origin !== 'number') return 'must not be empty.';
  if (issue.code === 'too_small') return `must be ${issue.inclusive ? 'at least' : 'above'} ${issue.minimum}.`;
  if (issue.code === 'too_big') return `must be at most ${issue.maximum}.`;
  return undefined;
}

/** Of the forms that a value may take, the one it was meant to have explains the mistake best. */
function nearestBranch(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  if (issue.code !== 'invalid_union') return [issue];
  const meant = issue.errors.filter(([first]) => first?.path.length || dig(first, 'code') !== 'invalid_type');
  if (meant.length !== 1) return [issue];
  return meant.flat().flatMap((inner) => nearestBranch({ ...inner, path: [...issue.path, ...inner.path] }));
}
