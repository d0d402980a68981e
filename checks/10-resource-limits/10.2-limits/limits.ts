/** The limits that the config sets, and the declarations that say that one is not needed. */
import {
  type Attempt,
  asDeclared,
  attempt,
  type ContentLimit,
  contentLimit,
  type Declaration,
  defineKeys,
  isText,
  judgeSetting,
  membersOf,
  operator,
  pass,
  probes,
  type SettingKey,
  type Source,
  secrets,
  setting,
  source,
  types,
  type Verdict,
} from '../../../src/check.ts';

/** A smaller number is surely counted in a unit that the file does not show. */
const SMALLEST_CAP_IN_BYTES = 1024;
const SHARED_OR_BY_ADDRESS =
  /\b(?:global|total|overall|shared|server ?wide|per (?:session|connection|server|route|instance)|ip|host|addr|address|remoteaddr|cidr|forwarded)\b/;
const BY_PRINCIPAL =
  /user|principal|caller|client|consumer|identity|\b(?:sub|subject|token|credential|api key|authorization)\b/;
const BY_TENANT = /tenant|\b(?:org|organi[sz]ation|team|workspace|customer)\b/;
/** The limits of ingress-nginx, Traefik, Envoy, Fastify and express-rate-limit. */
const NOT_BY_CALLER_UNLESS_TOLD =
  /nginx ingress|^average\b|^(?:max|limit)\b.* (?:window ms|time window)\b|\b(?:descriptors|max tokens token bucket)\b/;
const NAMES_THE_COUNTER =
  /^(?:(?:\w+ )?by|key(?: (?:generator|func|function|type|resolver))?|per|scope|identifier|source criterion|client selectors|partition(?: key)?)$/;

/** `per: minute` says how long it counts, not whom. */
const PERIOD = /^(?:\d+ ?)?(?:m?s|m|h|d|(?:sec|second|min|minute|hour|day)s?)$/;

function spaced(name: string): string {
  return secrets.wordsOf(name).join(' ');
}

function namesWhom(words: string): boolean {
  return [SHARED_OR_BY_ADDRESS, BY_PRINCIPAL, BY_TENANT].some((by) => by.test(words));
}

/** What a block says that it counts by: `limit_by: ip`, a block of its own, `strategy: ip` or `perUser: false`. */
function countersOf(holder: unknown): string[] {
  const counters = membersOf(holder).flatMap(([key, value]) => {
    const [name, words] = [spaced(key), spaced(JSON.stringify(value) ?? '')];
    if (typeof value === 'boolean') {
      const whom = /^(?:\w+ )?(?:per|by) (.+)$|\b(global|shared)\b/.exec(name)?.slice(1).join('') ?? '';
      if (!namesWhom(whom)) return [];
      return value ? whom : BY_PRINCIPAL.test(whom) ? 'global' : [];
    }
    if (NAMES_THE_COUNTER.test(name))
      return (isText(value) || typeof value === 'object') && !PERIOD.test(words) ? words : [];
    return isText(value) && /^(?:(?:per|by|client) ?)?(?:global|ip(?: address)?)$/.test(words) ? words : [];
  });
  return counters.length > 0 ? [counters.join(' ')] : [];
}

/**
 * What calls itself global, or counts by anything else, may have been mapped by mistake.
 * The nearest name that says counts.
 */
function quotaPer(whom: string, counted: RegExp): types.SettingType<number> {
  return {
    kind: `amount per ${whom}`,
    read(value, key, blocks = [], holders = []) {
      const scope =
        // A client may be an address.
        [spaced(key).replace('client', '')].find(namesWhom) ??
        countersOf(holders[0])[0] ??
        [spaced(key), ...holders.flatMap(countersOf), ...blocks.map(spaced)].find(namesWhom);
      const fits =
        scope === undefined
          ? !NOT_BY_CALLER_UNLESS_TOLD.test(spaced([key, ...blocks, ...Object.keys(holders[0] ?? {})].join(' ')))
          : counted.test(scope) && !SHARED_OR_BY_ADDRESS.test(scope);
      return fits ? types.amount.read(value, key) : undefined;
    },
  };
}

