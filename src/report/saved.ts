/** Reading a JSON report back. It is untrusted input. */
import { rollUp } from '../engine/roll-up.ts';
import { dig, type JsonPath, parseJson } from '../json.ts';
import { type Document, parseDocument } from '../settings/document.ts';
import { MAX_FILE_MIB, readTextFile, type TextFile } from '../settings/files.ts';
import { validate } from '../settings/validate.ts';
import { UsageError } from '../usage-error.ts';
import type { Report } from './model.ts';
import { reportSchema } from './schema.ts';

/** A longer text would not fit one JavaScript string. */
const MAX_REPORT_MIB = 400;

export interface SavedReport {
  path: string;
  report: Report;
}

/** The parser that knows lines is too slow for a fleet's report, so it runs only to explain a mistake. */
function toDocument(file: TextFile): Document {
  const isSmall = file.text.length <= MAX_FILE_MIB * 2 ** 20;
  const value = parseJson(file.text);
  if (value !== undefined)
    return { ...file, value, lineOf: (path) => (isSmall ? parseDocument(file).lineOf(path) : 1) };
  if (!/^\s*(?:\{|\/[/*])/.test(file.text)) return { ...file, value: null, lineOf: () => 1 };
  if (isSmall) return parseDocument(file);
  throw UsageError.at(file.path, undefined, 'not valid JSON. It may have been cut short.');
}

export async function readSavedReport(path: string): Promise<SavedReport> {
  const document = toDocument(await readTextFile(path, 'report', MAX_REPORT_MIB));
  const refuse = (at: JsonPath, cause: string): UsageError => UsageError.at(document.path, document.lineOf(at), cause);
  const version = dig(document.value, 'schemaVersion');
  if (version === undefined)
    throw refuse([], 'not a JSON report of tmaegis. Write one with "tmaegis scan -o FILE.json".');
  if (version !== 1)
    throw refuse(['schemaVersion'], 'schemaVersion must be the number 1. This tmaegis reads no other.');
  const report = validate(document, reportSchema);

  for (const [serverIndex, { results }] of report.servers.entries()) {
    for (const [index, { id, status, assertions, manual }] of results.entries()) {
      const at = ['servers', serverIndex, 'results', index];
      const due = rollUp(assertions, manual);
      if (status !== due)
        throw refuse([...at, 'status'], `${id} is marked ${status}, but its assertions make it ${due}.`);
      if (results.findIndex((other) => other.id === id) !== index) throw refuse(at, `${id} is listed twice.`);
    }
  }
  return { path: document.path, report };
}
