/** What the config and the manifests say of idempotency records, and of the tools that need a key. */
import {
  type Attempt,
  asDeclared,
  attempt,
  catalog,
  count,
  fail,
  halt,
  INPUT,
  judgeEach,
  judgeSetting,
  notApplicable,
  operator,
  optional,
  pass,
  quote,
  runtime,
  source,
  types,
  undecided,
  type ValueOf,
  type Verdict,
} from '../../../src/check.ts';

const HOUR_MS = 3_600_000;
const FORKS = /(?:workers|processes|instances|web_concurrency|(?:gunicorn|hypercorn)\b.* -w|pm2\b.* -i)[ =](?!1\b)/i;
const EVERY_TOOL = '*';

type StoreKind = 'process' | 'machine' | 'shared';

const storeName = types.word<StoreKind>('kind of store', {
  process:
    /^(?:mem|memory(?:cache)?|(?:in|local)mem(?:ory)?(?:cache|store)?|inproc|(?:in|per)?process|local|locmem|lru(?:cache)?|map|caffeine)$/,
  machine: /^(?:sqlite3?|file|filesystem|disk|leveldb|rocksdb|bolt(?:db)?|badger)$/,
  // A bare `MemoryStore` is Google's service, and also the store within a process of Rails and Express.
  shared:
    /^(?:aws|amazon|azure|google|cloud|io)?(?:rediss?|valkeys?|elasticache|(?<=google|cloud)memorystore|memorydb|memcached?|pg|postgres(?:ql)?|mysql|mariadb|mssql|sqlserver|cockroach|mongo|dynamo|cassandra|cosmos|firestore|spanner|etcd)(?:db)?(?:store|cache|cluster|sentinel)?$/,
});
const ON_THIS_MACHINE = /^\/|^(?:[^/]*@)?(?:localhost|127\.[\d.]+|\[::1\])(?:[:/]|$)/i;

/** Of a URL, the scheme tells the kind: its host may be called anything. */
export const store: types.SettingType<StoreKind> = {
  kind: 'kind or URL of a store',
  read(value) {
    const [scheme = '', place = ''] = types.readAs(types.text, value)?.split('://') ?? [];
    const kind = types.readAs(storeName, scheme.replace(/^jdbc:|\+\w+$/gi, ''));
    return kind === 'shared' && ON_THIS_MACHINE.test(place) ? 'machine' : kind;
  },
};

const names = types.listOf(types.text);

export const toolNames: types.SettingType<(string | undefined)[]> = {
  kind: 'list of tools, or flag',
  read(value) {
    const isOn = types.readAs(types.flagOr('flag', { on: /^all$/ }), value);
    if (isOn === undefined) return types.readAs(names, value);
    return isOn ? [EVERY_TOOL] : [];
  },
};

interface Replicas extends operator.Stated<number> {
  isDeclared: boolean;
}

export const replicaCount = source({
  needs: {
    stated: attempt(operator.declared('replicas')),
    deployed: optional(runtime.workloads),
    starting: optional(runtime.workloadsAndImages),
    all: optional(runtime.manifests),
  },
  collect({ stated, deployed = [], starting = [], all }, scan): Replicas {
    const counts = deployed.map(({ replicas }) => replicas);
    const several = counts.find(({ value = 0 }) => value > 1);
    if (several?.value && several.evidence) {
      if (stated.value?.value === 1) {
        scan.note(`declare.replicas is 1, but 5.6.1 goes by what the scan saw: a manifest has ${several.value}.`);
      }
      return { value: several.value, evidence: several.evidence, isDeclared: false };
    }
    const forking = starting.find(({ command, environment }) =>
      FORKS.test([...(command?.value ?? []), ...environment.map(({ name, value }) => `${name}=${value}`)].join(' ')),
    );
    if (forking) halt(undecided(`${forking.label} may start several processes.`, INPUT.attestation, forking));
    if (stated.value) return { ...stated.value, isDeclared: true };
    // Workloads may be the containers of one pod or separate servers, so only a single one can show a single replica.
    const [{ value, evidence } = {}, another] = counts;
    const isShown =
      value && evidence && !another && !all?.gaps.length && scan.target.settings.declare?.manifestsDeployed;
    return isShown ? { value, evidence, isDeclared: true } : halt(stated.halted);
  },
});