export const keys = defineKeys({
  tools: {
    metered:
      'A harmless, cheap tool that `probe.quota` counts. Default: a list request, which is no breach if it is never refused.',
  },
  declare: { tenants: 'Whether callers belong to tenants.' },
  probe: {
    maxRequestBytes: ({ positiveInteger }) =>
      positiveInteger.describe('The limit on request bodies. `--active` tests one of up to 10 MiB.'),
    quota: ({ keys, positiveInteger, seconds }) =>
      keys({ requests: positiveInteger, seconds }).describe(
        "The first identity's quota. `--active` uses it up, if it is 100 requests or fewer.",
      ),
  },
  config: {
    proxyBodyLimit: setting(types.size, "The proxy's limit on request bodies."),
    bodyLimit: setting(types.size, "The application's limit on request bodies."),
    responseLimit: setting(contentLimit, 'The limit on a whole response, in bytes or with a unit.'),
    streamMessageLimit: setting(contentLimit, 'The limit on one streamed message, in bytes or with a unit.'),
    requestTokenBudget: setting(types.amount, 'The model tokens that one request may spend.'),
    workloadTokenBudget: setting(types.amount, 'The model tokens that one workload may spend.'),
    principalQuota: setting(
      quotaPer('principal', BY_PRINCIPAL),
      'The quota of each principal; not a global or per-address limit, as one beside `limit_by: ip` is.',
    ),
    tenantQuota: setting(quotaPer('tenant', BY_TENANT), 'The quota of each tenant.'),
  },
});

export interface Limit {
  verdict: Verdict;
  /** Undefined unless the file shows one that can be compared with a size in bytes. */
  bytes?: number;
  isMapped: boolean;
}

function mostOf(value: number | ContentLimit): number {
  return typeof value === 'number' ? value : value.most;
}

function bytesIn(value: number | ContentLimit): number | undefined {
  const isInBytes = typeof value === 'number' || value.isInBytes;
  return isInBytes && mostOf(value) >= SMALLEST_CAP_IN_BYTES ? mostOf(value) : undefined;
}

function judgeLimit(read: Attempt<operator.Setting<number | ContentLimit>>, name: string): Verdict {
  return judgeSetting(read, {
    isGood: (value) => types.isLimit(mostOf(value)),
    ifGood: ({ shown }) => `The config sets ${name} to ${shown}.`,
    ifBad: ({ shown }) => `The config sets ${name} to ${shown}, which is no limit.`,
  });
}

/**
 * Never halts, so that one missing mapping hides no breach at another.
 * `unless` stands in for a limit that the file does not set.
 */
function limit(key: SettingKey<number | ContentLimit>, name: string, unless?: Declaration): Source<Limit> {
  return source({
    needs: { read: attempt(operator.mapped(key)) },
    async collect({ read }, scan) {
      const verdict = judgeLimit(read, name);
      const { value } = read.value ?? {};
      const bytes = verdict.status === 'compliant' && value !== undefined ? bytesIn(value) : undefined;
      const own = { verdict, bytes, isMapped: verdict.evidence.length > 0 };
      const made = unless?.madeIn(scan.target);
      if (!unless || !made) return own;
      const seen = await Promise.all(unless.contradictedBy.map((against) => scan.get(attempt(against))));
      if (value === undefined && !seen.some((against) => against.value)) {
        const lost = seen.find(({ halted }) => halted?.status === 'error')?.halted;
        return { ...own, verdict: lost ?? asDeclared(pass(`Declared: ${unless.reason}.`, made)) };
      }
      scan.note(`${made.summary}, but other inputs say otherwise, so 10.2 judges ${name}.`);
      return own;
    },
  });
}

const noTenants = operator.ruledOut(keys.declare.tenants, 'there are no tenants', []);

export const limits = {
  proxyBody: limit(keys.config.proxyBodyLimit, "the proxy's body limit", probes.noGateway),
  body: limit(keys.config.bodyLimit, "the application's body limit"),
  response: limit(keys.config.responseLimit, 'the limit on responses'),
  streamMessage: limit(keys.config.streamMessageLimit, 'the limit on streamed messages'),
  requestTokens: limit(keys.config.requestTokenBudget, 'the token budget per request'),
  workloadTokens: limit(keys.config.workloadTokenBudget, 'the token budget per workload'),
  principal: limit(keys.config.principalQuota, 'the quota per principal'),
  tenant: limit(keys.config.tenantQuota, 'the quota per tenant', noTenants),
};
