import { dig } from '../../src/model/json.ts';
import { MAX_FILE_MIB } from '../../src/readers/files.ts';
import { JSON_SCHEMAS, type JsonSchema } from './json-schemas.ts';
import { code, page, table } from './markdown.ts';

const BLOCKS = ['tools', 'declare', 'probe'];
const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  integer: 'whole number',
  boolean: 'true or false',
  object: 'map',
};
/** The keys that "Kinds of value" explains. */
const KEYS_OF_KIND: Record<string, string[]> = { credential: ['env', 'file'], tool: ['name', 'arguments'] };

const INTRODUCTION = `# Settings

The settings tell the scanner which server to audit, what evidence to read and what it may do. \`tmaegis init\` writes a short file to start from, and never overwrites one:

\`\`\`sh
tmaegis init --url https://mcp.example.com/mcp --name orders
tmaegis scan --settings tmaegis.yaml
\`\`\`

\`init\` also takes \`--config\`, \`--audit-log\`, \`-o FILE\` and a stdio command after \`--\`. It leaves out a URL or a command that may hold a credential.

## How the files are read

- The settings come from \`--settings\` or \`TMAEGIS_SETTINGS\`, never from the working folder on their own.
- Precedence, highest first: flags, the environment, the settings, the server's config.
- Every file on this page is YAML or JSON, of at most ${MAX_FILE_MIB} MiB. JSON may have comments and trailing commas.
- Text is UTF-8, or UTF-16 with a byte order mark. A file that the scanner updates, such as a baseline, is saved as UTF-8.
- Keys match in any letter case, with or without \`-\` and \`_\`. A misspelt key is refused, with a suggestion.
- A mistake ends the run with exit 2, and names the file and the line.
- [schemas/](../schemas) holds a JSON Schema for each file, with the keys in their usual spelling, and one for the JSON report. To use one in an editor, add a \`$schema\` key, or in YAML the line \`# yaml-language-server: $schema=PATH\`.

## Kinds of value

${table(
  ['Kind', 'How to write it'],
  [
    ['path', 'Relative to the file that names it. `~/` is the home folder.'],
    ['credential', '`{ env: VARIABLE }` or `{ file: PATH }`, never the value itself.'],
    [
      'variables',
      'A list as `--env` takes them, such as `[API_KEY, MODE=test, APP_*]`. Or a map from each name to text, to a credential, or to nothing for passing it on.',
    ],
    ['tool', '`{ name: echo, arguments: { text: hello } }`. The arguments are optional.'],
    ['jq filter', 'Such as `.request.id`.'],

    ['date', '`2027-06-30`. Other spellings with a four-digit year are read if they can mean only one day.'],
    ['one or more', 'A list, or its only item alone.'],
  ],
)}`;

function at(schema: unknown, ...keys: string[]): JsonSchema {
  return dig(schema, ...keys.flatMap((key) => ['properties', key])) as JsonSchema;
}

function itemOf(schema: JsonSchema): JsonSchema | undefined {
  return (schema.items ?? schema.anyOf?.[0]?.items) as JsonSchema | undefined;
}

function kindOf(schema: JsonSchema): string {
  const item = itemOf(schema);
  if (schema.title) return schema.title;
  if (item) return `${schema.items ? 'list of' : 'one or more:'} ${kindOf(item)}`;
  if (schema.enum) return schema.enum.map((word) => code(String(word))).join(', ');
  if (schema.anyOf) return schema.anyOf.map(kindOf).join(' or ');
  const [type = 'any'] = [schema.type].flat();
  return TYPE_NAMES[type] ?? type;
}

/** A row for each key, followed by rows for the keys inside it. */
function rowsOf(block: JsonSchema, prefix: string, leftOut: string[]): string[][] {
  const entries = Object.entries((block.properties ?? {}) as Record<string, JsonSchema>);
  return entries
    .filter(([key]) => !leftOut.includes(key))
    .flatMap(([key, value]) => {
      const meaning = [value.description, block.required?.includes(key) && 'Required.'].filter(Boolean).join(' ');
      const inner = itemOf(value) ?? value;
      const innerPrefix = `${prefix}${key}${inner === value ? '' : '[]'}.`;
      return [
        [code(prefix + key), kindOf(value), meaning],
        ...rowsOf(inner, innerPrefix, KEYS_OF_KIND[inner.title ?? ''] ?? []),
      ];
    });
}

function keyTable(block: JsonSchema | undefined, prefix = '', leftOut: string[] = []): string {
  return table(['Key', 'Kind', 'Meaning'], rowsOf(block ?? {}, prefix, ['$schema', ...leftOut]));
}

const CONFIG_FILTERS =
  "Each value is a jq filter over the server's config, or `{ file: PATH, jq: FILTER }` for another file. The kind is the [type](evidence.md#mapped-settings) that reads what the filter selects.";

function blockSection(...keys: string[]): string[] {
  const block = at(JSON_SCHEMAS.settings, ...keys);
  return [
    `## ${code(keys.join('.'))}`,
    [block.description, keys.at(-1) === 'config' && CONFIG_FILTERS].filter(Boolean).join(' '),
    keyTable(block),
  ];
}

export function settingsPage(): string {
  const { settings, inventory, waivers, attestations, baseline } = JSON_SCHEMAS;
  return page([
    INTRODUCTION,
    '## Top level',
    'Every key is optional.',
    keyTable(settings, '', [...BLOCKS, 'map']),
    ...BLOCKS.flatMap((name) => blockSection(name)),
    ...Object.keys(at(settings, 'map').properties ?? {}).flatMap((name) => blockSection('map', name)),
    '## The inventory',
    '`--inventory` names a fleet.',
    table(
      ['Key', 'Meaning'],
      ['defaults', 'servers'].map((key) => [code(key), at(inventory, key).description ?? '']),
    ),
    '## The waivers file',
    'Each entry of the list `waivers` has these keys. [Manual review](manual-review.md#waivers) has the rules.',
    keyTable(itemOf(at(waivers, 'waivers'))),
    '## The attestations file',
    'Each entry of the list `attestations` has these keys. [Manual review](manual-review.md#attestations) has the rules.',
    keyTable(itemOf(at(attestations, 'attestations'))),
    '## The baseline',
    'Each entry of the list `servers` says what is approved for one server. `tmaegis baseline` drafts it.',
    keyTable(itemOf(at(baseline, 'servers'))),
  ]);
}
