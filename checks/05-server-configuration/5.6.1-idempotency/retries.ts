/** The calls of 5.6.1. On a server that ignores keys, each of them really runs the operator's test tool. */

import { randomUUID } from 'node:crypto';
import {
  activeTool,
  attempt,
  auth,
  canonicalJson,
  defineKeys,
  dig,
  digestOf,
  type Exchange,
  halt,
  httpServer,
  INPUT,
  isObject,
  optional,
  probes,
  replyReader,
  requireAnswer,
  requireSuccess,
  server,
  setting,
  source,
  types,
  undecided,
} from '../../../src/check.ts';
import { store, toolNames } from './settings.ts';

export const keys = defineKeys({
  tools: {
    reversible: ({ text, tool, values }) =>
      tool({
        otherArguments: values.optional().describe('Other valid arguments, to send with a used key.'),
        keyHeader: text
          .refine((name) => /^[\w-]+$/.test(name), 'is not a valid header name.')
          .optional()
          .describe('The header that takes the key. Default `Idempotency-Key`.'),
        keyArgument: text.optional().describe('The argument that takes the key, if no header does.'),
      }).describe('A side-effecting test tool whose effect you can undo. It is called up to eight times.'),
    effectCounter: "A tool that counts that tool's effects; `map.reply.effectCount` finds the number.",
  },
  config: {
    idempotencyLifetime: setting(
      types.duration('seconds'),
      'How long idempotency records last: as `24h`, or a number in the unit that ends its key, else in seconds.',
    ),
    idempotencyStore: setting(store, 'The kind or URL of their store, such as `memory` or `redis`.'),
    idempotentTools: setting(toolNames, 'The names of the tools that need a key; `true` or `*` for all.'),
  },
  reply: {
    replayed: 'True for a stored result that is given again. Default `.result.cached`.',
    runId: 'A value in a reply of `tools.reversible` that is new on each run.',
    effectCount: 'The number in a reply of `tools.effectCounter`.',
  },
});

/** One call, and what its reply says of the run behind it. */
export interface Run {
  exchange: Exchange;
  isMarkedReplay: boolean;
  /** The operator's per-run value, or else the whole result, as a digest. */
  identity: string;
  hasRunId: boolean;
}

export interface Count {
  exchange: Exchange;
  amount: number;
}

/** Around the first call and its duplicate. */
export type Counts = Record<'before' | 'between' | 'after', Count>;

/** The counts before and after a call that has to be refused. A server may run the tool first, and object later. */
export type CountsAround = [Count, Count];

export function reordered<Value>(value: Value): Value {
  if (Array.isArray(value)) return value.map(reordered) as Value;
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value)
      .reverse()
      .map(([key, item]) => [key, reordered(item)]),
  ) as Value;
}

/** For a control that the server may rightly refuse: undecided unless it was completed. */
export function requireCompleted(control: Exchange, decidedBy: string): void {
  requireAnswer(control);
  if (!control.is('completed')) halt(undecided(`The control, ${control.description}.`, decidedBy, control));
}

const reversibleTool = activeTool(keys.tools.reversible);

const caller = source({
  needs: {
    tool: reversibleTool,
    server,
    isReplay: replyReader(keys.reply.replayed),
    runId: replyReader(keys.reply.runId),
  },
  announce({ settings }) {
    const tool = keys.givenIn(settings).tools.reversible;
    return tool && `call ${tool.name} up to 8 times; each may have its effect (5.6.1)`;
  },
  collect({ tool, server: live, isReplay = ({ result }: Exchange) => dig(result, 'cached'), runId }) {
    const { keyArgument, keyHeader = 'Idempotency-Key' } = tool;
    if (live.transport === 'stdio' && !keyArgument) {
      halt(undecided('stdio has no header to carry a key.', INPUT.setting('tools.reversible.keyArgument')));
    }
    return async (note: string, key?: string, values = tool.arguments ?? {}, session = live.session): Promise<Run> => {
      const keyed = keyArgument
        ? { arguments: { ...values, [keyArgument]: key } }
        : { headers: { [keyHeader.toLowerCase()]: key ?? null } };
      const exchange = await session.send(tool.call({ arguments: values, ...keyed, note }));
      const own = runId?.(exchange) ?? undefined;
      const { content, structuredContent } = exchange.result ?? {};
      const whole = canonicalJson(own ?? { content, structuredContent });
      // An echo of the key differs from key to key, and not from run to run.
      const identity = digestOf(key ? whole.replaceAll(key, '') : whole);
      return { exchange, identity, hasRunId: own !== undefined, isMarkedReplay: isReplay(exchange) === true };
    };
  },
});

