/** Which members of a block its other members may leave without effect. */
import { type JsonObject, membersOf } from '../model/json.ts';
import { wordsOf } from '../secrets/literals.ts';
import { mayTurnOff } from './setting-types.ts';

const LIMITS = /\b(?:rat|ratelimit|throttl|debounc|limit|quota|budget|validat)\b/;
const BOUND = /\b(?:max|min|maximum|minimum|limit|timeout|interval|per|burst|window|rp[ms]|quota|budget)\b/;
const [PACE, SIZE] = [/\brat|throttl|debounc/, /\b(?:body|byt|siz|payload|length|depth|[km]b)\b/];

const SHIPS = /\b(?:shipp?|forward|export|upload|remot|central|sink|siem|audit|telemetry|otel|logg?)\b/;
const OTHER_SIGNAL = /\b(?:metric|trac|debug|access|consol|fil)\b/;
const DESTINATION = /\b(?:ur[il]|endpoint|host|address|bucket|brok|target|destinat|sink|siem)\b/;

const CHOOSES =
  /^(?:sink|driver|backend|provider|type|kind|store|storage|transport|exporter|output|destination|source)$/;
/** Of each line, a setting chooses one, and leaves the settings of the others unused. */
const ALTERNATIVES = [
  'none file stdout stderr console local syslog siem splunk datadog cloudwatch elastic elasticsearch opensearch loki kafka s3 gcs otlp',
  'none memory file sqlite local redis valkey memcached postgres mysql dynamodb',
  'none env file local vault keychain keyvault secretsmanager',
].map((line) => line.split(' '));

/** `sink: file` leaves `splunk` unused. The choice for metrics says nothing of logs. */
function passedOverBy(key: string, value: unknown): string[] {
  if (typeof value !== 'string' || !CHOOSES.test(wordsOf(key).at(-1) ?? '')) return [];
  if (OTHER_SIGNAL.test(stemsOf(key).join(' '))) return [];
  const chosen = wordsOf(value);
  const offered = ALTERNATIVES.filter((names) => chosen.some((word) => names.includes(word))).flat();
  return offered.filter((name) => !chosen.includes(name) && !/^(?:file|local|env)$/.test(name));
}

/** Without their endings, so that `rateLimiting` and `rate_limits` are alike. */
function stemsOf(name: string): string[] {
  return wordsOf(name).map((each) => each.replace(/(?<=.{3})(?:ing|ion|[eo]r|es?|s)$/, ''));
}

/** Whether a switch with these other words in its name may be about the member. */
function mayGovern(subject: string[], member: string): boolean {
  const stems = stemsOf(member);
  if (subject.every((each) => stems.includes(each))) return true;
  const [control, setting] = [subject.join(' '), stems.join(' ')];
  if (SHIPS.test(control) && !OTHER_SIGNAL.test(control) && DESTINATION.test(setting)) return true;
  return LIMITS.test(control) && BOUND.test(setting) && !(PACE.test(control) && SIZE.test(setting));
}

/** `enforceRemote` is the switch of a part of what `enforce` claims. */
function isPartOf(key: string, member: string): boolean {
  return /enforc/i.test(member) && stemsOf(member).every((stem) => stemsOf(key).includes(stem));
}

/**
 * Tells the members of a block whose switch is off, or left to a variable. `enabled` is the switch of them all;
 * `RATE_LIMIT_ENABLED` and `useRateLimit` are those of the members that name a rate limit, or may be one.
 */
export function unusedIn(block: JsonObject): (member: string) => boolean {
  // APISIX, for one, keeps a block's switch in its `_meta`.
  const switches = [block, block._meta].flatMap(membersOf).flatMap(([key, value]) => {
    if (typeof value === 'object') return [];
    if (mayTurnOff(key, value)) return { key, subject: [] };
    const words = wordsOf(key.replace(/dry[_-]?run/i, 'Disabled'));
    const at = words.findIndex((each) => /^(?:(?:en|dis)abled?|use|enforced?|skip)$/.test(each));
    const isOff = at >= 0 && mayTurnOff(/^(?:dis|skip)/.test(words[at] ?? '') ? 'disabled' : 'enabled', value);
    if (isOff) return { key, subject: stemsOf(words.toSpliced(at, 1).join(' ')) };
    // `rateLimit: false` is a switch without such a word.
    return value === false && at < 0 && LIMITS.test(stemsOf(key).at(-1) ?? '') ? { key, subject: stemsOf(key) } : [];
  });
  const passedOver = new Set(membersOf(block).flatMap(([key, value]) => passedOverBy(key, value)));
  return (member) =>
    switches.some(({ key, subject }) => key !== member && (mayGovern(subject, member) || isPartOf(key, member))) ||
    (passedOver.size > 0 && wordsOf(member).some((word) => passedOver.has(word)));
}
