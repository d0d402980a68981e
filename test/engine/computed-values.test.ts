import { expect, test } from 'vitest';
import { readConfig } from '../../src/readers/config.ts';
import { unusedIn } from '../../src/readers/unused-settings.ts';
import { scratchFile } from '../support/cli.ts';

const CONFIG = {
  mode: 'enforce',
  other: 'warn',
  from: '${MODE:-off}',
  limits: { depth: 32, megabytes: 2, on: true, off: false },
  rules: [{ tool: 'a' }, { tool: 'b' }],
  block: { lock: false },
  none: [],
};
const SUPPLIED = 'supplied by the filter';

test.for([
  ['.mode', undefined],
  ['.missing', undefined],
  ['.missing // .mode', undefined],
  ['.limits.depth // 32', undefined],
  ['.mode == "enforce"', undefined],
  ['.other == "enforce"', undefined],
  ['.limits.on and .limits.off', undefined],
  ['.limits.off | not', undefined],
  ['.limits.megabytes * 1048576', undefined],
  ['[.rules[].tool]', undefined],
  ['.limits | keys', undefined],
  ['{enabled: .limits.on, route: .mode}', undefined],
  ['if .limits.on then "deny" else "allow" end', undefined],
  ['{enabled: .limits.on, route: .none}', undefined],
  ['{enabled: .limits.on, route: []}', SUPPLIED],
  ['true', SUPPLIED],
  ['32', SUPPLIED],
  ['"enforce"', SUPPLIED],
  ['"mode"', SUPPLIED],
  ['[]', SUPPLIED],
  ['.missing // 32', SUPPLIED],
  ['.missing // "1mb"', SUPPLIED],
  ['.limits.off // true', SUPPLIED],
  ['.missing != "off"', SUPPLIED],
  ['.missing | not', SUPPLIED],
  ['.mode | true', SUPPLIED],
  ['.block != null', SUPPLIED],
  ['has("block")', SUPPLIED],
  ['if .limits.on then 64 else 0 end', SUPPLIED],
  ['[.rules[].tool] + ["c"]', SUPPLIED],
  ['{enabled: true, route: .mode}', SUPPLIED],
  ['.from != "off"', 'computed from a variable'],
])('%s', async ([filter, doubt]) => {
  const config = await readConfig(scratchFile('server.json', CONFIG), 'config');
  expect(config.read(filter, 'the key').doubt).toBe(doubt);
});

const PLACES = {
  off: { enabled: false, limit: { mb: 2 } },
  open: { enabled: '${LIMIT}', mb: 2 },
  on: { enabled: true, disabled: ['a'], TTL_MS: '600' },
  sinks: [{ to: 'a' }, { to: 'b', mute_all: true }],
  env: [
    { name: 'TTL_HOURS', value: '24' },
    { name: 'QUOTA_ENABLED', value: 'false' },
    { name: 'QUOTA', value: '5' },
  ],
  flat: { RATE_LIMIT_ENABLED: 'false', RATE_LIMIT_RPM: 60, BODY_LIMIT: 9, disableAuth: true, auth: { type: 'jwt' } },
  named: { useRateLimiting: false, samplingRateLimit: 9, maxPerMinute: 9, maxBodyBytes: 9, store: 'redis' },
  bare: { throttle: false, minIntervalMs: 9 },
  schemas: { limitsEnabled: false, maxDepth: 9 },
  unrelated: { metricsEnabled: false, maxPerMinute: 9 },
  nginx: { limit_req_dry_run: 'on', limit_req_rate: '10r/s' },
  envoy: { shadow_mode: true, rpm: 60 },
  hash: { enforce: false, enabled: true },
  job: { suspend: true, schedule: '@daily' },
  gate: { mode: 'audit', enabled: true },
  plugins: [{ name: 'jwt', enabled: false }, { name: 'acl' }],
};

test.for([
  ['.off.limit.mb', { key: 'mb', mayBeUnused: true }],
  ['.off.limit.mb * 1024', { mayBeUnused: true }],
  ['.open.mb', { mayBeUnused: true }],
  ['.sinks[].to', { mayBeUnused: true }],
  ['.sinks[] | select(.mute_all | not) | .to', { mayBeUnused: false }],
  ['.off.enabled or .on.enabled', { mayBeUnused: false }],
  ['.on.TTL_MS | tonumber', { key: 'TTL_MS', mayBeUnused: false, doubt: undefined }],
  ['.env[] | select(.name == "TTL_HOURS") | .value', { key: 'TTL_HOURS', mayBeUnused: false }],
  ['.env[] | select(.name == "QUOTA") | .value', { mayBeUnused: true }],
  ['.flat.RATE_LIMIT_RPM', { mayBeUnused: true }],
  ['.flat.auth.type', { mayBeUnused: true }],
  ['.flat.BODY_LIMIT', { mayBeUnused: false }],
  ['.named.samplingRateLimit', { mayBeUnused: true }],
  ['.named.maxPerMinute', { mayBeUnused: true }],
  ['.named.maxBodyBytes', { mayBeUnused: false }],
  ['.named.store', { mayBeUnused: false }],
  ['.bare.minIntervalMs', { mayBeUnused: true }],
  ['.schemas.maxDepth', { mayBeUnused: true }],
  ['.unrelated.maxPerMinute', { mayBeUnused: false }],
  ['.nginx.limit_req_rate', { mayBeUnused: true }],
  ['.envoy.rpm', { mayBeUnused: true }],
  ['.hash.enabled', { mayBeUnused: true }],
  ['.job.schedule', { mayBeUnused: true }],
  ['.gate.enabled', { mayBeUnused: true }],
  ['any(.plugins[]; .name == "jwt")', { mayBeUnused: true }],
  ['any(.plugins[]; .name == "acl")', { mayBeUnused: false }],
] as const)('the place of %s', async ([filter, place]) => {
  const config = await readConfig(scratchFile('server.json', PLACES), 'config');
  expect(config.read(filter, 'the key')).toMatchObject(place);
});

test.for([
  [{ shippingEnabled: false, siemUrl: 'a' }, true],
  [{ OTEL_SDK_DISABLED: 'true', OTEL_EXPORTER_OTLP_ENDPOINT: 'a' }, true],
  [{ OTEL_LOGS_EXPORTER: 'none', OTEL_EXPORTER_OTLP_ENDPOINT: 'a' }, true],
  [{ OTEL_METRICS_EXPORTER: 'none', OTEL_EXPORTER_OTLP_ENDPOINT: 'a' }, false],
  [{ exportMetricsEnabled: false, siemUrl: 'a' }, false],
  [{ sink: 'file', splunk: { url: 'a' } }, true],
  [{ sink: 'file,splunk', splunk: { url: 'a' } }, false],
  [{ STORE: 'memory', REDIS_URL: 'a' }, true],
  [{ STORE: 'memory', SPLUNK_URL: 'a' }, false],
  [{ enforceRemote: false, enforce: true }, true],
  [{ debugEnabled: false, enabled: true }, false],
] as const)('the last member of %j may be unused: %s', ([block, expected]) => {
  expect(unusedIn(block)(Object.keys(block).at(-1))).toBe(expected);
});