export const effectCounter = source({
  needs: { tool: activeTool(keys.tools.effectCounter), read: replyReader(keys.reply.effectCount), server },
  collect({ tool, read, server: { session } }) {
    const mapping = INPUT.setting('map.reply.effectCount');
    if (!read) halt(undecided('The settings do not say where a reply holds the count.', mapping));
    return async (note: string): Promise<Count> => {
      const exchange = await session.send(tool.call({ note }));
      const value = read(exchange);
      const isNumeric = typeof value === 'number' || typeof value === 'string';
      return { exchange, amount: isNumeric ? Number.parseFloat(String(value)) : NaN };
    };
  },
});

/**
 * A call, its duplicate, the same call with no key, and last under a new key. That one shows what differs from run to
 * run, and that a refusal before it came neither from a limit nor from a tool that can do a thing only once.
 */
export const retry = source({
  needs: { call: caller, tool: reversibleTool, count: optional(effectCounter) },
  async collect({ call, tool, count }) {
    const key = randomUUID();
    const before = await count?.('before the call');
    const first = await call('with a new key', key);
    requireSuccess(first.exchange);
    const between = await count?.('after the call');
    const duplicate = await call('with the same key and arguments', key, reordered(tool.arguments ?? {}));
    const after = await count?.('after its duplicate');
    const keyless = await call('with no key');
    const last = await count?.('after the call with no key');
    const fresh = await call('with another new key', randomUUID());
    const counts = before && between && after && { before, between, after };
    const aroundKeyless: CountsAround | undefined = after && last && [after, last];
    return { key, first, duplicate, keyless, fresh, counts, aroundKeyless };
  },
});

export const conflict = source({
  needs: { call: caller, tool: reversibleTool, retry, count: optional(effectCounter) },
  async collect({ call, count, tool: { otherArguments: values, arguments: usual = {} }, retry: { key } }) {
    const setting = INPUT.setting('tools.reversible.otherArguments');
    if (!values || canonicalJson(values) === canonicalJson(usual))
      halt(undecided('No other arguments are named.', setting));
    const before = await count?.('before the call with a used key');
    const probe = (await call('with a used key and other arguments', key, values)).exchange;
    const after = await count?.('after the call with a used key');
    const control = (await call('with those arguments and a new key', randomUUID(), values)).exchange;
    requireCompleted(control, setting);
    const around: CountsAround | undefined = before && after && [before, after];
    return { control, probe, around };
  },
});

export const borrowedKey = source({
  needs: {
    httpServer,
    call: caller,
    twoIdentities: auth.twoIdentities,
    tool: reversibleTool,
    retry,
    // Its count must not see these calls.
    earlier: attempt(conflict),
  },
  collect: ({ call, httpServer: live, tool, retry: { key } }) =>
    probes.inNewSession(live, { as: 'otherToken' }, async (session) => {
      // The control goes second, so that it also shows that this identity was still being served.
      const borrowed = await call("by the second identity, with the first's key", key, tool.arguments, session);
      const own = await call('by the second identity, with a new key', randomUUID(), tool.arguments, session);
      requireCompleted(own.exchange, `${INPUT.otherToken} of someone who may call it`);
      return { own, borrowed };
    }),
});
