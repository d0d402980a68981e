import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { expect } from 'vitest';

// The schema is written in draft 4, which differs from what Ajv reads only in how it names itself.
const {
  $schema: _draft,
  id: _id,
  ...sarifSchema
} = JSON.parse(readFileSync('test/schemas/sarif-schema-2.1.0.json', 'utf8'));
const isSarif = new Ajv({
  strict: false,
  unicodeRegExp: false,
  formats: {
    uri: (text) => URL.canParse(text),
    'uri-reference': /^(?:[\w.~!$&'()*+,;=:@/?#-]|%[\dA-F]{2})*$/,
    'date-time': /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z$/,
  },
}).compile(sarifSchema);

/** The one run of a SARIF log that is valid. */
export function readSarif(text: string) {
  const log = JSON.parse(text);
  expect(isSarif(log) || isSarif.errors).toBe(true);
  expect(log.runs).toHaveLength(1);
  return log.runs[0];
}

export function readCsv(text: string): Record<string, string>[] {
  const [head, ...lines] = text
    .replace(/^\ufeff|\r\n$/g, '')
    .split('\r\n')
    .map((line) =>
      [...`${line},`.matchAll(/(?:"((?:[^"]|"")*)"|([^",]*)),/gy)].map(
        ([, quoted, bare]) => bare ?? quoted.replaceAll('""', '"'),
      ),
    );
  for (const cells of lines) expect(cells).toHaveLength(head.length);
  return lines.map((cells) => Object.fromEntries(head.map((column, index) => [column, cells[index]])));
}

export function occurrences(text: string, part: string) {
  return text.split(part).length - 1;
}

/** Wrapped text as one line again. */
export function unwrapped(text: string) {
  return text.replace(/\s+│|\s+/g, ' ').replace(/ +/g, ' ');
}
