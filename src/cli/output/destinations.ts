/** Which format goes where, from `-f` and `-o`. */
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { UsageError } from '../../model/errors.ts';
import type { Format } from '../../model/report.ts';
import { FORMAT_NAMES, FORMATS } from '../../report/formats.ts';
import { realPathOf } from './atomic-write.ts';

export interface Destination {
  format: Format;
  /** Undefined for stdout. */
  path?: string;
}

/** Files of several formats go by these, such as SARIF in `results.json`. */
const LOOSE_EXTENSION = /\.(?:json|txt|xml)$/i;
const CHOICES = FORMAT_NAMES.join(', ');

/** In every command that has `-o`. */
export function isStdout(path: string): boolean {
  return ['-', '/dev/stdout'].includes(path);
}

function parseOutput(written: string): { format?: Format; path: string } {
  const [, prefix, path = ''] = /^([a-z]+)=(.*)$/is.exec(written) ?? [];
  if (prefix === undefined) return { path: written };
  const format = FORMAT_NAMES.find((name) => name === prefix.toLowerCase());
  if (!format) throw new UsageError(`-o ${written}: "${prefix}" is no format. Use one of ${CHOICES}.`);
  if (path.trim() === '') throw new UsageError(`-o ${written}: the path is empty.`);
  return { format, path };
}

function formatOfFile(path: string, asked: Format | undefined): Format {
  const name = path.toLowerCase().replace(/\.sarif\.json$/, '.sarif');
  const implied = FORMAT_NAMES.find((format) => FORMATS[format].extensions.some((ending) => name.endsWith(ending)));
  if (asked && implied && asked !== implied && !LOOSE_EXTENSION.test(path)) {
    throw new UsageError(
      `-f ${asked} does not fit ${path}. For ${asked} on stdout and ${implied} in the file, use -o ${implied}=${path}.`,
    );
  }
  const format = asked ?? implied ?? (isStdout(path) ? 'text' : undefined);
  if (format) return format;
  throw new UsageError(`-o ${path}: the extension names no format. Use -o FORMAT=${path}, with one of ${CHOICES}.`);
}

/** With one plain `-o FILE`, `-f` is the format of that file. Otherwise it is the format of stdout. */
export function destinationsOf(asked: Format | undefined, outputs: readonly string[]): Destination[] {
  const parsed = outputs.map(parseOutput);
  const isForFile = asked !== undefined && parsed.filter(({ format }) => !format).length === 1;
  const destinations = parsed.map(
    ({ format, path }): Destination => ({
      format: format ?? formatOfFile(path, isForFile || isStdout(path) ? asked : undefined),
      path: isStdout(path) ? undefined : path,
    }),
  );
  if (!isForFile && destinations.every(({ path }) => path)) destinations.push({ format: asked ?? 'text' });

  const places = destinations.map(({ path }) => path && identityOf(path));
  const twice = destinations.find((_, index) => places.indexOf(places[index]) !== index);
  if (twice) throw new UsageError(`Two outputs go to ${twice.path ?? 'stdout'}. Give each its own file.`);
  return destinations;
}

/** The same for every name of a file, links included, and also for a file that is yet to be written. */
function identityOf(path: string): string {
  try {
    const found = statSync(path, { bigint: true, throwIfNoEntry: false });
    return found?.isFile() ? `${found.dev}:${found.ino}` : realPathOf(path);
  } catch {
    return resolve(path);
  }
}

export function refuseToOverwrite(outputs: readonly string[], inputs: Iterable<string>): void {
  if (outputs.length === 0) return;
  const taken = new Set([...new Set(inputs)].map(identityOf));
  const clash = outputs.find((path) => taken.has(identityOf(path)));
  if (clash) throw new UsageError(`${clash} is one of the inputs, and is never overwritten. Choose another output.`);
}
