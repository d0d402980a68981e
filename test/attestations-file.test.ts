import { chmodSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { CHECKS } from '../checks/index.ts';
import { appendAttestation } from '../src/cli/review/attestations-file.ts';
import { readDocument } from '../src/readers/document.ts';
import { readAttestations } from '../src/settings/attestations.ts';
import { scratchFile, scratchFolder } from './support/cli.ts';

const OLD = {
  check: '5.5.1',
  assertion: 'id-random',
  server: 'orders',
  answer: 'met',
  by: 'platform',
  date: '2026-01-05',
  expires: '2999-01-01',
  note: 'Old.',
};
const NEW = {
  ...OLD,
  assertion: 'finite-ttl',
  server: '1.10',
  by: 'no',
  note: 'Saw: "ttl" # 3\n- {x}',
  digest: undefined,
};
const oldLines = (indent: string) =>
  Object.entries(OLD)
    .map(([key, value], index) => `${indent}${index === 0 ? '-' : ' '} ${key}:   ${value}`)
    .join('\n');

async function entriesAfterAppending(path: string) {
  await appendAttestation(path, NEW, CHECKS);
  const entries = readAttestations(await readDocument(path, 'file'), CHECKS);
  return entries.map(({ file: _file, line: _line, ...entry }) => entry);
}

test.each([
  ['two spaces', `# first\nattestations:\n${oldLines('  ')} # last\n`],
  ['no indent and no last line break', `# first\nattestations:\n${oldLines('')} # last`],
  ['four spaces and a comment below', `---\n# first\nAttestations:\n\n${oldLines('    ')}\n\n# last\n`],
  ['an end marker', `# first\nattestations:\n${oldLines('  ')}\n...\n# last\n`],
  ['a folded note', `# first\nattestations:\n${oldLines('  ').replace('  Old.', '>-\n      Old.')}\n`],
  ['one line each', `# first\nattestations:\n  - ${JSON.stringify(OLD)} # last\n`],
  ['CRLF', `# first\nattestations:\n${oldLines('  ')} # last\n`.replaceAll('\n', '\r\n')],
])('a list with %s gains lines and changes none', async (_, text) => {
  const path = scratchFile('answers.yaml', text);
  expect(await entriesAfterAppending(path)).toEqual([OLD, NEW]);
  const lines = readFileSync(path, 'utf8').split('\n');
  const before = text.split('\n').filter(Boolean);
  expect(lines.filter((line) => before.includes(line))).toEqual(before);
  expect(lines.slice(0, -1).every((line) => line.endsWith('\r') === text.includes('\r'))).toBe(true);
});

test.each([
  ['a.yaml', '# first\n# last\n', []],
  ['a.yaml', '# first\n---\n# last\n', []],
  ['a.yaml', '# first\nattestations: # last\n', []],
  ['a.yaml', 'attestations:\n  # first\n  # last\n', []],
  ['a.yaml', '\uFEFF# first\nattestations: [] # last\n', []],
  ['a.yaml', `# first\n{ attestations: [${JSON.stringify(OLD)}] }\n# last\n`, [OLD]],
  ['a.json', `// first\n{ "attestations": [${JSON.stringify(OLD)},] } // last`, [OLD]],
  ['a.json', '// first\n{ /* last */ }', []],
  ['a.json', '// first\n{ "$schema": "a.schema.json", "Attestations": null } // last', []],
])('%s keeps the comments of %j', async (name, text, earlier) => {
  const path = scratchFile(name, text);
  expect(await entriesAfterAppending(path)).toEqual([...earlier, NEW]);
  expect(readFileSync(path, 'utf8')).toMatch(/first[^]*last/);
});

test('a new file takes the format of its extension', async () => {
  const [yaml, json] = ['a.yaml', 'a.json'].map((name) => join(scratchFolder(), name));
  expect([await entriesAfterAppending(yaml), await entriesAfterAppending(json)]).toEqual([[NEW], [NEW]]);
  expect(JSON.parse(readFileSync(json, 'utf8'))).toEqual({ attestations: [NEW] });
  expect(readFileSync(yaml, 'utf8')).toMatch(/^# Signed-off/);
});

test('the file keeps its permissions, and no draft is left beside it', async () => {
  const path = scratchFile('answers.yaml', '');
  chmodSync(path, 0o640);
  await entriesAfterAppending(path);
  expect([statSync(path).mode & 0o777, readdirSync(dirname(path))]).toEqual([0o640, ['answers.yaml']]);
});

test('a file of another kind is left alone', async () => {
  const path = scratchFile('waivers.yaml', 'waivers: []\n');
  await expect(appendAttestation(path, NEW, CHECKS)).rejects.toThrow('waivers.yaml:1: unknown key "waivers"');
  expect(readFileSync(path, 'utf8')).toBe('waivers: []\n');
});
