/** What container runtimes, log viewers and loggers write before a record. */
import type { Wrapping } from './envelopes.ts';

const ISO_TIME = /\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z| ?[+-]\d\d:?\d\d)?/.source;
const SYSLOG_TIME = /[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?:\.\d{1,9})?/.source;
const OTHER_TIME = /(?:\d{2,4}\/\d\d\/\d{2,4} )?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?/.source;

/** They say who wrote the line, and nothing about what it holds. */
const RUNTIME_PREFIXES = Object.values({
  'containerd and CRI-O': `(?<time>${ISO_TIME}) (?<stream>stdout|stderr) (?<tag>[FP])(?: |$)`,
  'docker compose logs, docker service logs, pm2 logs':
    '(?<writer>(?:\\d{1,4}\\|)?[A-Za-z][\\w.@-]{0,255}) +\\|(?: |$)',
  'kubectl logs --prefix': '\\[(?<writer>pod/[\\w./-]{1,400})\\] ',
  'journalctl, Heroku': `(?<time>${ISO_TIME}|${SYSLOG_TIME}) (?<writer>(?:[\\w.-]{1,255} )?[\\w./@-]{1,100}\\[[\\w.]{1,40}\\]): `,
  syslog: `(?<time>${SYSLOG_TIME}) (?<writer>[\\w.-]{1,255} [\\w./@-]{1,100}): `,
  'aws logs tail, for Lambda': `(?<time>${ISO_TIME}) (?<writer>[\\d/]{11}[\\w-]{0,64}\\[[\\w$]{1,20}\\]\\w{1,40}) `,
  "Fluent Bit's file and stdout":
    '(?:\\[\\d+\\] )?(?<writer>[\\w.-]{1,400}): (?<list>\\[)\\[?(?<time>[\\d.]{10,20}), (?:\\{\\}\\], )?',
}).map((pattern) => new RegExp(`^${pattern}`));

const LEVEL = /^(?:trace|debug|info(?:rmation)?|notice|warn(?:ing)?|error|fatal|critical|audit|http|dbg|inf|wrn|err)$/i;

export function runtimePrefixOf(line: string): Wrapping | undefined {
  for (const pattern of RUNTIME_PREFIXES) {
    const match = pattern.exec(line);
    if (!match?.groups) continue;
    const { time, writer = '', stream, tag, list } = match.groups;
    // A logger's header may look the same.
    if (LEVEL.test(writer.split(' ', 1)[0] ?? '')) continue;
    const inner = line.slice(match[0].length, list && line.endsWith(']') ? -1 : undefined);
    const isSystemds = writer.endsWith(' systemd[1]');
    return { inner, time, writer: writer || undefined, stream, isPartial: tag === 'P', isSystemds };
  }
  return undefined;
}

const MAX_HEADER_LENGTH = 400;
/** Names that stand before the level, or in its place: a logger's, a pod's and its container's, a log stream's. */
const MAX_NAMES = 2;
const RECORD_START = /\{\s{0,9}"|(?<=^|[\s:])[A-Za-z_@][\w.@/-]*=/;
const TIME = new RegExp(`${ISO_TIME}|${SYSLOG_TIME}|${OTHER_TIME}`, 'g');
/** As pods and log streams are named. */
const NUMBERED_NAME = /^[a-z\d][\w.]*[-/][\w./-]*\d/i;
const SEPARATORS = /[\s:|[\]]+(?:-[\s:|[\]]+)*/;
/** After the level: `[main] `, `app.audit: `, `app.audit - `, and a column of zap's. */
const LOGGER_NAME = /^[\s:|\]-]*(?:\[[^\s\]]+\]|\S+(?::|\t| [-|])(?=\s*\S|\s*$))?[\s:|-]*/;
/** A method's name, or a quotation, may be all that tells what the line is about. */
const TELLS_MORE = /[{}"]|(?<![\w/])[a-z]+\/[a-z]+(?![\w./-])/;

/**
 * A logger's own header: a time, a level or both, a few names, and perhaps a message.
 * Before any other words, JSON may be only what a sentence quotes.
 */
export function loggerHeaderOf(line: string): Wrapping | undefined {
  const length = line.slice(0, MAX_HEADER_LENGTH).search(RECORD_START);
  if (length <= 0) return undefined;
  const header = line.slice(0, length);
  const time = header.match(TIME)?.at(-1);
  const untimed = header.replace(TIME, ' ');
  const words = untimed.split(SEPARATORS).filter((word) => /\w/.test(word));
  const level = words.find((word) => LEVEL.test(word));
  const names = level === undefined ? words : words.slice(0, words.indexOf(level));
  const writer = names.find((name) => NUMBERED_NAME.test(name));
  // A sentence may start with "error" too.
  const isMarkedLevel =
    level !== undefined && (time !== undefined || !`${header} `.includes(`${level} `) || level === level.toUpperCase());
  const isHeader = isMarkedLevel || writer !== undefined || (time !== undefined && names.length < MAX_NAMES);
  if (!isHeader || names.length > MAX_NAMES) return undefined;
  const afterLevel = level === undefined ? '' : untimed.slice(untimed.lastIndexOf(level) + level.length);
  const msg = afterLevel.replace(LOGGER_NAME, '').trim();
  // A message of one word is kept whole, and read as an event's or a method's name.
  if (TELLS_MORE.test(/^[\w/]+$/.test(msg) ? untimed.replace(msg, '') : untimed)) return undefined;
  return { inner: line.slice(length), time, writer, fields: msg === '' ? undefined : { msg } };
}
