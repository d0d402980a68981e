import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { CHECKS } from '../checks/index.ts';
import { readDocument } from '../src/readers/document.ts';
import { attestationsSchema } from '../src/settings/attestations.ts';
import { inventorySchemaFor, settingsSchemaFor } from '../src/settings/schema.ts';
import { validate } from '../src/settings/validate.ts';
import { scan, scratchFile } from './support/cli.ts';

const SETTINGS = { name: 'café', timeout: 2.5, auditLog: ['/var/log/a.jsonl'], declare: { oauth: false, replicas: 2 } };
const SIGNED = { answer: 'met', by: 'équipe', date: '2026-01-25', expires: '2027-06-30', note: 'Read, twice' };
const FILES = {
  settings: [settingsSchemaFor(CHECKS), SETTINGS],
  inventory: [inventorySchemaFor(CHECKS), { defaults: { timeout: 5 }, servers: [SETTINGS, { name: 'billing' }] }],
  attestations: [
    attestationsSchema,
    { attestations: [{ check: '5.5.1', assertion: 'id-random', server: 'a', ...SIGNED }] },
  ],
};

/** Each takes clean YAML, and gives the name and text of a file that means the same. */
const AS_SAVED = {
  'a BOM and CRLF': (text) => ['a.yaml', `\uFEFF${text.replaceAll('\n', '\r\n')}`],
  'UTF-16, as PowerShell writes it': (text) => ['a.yaml', Buffer.from(`\uFEFF${text}`, 'utf16le')],
  'big-endian UTF-16': (text) => ['a.yaml', Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
  'CR alone': (text) => ['a.yaml', text.replaceAll('\n', '\r')],
  'comments, markers and empty lines': (text) => ['a.yml', `# ours\n---\n${text.replaceAll('\n', ' # why\n\n')}...\n`],
  'four spaces and no last line break': (text) => ['a.yaml', stringify(parse(text), { indent: 4 }).trimEnd()],
  'JSON with comments and a trailing comma': (text) => [
    'a.json',
    `// ours\n${JSON.stringify(parse(text)).replace(/}$/, ',}')}`,
  ],
  'JSON with no extension': (text) => ['a', JSON.stringify(parse(text), null, '\t')],
};
const AS_TYPED = {
  'SNAKE_CASE keys': (text) => ['a.yaml', text.replace(/\w+:/g, (key) => key.replace(/[A-Z]/g, '_$&').toUpperCase())],
  'every value in quotes': (text) => ['a.yaml', text.replace(/: (.+)/g, ': "$1"')],
  'other words and dates': (text) => [
    'a.yaml',
    text
      .replace('false', 'No')
      .replace(': met', ': Met')
      .replace('2026-01-25', '25 Jan 2026')
      .replace('2027-06-30', '30.06.2027'),
  ],
  'a link to its schema': (text) => ['a.yaml', `$schema: a.schema.json\n${text}`],
};

async function read(schema, name: string, text: string | Uint8Array) {
  return validate(await readDocument(scratchFile(name, text), 'file'), schema);
}

test.each(Object.entries({ ...AS_SAVED, ...AS_TYPED }))('our own files read the same with %s', async (_, vary) => {
  for (const [schema, value] of Object.values(FILES)) {
    expect(await read(schema, ...vary(stringify(value)))).toEqual(value);
  }
});

test.each(Object.entries(AS_SAVED))("a server's config is judged the same with %s", async (_, vary) => {
  const config = scratchFile(...vary('name: café\nauth:\n  required: true\nprotocolVersion: 2025-11-25\n'));
  const result = await scan(['--config', config, '--check', '2.4']);
  expect(result.assertionsThatAre('non-compliant')).toEqual(['2.4/config-revision']);
});

test('names, handles and arguments that look like numbers stay as written', async () => {
  const text = 'name: 007\ntaskId: 12345678901234567890123\ncommand: [run, --api, 1.10]\n';
  expect(await read(settingsSchemaFor(CHECKS), 'a.yaml', text)).toEqual({
    name: '007',
    taskId: '12345678901234567890123',
    command: ['run', '--api', '1.10'],
  });
});

test("a number among a tool's arguments stays a number", async () => {
  const { tools } = await read(
    settingsSchemaFor(CHECKS),
    'a.yaml',
    'tools: { safe: { name: 7, arguments: { version: 2 } } }',
  );
  expect(tools.safe).toEqual({ name: '7', arguments: { version: 2 } });
});

test.each([
  ['a.yaml', '```yaml\nname: a\n```\n', /:1: .*Markdown fence/],
  ['a.json', '```json\n{ "name": "a" }\n```\n', /:1: .*Markdown fence/],
  ['a.yaml', 'name: a\ntimeout:\u00a05\ndeadline: 9\n', /:2: .*no-break space/],
  ['a.json', '{\n  “name”: “a”\n}', /:2: .*curly quotes/],
  ['a.yaml', 'declare:\n\toauth: false\n', /:2: .*Tabs/],
  ['a.yaml', 'name: a\nname: b\n', /:2: .*unique/],
  ['a.yaml', 'auditLog: a\naudit_log: b\n', /auditLog: is set twice/],
  ['a.yaml', 'name: a\ntimeout: "1.000"\n', /:2: timeout: must be a number/],
  ['a.yaml', 'name: a\n---\nname: b\n', /:3: a second YAML document/],
  ['a.yaml', Buffer.from('name: café\n', 'latin1'), /not UTF-8/],
  ['a.yaml', 'name: a\ntimeout: *slow\n', /:2: .*alias has no anchor/],
  ['a.yaml', 'declare: &a\n  workloads: *a\n', /:2: .*inside its own anchor/],
  ['a.yaml', 'name: &a a\ndeclare:\n  <<: *a\n', /:3: .*merges only blocks/],
])('%s with %j is refused with its cause', async (name, text, message) => {
  await expect(read(settingsSchemaFor(CHECKS), name, text)).rejects.toThrow(message);
});

test('of two merges in one block of our own files, the first wins', async () => {
  const text = '<<: { timeout: 1 }\n<<: { timeout: 2, name: a }\n';
  expect(await read(settingsSchemaFor(CHECKS), 'a.yaml', text)).toEqual({ timeout: 1, name: 'a' });
});