export function judgeLifetime(lifetime: Attempt<operator.Setting<number>>): Verdict {
  const seen = ({ value = 0 }: operator.Setting<number>): string =>
    Number.isFinite(value)
      ? `Records last ${count(Number((value / HOUR_MS).toFixed(2)), 'hour')}.`
      : 'Records do not expire.';
  return judgeSetting(lifetime, {
    // Zero, or nothing at all, means "for ever" to some stores and "not at all" to others.
    isGood: (milliseconds) => (milliseconds > 0 ? milliseconds >= 24 * HOUR_MS : undefined),
    ifGood: seen,
    ifBad: seen,
    mayHaveSafeDefault: true,
  });
}

export function judgeStore(
  read: Attempt<operator.Setting<StoreKind>>,
  { value: replicas, halted }: Attempt<Replicas>,
): Verdict {
  const kind = read.value?.value;
  // A mapped value that cannot be read is cited, and may name no store at all.
  if (read.halted?.evidence.length) return read.halted;
  if (replicas?.value === 1 && kind !== 'shared') return asDeclared(pass('There is one replica.', replicas));
  if (read.value && kind === 'process') {
    if (!replicas) return halted;
    const breach = fail(`Each of ${replicas.value} replicas keeps its own records.`, read.value, replicas);
    return replicas.isDeclared ? asDeclared(breach) : breach;
  }
  if (read.value && kind === 'machine') {
    return (
      halted ?? undecided('Replicas may or may not share a store on their own machine.', INPUT.attestation, read.value)
    );
  }
  return judgeSetting(read, {
    isGood: () => true,
    ifGood: 'The store is of a kind that replicas share.',
    mayHaveSafeDefault: true,
  });
}

export function judgeCoverage(
  tools: operator.Stated<ValueOf<'baseline', 'tools'>>,
  keyed: operator.Setting<(string | undefined)[]>,
  { value: listed, halted }: Attempt<catalog.List>,
): Verdict {
  const risks = new Map<string, string | undefined>([
    ...(listed?.items ?? []).map((item) => [catalog.nameOfItem('tools', item), undefined] as const),
    ...tools.value.map(({ name, risk }) => [name, risk] as const),
  ]);
  const names = keyed.value ?? [];
  const unknown = names.filter((name) => name === undefined || (name !== EVERY_TOOL && !risks.has(name)));
  const doubt = operator.unreadable(keyed, `is ${keyed.shown}, of which an item is no known tool`);
  // A pattern or a variable may stand for any tool, and a list without one known name may be of something else.
  const mayCoverMore =
    unknown.some((name) => !/^[\w./-]+$/.test(name ?? '')) || (unknown.length > 0 && unknown.length === names.length);
  const judgeTool = ([name, risk]: [string, string | undefined]): Verdict => {
    if (risk === 'read-only') return notApplicable('It is tiered as read-only.', tools);
    if (names.includes(EVERY_TOOL) || names.includes(name))
      return pass('Each tool that is not read-only needs a key.', tools, keyed);
    if (mayCoverMore) return doubt;
    return risk === undefined
      ? undecided(`${quote(name)} has no tier.`, INPUT.inBaseline('risk'), tools)
      : fail(`No key is needed for ${quote(name)}.`, tools, keyed);
  };
  const unlisted = listed ? catalog.incompleteList(listed) : halted.status === 'error' ? halted : undefined;
  const verdict = judgeEach([...risks], judgeTool, { noun: 'tool', unread: unlisted ? [unlisted] : [] });
  return verdict.status === 'compliant' && unknown.length > 0 ? doubt : verdict;
}
