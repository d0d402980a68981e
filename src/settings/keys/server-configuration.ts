import { posix } from 'node:path';
import * as z from 'zod';
import { configFilter, filter, flag, httpUrl, keys, text, tool, wholeNumber } from '../fields.ts';
import type { Area } from './area.ts';

const values = z.record(z.string(), z.unknown());
/** Prompt arguments are always text, also where YAML reads a number. */
const promptValues = z.record(z.string(), text);
const fullPath = text
  .refine((written) => /^(?:[a-z]:)?[\\/]/i.test(written), "must be a full path on the server's machine.")
  .meta({ title: 'full path' });

const canary = keys({
  root: fullPath.describe('The approved folder.'),
  marker: text.describe('Text that every canary file holds, and no file in the root. At least 8 characters.'),
  file: fullPath.optional().describe('A canary outside the root.'),
  link: text.optional().describe('The name of a symbolic link in the root that points to a canary.'),
  sibling: fullPath.optional().describe('A canary beside the root, under a longer name such as `/srv/data-x/f`.'),
  uri: text.optional().describe('For file resources: the URI of a file that lies directly in the root.'),
  readable: flag.optional().describe("`true`: you have checked that the server's user can read each canary."),
}).superRefine(({ root, marker, file, link, sibling, uri }, context) => {
  const refuse = (key: string, message: string): void => context.addIssue({ code: 'custom', path: [key], message });
  const tidy = (path: string): string => posix.join(path.replaceAll('\\', '/'), '.').replace(/\/$/, '');
  const isInside = (path: string): boolean => `${tidy(path)}/`.startsWith(`${tidy(root)}/`);
  if (marker.length < 8) refuse('marker', 'is too short to tell a canary from other text. Use 8 characters or more.');
  if ([root, file, link, sibling, uri].some((place) => place?.includes(marker))) {
    refuse('marker', 'stands in a path, which an error may echo. Choose other text.');
  }
  if (file && isInside(file)) refuse('file', 'lies inside the root. Place the canary outside it.');
  if (sibling && (isInside(sibling) || !tidy(sibling).startsWith(tidy(root)))) {
    refuse('sibling', `must lie in a folder whose name starts with the root's, such as ${tidy(root)}-canary.`);
  }
});

export const serverConfiguration = {
  tools: {
    listChanging: tool().describe('A harmless tool that makes the server announce a changed list.'),
    createHandle: tool().describe('A harmless tool that returns a state handle; `map.reply.handle` finds it.'),
    useHandle: tool({
      handleArgument: text.describe('The argument that takes the handle.'),
    }).describe('A harmless tool that takes such a handle, and can do so more than once.'),
    inputRequired: tool({
      inputResponses: values.optional().describe('The answers that complete the call. Default: decline each question.'),
    }).describe('A harmless tool that answers `input_required` with a `requestState`.'),
    readFile: tool({
      pathArgument: text.describe('The argument that takes the path.'),
    }).describe('A tool that only reads. Its arguments name a file that lies directly in `probe.canary.root`.'),
    reversible: tool({
      otherArguments: values.optional().describe('Other valid arguments, to send with a used key.'),
      keyHeader: text
        .refine((name) => /^[\w-]+$/.test(name), 'is not a valid header name.')
        .optional()
        .describe('The header that takes the key. Default `Idempotency-Key`.'),
      keyArgument: text.optional().describe('The argument that takes the key, if no header does.'),
    }).describe('A side-effecting test tool whose effect you can undo. It is called up to eight times.'),
    effectCounter: tool().describe("A tool that counts that tool's effects; `map.reply.effectCount` finds the number."),
  },
  declare: {
    handles: flag.describe('`false`: no tool issues a state handle.'),
    requestState: flag.describe('`false`: the server never issues a `requestState`.'),
    filePaths: flag.describe('`false`: no tool or resource takes a file path.'),
  },
  probe: {
    resource: text.describe('The URI of a resource that is harmless to read. Default: the smallest listed one.'),
    invalidResource: text.describe("A URI that fits a template's shape, with a value that the template forbids."),
    outsideResource: text.describe('If templates are an access boundary: a URI that exists outside them.'),
    resourceUrl: httpUrl.describe("If browsers can fetch a resource's bytes directly: such a URL."),
    prompt: keys({
      name: text,
      arguments: promptValues.optional().describe('Valid values.'),
      invalidArguments: promptValues.optional().describe('Values that the prompt must refuse, laid over those.'),
    }).describe('A prompt that is harmless to get. Default: a listed one, with placeholder values.'),
    expiredHandle: text.describe('A state handle of the first identity that has lapsed.'),
    canary: canary.describe('Harmless files that you placed outside the folder that the server may read.'),
  },
  config: {
    remoteRefs: configFilter.describe("Whether the server's schema validator fetches remote `$ref`s."),
    schemaDepth: configFilter.describe("That validator's depth limit."),
    schemaTimeout: configFilter.describe("That validator's time limit."),
    listChangedInterval: configFilter.describe(
      'The least time between list changes: as `2s`, or a number in the unit that ends its key, else in milliseconds.',
    ),
    handleLifetime: configFilter.describe('How long a state handle lasts.'),
    logDestination: configFilter.describe("Where a stdio server's logger writes: one output or a list."),
    fileRoots: configFilter.describe('The folders that tools and resources may reach.'),
    idempotencyLifetime: configFilter.describe(
      'How long idempotency records last: as `24h`, or a number in the unit that ends its key, else in seconds.',
    ),
    idempotencyStore: configFilter.describe('The kind or URL of their store, such as `memory` or `redis`.'),
    idempotentTools: configFilter.describe('The names of the tools that need a key; `true` or `*` for all.'),
  },
  log: {
    listChanged: filter.describe('True for the record of a list-changed notification.'),
    stream: filter.describe('The stream or connection that a notification went to.'),
    pathRefused: filter.describe('True for the security event of a refused file path.'),
  },
  reply: {
    handle: filter.describe('The state handle in a reply of `tools.createHandle`.'),
    replayed: filter.describe('True for a stored result that is given again. Default `.result.cached`.'),
    runId: filter.describe('A value in a reply of `tools.reversible` that is new on each run.'),
    effectCount: filter.describe('The number in a reply of `tools.effectCounter`.'),
  },
  baseline: {
    listChangedIntervalMs: wholeNumber.describe('The approved least time between two list changes of one type.'),
  },
} satisfies Area;
