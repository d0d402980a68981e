/** The types of the two settings that say where the log goes, and what protects it there. */
import { isLoopback, isObject, type JsonObject, logs, secrets, types } from '../../../src/check.ts';

const TARGET_WORD = types.word('target', {
  central:
    /^(?:aws|gcp|google|azure)?(?:siem|splunk(?:hec)?|datadog|cloudwatch(?:logs)?|cloudlogging|stackdriver|monitor|loganalytics|sentinel|elastic(?:search)?|opensearch|logstash|loki|graylog|sumologic|newrelic|kafka|kinesis|firehose|s3|gcs|otlp(?:http|grpc)?)$/,
  local:
    /^(?:(?:local|rolling|rotating|daily|date|rotate|timed|json)*file(?:s|sync|handler|system)?|local|disk|memory|stdout|stderr|console|journald?)$/,
});
const FILE = /^(?:file:|\.{0,2}\/|~|[a-z]:\\)|^[\w./\\%-]+\.(?:log|jsonl?|ndjson|txt)(?:\.gz)?$/i;
const BUCKET = /^(?:s3|gs|az|abfss?):\/\/[a-z\d][a-z\d.-]{2}/;
const NETWORK_SCHEME = /^(?:https?|tcp|udp|tls|grpcs?|otlp|kafka|amqps?|syslog)(?:\+\w+)?:\/\//i;
/** Without a scheme, only a port or three labels tell a host from a file or a word. */
const BARE_HOST = /^[\w.-]+:\d+$|^(?:[\w-]+\.){2,}[a-z]{2,}$/i;
const THIS_MACHINE =
  /^(?:0\.0\.0\.0|\[::\]|host\.(?:docker|containers)\.internal|.+\.localhost|localhost\.localdomain)$/;

/** A port on this machine may be a collector that forwards, or the end of the line. */
function isRemoteAddress(written: string): true | undefined {
  if (!NETWORK_SCHEME.test(written) && !BARE_HOST.test(written)) return undefined;
  const address = `any://${written.replace(NETWORK_SCHEME, '').toLowerCase()}`;
  if (!URL.canParse(address)) return undefined;
  const url = new URL(address);
  const isHost = url.hostname.includes('.') || url.port !== '';
  return isHost && !isLoopback(url) && !THIS_MACHINE.test(url.hostname) ? true : undefined;
}

function membersNamed(block: JsonObject, names: RegExp): unknown[] {
  return Object.keys(block).flatMap((key) => (names.test(logs.looseName(key)) ? [block[key]] : []));
}

/** One is enough, but none may be unreadable. */
function anyOf(readings: (boolean | undefined)[]): boolean | undefined {
  return readings.includes(undefined) ? undefined : readings.includes(true);
}

/** The end of a key, as in `hecUrl`. The kind of a service says nothing of where it runs. */
const PLACE = /(?:urls?|uri|endpoints?|hosts?|address|brokers|nodes?|servers?|target|destination)$/;

/** A bucket, a group or a topic that is empty or left to a variable may turn the shipping off. A key may be a reference. */
function isFilledIn(block: JsonObject): boolean {
  return Object.entries(block).every(([key, value]) => {
    if (isObject(value)) return secrets.isSecretName(key) || isFilledIn(value);
    return (
      secrets.isSecretName(key) ||
      (value !== null && (typeof value !== 'string' || Boolean(types.readAs(types.text, value))))
    );
  });
}

function readTargetBlock(block: JsonObject): boolean | undefined {
  const switches = types.switchesIn(block);
  if (switches.includes(false)) return false;
  if (switches.includes(undefined)) return undefined;
  const kinds = membersNamed(block, /^(?:type|kind|driver|transport|provider|exporter)$/);
  if (kinds.some((kind) => types.readAs(shippingTarget, kind) === false)) return false;
  const options = membersNamed(block, /^(?:options?|opts|config|settings|client|connection)$/).filter(isObject);
  const places = [block, ...options].flatMap((holder) => membersNamed(holder, PLACE));
  if (places.length > 0) return types.readAs(shippingTarget, places);
  if (kinds.length > 0) return isFilledIn(block) ? types.readAs(shippingTarget, kinds) : undefined;
  return membersNamed(block, /^(?:file|filename|filepath|dirname)$/).length > 0 ? false : undefined;
}

/** True if the log leaves the machine. */
export const shippingTarget: types.SettingType<boolean> = {
  kind: 'URL, host or log service',
  read(value) {
    if (Array.isArray(value)) return anyOf(value.flat().map((item) => types.readAs(shippingTarget, item)));
    if (isObject(value)) return readTargetBlock(value);
    if (types.readAs(types.flag, value) === false) return false;
    const word = types.readAs(TARGET_WORD, value);
    if (word) return word === 'central';
    const written = types.readAs(types.text, value) ?? '';
    if (FILE.test(written)) return false;
    return BUCKET.test(written) || isRemoteAddress(written);
  },
};

const SAFEGUARD =
  /^(?:(?:s3)?objectlock|bucketlock|worm|writeonce|appendonly|immutab(?:le|ility)|sign(?:ed|ing)?(?:batches)?|batchsigning)(?:enabled)?$/;
const SAFEGUARD_WORD = types.flagOr('safeguard', {
  // S3 calls its strict object lock the compliance mode.
  on: new RegExp(`${SAFEGUARD.source}|^compliance$`),
  off: /^(?:mutable|readwrite|unsigned|unprotected)$/,
});

const RETENTION = /^(?!.*mode$).*(?:retention|days$|years$)/;

/** A lock that lasts no time locks nothing. */
function lasts(time: unknown): boolean {
  if (!isObject(time)) return (types.readAs(types.duration('seconds'), time) ?? 0) > 0;
  const parts = membersNamed(time, /retention|days$|years$|period|duration/).filter((part) => part !== null);
  return types.switchesIn(time).every(Boolean) && parts.length > 0 && parts.every(lasts);
}

function readProtectionBlock(block: JsonObject): boolean | undefined {
  const switches = types.switchesIn(block);
  if (switches.includes(false)) return false;
  if (switches.includes(undefined)) return undefined;
  if (!membersNamed(block, RETENTION).every(lasts)) return undefined;
  const read = (names: RegExp): (boolean | undefined)[] =>
    membersNamed(block, names).map((member) => types.readAs(storeProtection, member));
  const [safeguards, kinds] = [read(SAFEGUARD), read(/^(?:type|mode|kind|method)$/)];
  const readings = [...safeguards, ...kinds];
  if (readings.length === 0) return switches.length > 0 || undefined;
  if (safeguards.includes(true)) return true;
  // Beside a safeguard that is not on, a mode may only say how that one would work.
  if (kinds.includes(true)) return safeguards.length === 0 || undefined;
  // A member that is not known may be another safeguard.
  return readings.length + switches.length === Object.keys(block).length ? anyOf(readings) : undefined;
}

/** True if the store is write-once, or its batches are signed. */
export const storeProtection: types.SettingType<boolean> = {
  kind: 'flag, or a word such as object-lock or signed',
  read(value) {
    if (Array.isArray(value)) return anyOf(value.flat().map((item) => types.readAs(storeProtection, item)));
    return isObject(value) ? readProtectionBlock(value) : types.readAs(SAFEGUARD_WORD, value);
  },
};
