import * as z from 'zod';
import { UsageError } from '../model/errors.ts';
import { digestOf, type JsonPath } from '../model/json.ts';
import { indexBy, oncePer } from '../model/lookup.ts';
import { readingsOfDate } from '../readers/dates.ts';
import type { Document } from '../readers/document.ts';
import type { Registry } from './assertion-reference.ts';
import { choice, date, flag, keys, listOf, optionalKeys, text, values } from './fields.ts';
import { approvals } from './keys/operator.ts';
import { withOwnKeys } from './keys/own.ts';
import { isNamed, nameKeysOf, type Target } from './target.ts';
import { validate } from './validate.ts';

const software = keys({ name: text, version: text });
const listed = {
  name: text,
  digest: text.optional().describe('SHA-256 of the whole definition.'),
  definition: values.optional().describe('The item as the server listed it, for review.'),
};
const approvedItem = keys(listed);

const approvedTool = keys({
  ...listed,
  risk: choice('read-only', 'side-effecting', 'destructive').optional().describe('Your own tier, not a hint.'),
  scopes: listOf(text).optional().describe('The scopes that a call needs.'),
  sensitive: flag.optional().describe('Its arguments must stay out of logs.'),
});

/** A revision is a date, which people and their tools spell in many ways. A draft's name stays as it is. */
const revision = text.transform((written, context) => {
  const [reading, other] = readingsOfDate(written);
  if (other)
    context.addIssue({ code: 'custom', message: `could mean ${reading} or ${other}. Write it as YYYY-MM-DD.` });
  return reading ?? written;
});

const recordedKeys = {
  recorded: date.describe(
    'The day on which the entry was last taken from the server. Such an entry passes nothing until it is attested.',
  ),
  transport: choice('streamable-http', 'http+sse', 'stdio').describe('The transport on record.'),
  revisions: listOf(revision).describe('The approved protocol revisions.'),
  capabilities: values.describe('The whole approved `capabilities` object.'),
  identity: listOf(software).describe('The approved server names and versions.'),
  clients: listOf(software).describe('The approved client names and versions.'),
  tools: z.array(approvedTool).describe('The approved tools.'),
  prompts: z.array(approvedItem).describe('The approved prompts.'),
  resources: z.array(approvedItem).describe('The approved resources, by URI.'),
  resourceTemplates: z.array(approvedItem).describe('The approved resource templates, by URI template.'),
  resource: text.describe("The server's canonical URI, as tokens name it."),
  issuers: listOf(text).describe('The approved authorization servers.'),
  scopes: listOf(text).describe('Every scope that a token may hold.'),
};

const entrySchemaFor = oncePer((registry: Registry) =>
  keys({
    name: text.describe('The name or endpoint of the server.'),
    ...z.object(withOwnKeys({ ...recordedKeys, ...approvals }, 'baseline', registry)).partial().shape,
  }),
);

export const baselineSchemaFor = oncePer((registry: Registry) =>
  optionalKeys({ servers: z.array(entrySchemaFor(registry)) }),
);

export type ApprovedItem = z.output<typeof approvedItem>;
export type BaselineEntry = z.output<ReturnType<typeof entrySchemaFor>>;

export interface Baseline {
  file: string;
  /** Undefined when the file has no entry for this server. */
  entry?: BaselineEntry;
  /** Of the entry's content, so that comments and layout can change without a new approval. */
  digest: string;
  /** Those of all servers. */
  entries: readonly BaselineEntry[];
  lineOf(this: void, path: JsonPath): number;
}

export function entriesOf(document: Document, registry: Registry): BaselineEntry[] {
  return validate(document, baselineSchemaFor(registry)).servers ?? [];
}

type Server = Pick<Target, 'name' | 'endpoint'>;

const placesByName = oncePer((servers: BaselineEntry[]) =>
  indexBy([...servers.entries()], ([, { name }]) => [name.toLowerCase()]),
);

/** -1 if there is none. Of two entries for one server, nobody could tell which was the approved one. */
export function indexOfEntry(servers: BaselineEntry[], server: Server, document: Document): number {
  const candidates = placesByName(servers)(...nameKeysOf(server));
  const [index = -1, second] = candidates.flatMap(([at, { name }]) => (isNamed(server, name) ? [at] : []));
  if (second === undefined) return index;
  const problem = `a second entry for the server of line ${document.lineOf(['servers', index])}. Keep only one.`;
  throw UsageError.at(document.path, document.lineOf(['servers', second]), problem);
}

/** Validates the file, and returns the way to find a server's entry in it. */
export function readBaselines(document: Document, registry: Registry): (server: Server) => Baseline {
  const servers = entriesOf(document, registry);
  return (server) => {
    const index = indexOfEntry(servers, server, document);
    const entry = servers[index];
    return {
      file: document.path,
      entry,
      digest: digestOf(entry ?? null),
      entries: servers,
      lineOf: (path) => document.lineOf(['servers', index, ...path]),
    };
  };
}
