/** Keeps the records of other servers away from the checks of this one. */
import { isObject, isText } from '../../model/json.ts';
import { wordsOf } from '../../secrets/literals.ts';
import type { Target } from '../../settings/target.ts';
import { FIELD } from './fields.ts';
import type { LogRecord } from './record.ts';
import { remembering } from './remembering.ts';
import { Tally } from './tally.ts';

/** What the scan found out about the server while it probed. */
export interface Sightings {
  /** The names in its `serverInfo`, and in the records of this scan's requests. */
  names: string[];
  /** The log holds a request of this scan. */
  isInLog: boolean;
}

/** Words that tell no server from another. */
const FILLER = /^(?:mcp|server|service|svc|srv|api|app)$/;
const NUMBER = /^v?\d+$/;
const STAGE = /^(?:prod|production|staging|stage|dev|test|qa)$/;
const VERSION = /[\s/@|:-]v?\d+\.\d[\w.+-]*$/;

function without(words: string[], pattern: RegExp): string[] {
  const rest = words.filter((word) => !pattern.test(word));
  return rest.length > 0 ? rest : words;
}

/** Without its version, its namespace and its fillers: `@acme/orders-mcp 1.2.0` is `orders`. */
function tellingWords(name: string): string[] {
  const bare = name.replace(VERSION, '');
  const last = wordsOf(bare.slice(bare.lastIndexOf('/') + 1));
  const words = last.every((word) => FILLER.test(word) || NUMBER.test(word)) ? wordsOf(bare) : last;
  return words.length > 0 ? without(words, FILLER) : [name];
}

export function serverNameIn(record: LogRecord): string | undefined {
  const identity = record.get(FIELD.server);
  const name = isObject(identity) ? identity.name : identity;
  if (typeof name === 'string') return name;
  const stated = record.get(FIELD.serverName);
  return typeof stated === 'string' ? stated : undefined;
}

function namesOf({ settings, baseline, clients }: Target, seen: Sightings): string[] {
  const approved = baseline?.entry?.identity?.map(({ name }) => name) ?? [];
  return [
    settings.name,
    clients?.entry?.name,
    ...approved,
    ...(settings.declare?.loggedAs ?? []),
    ...seen.names,
  ].filter(isText);
}

type Likeness = 'same' | 'alike' | 'other';

/** Compares a name in a log with the names of the scanned server. */
export function likenessTo({ endpoint }: Target, names: string[]): (name: string) => Likeness {
  const known = names.map(tellingWords);
  // The operator's name often has a stage that the server leaves out, and a log's the number of a replica.
  const spellings = new Set(known.flatMap((words) => [words.join(''), without(words, STAGE).join('')]));
  const addresses = endpoint?.kind === 'http' ? [endpoint.url.hostname, endpoint.url.host, endpoint.url.href] : [];
  return remembering((name) => {
    const written = tellingWords(name);
    const words = without(written, NUMBER);
    if (spellings.has(written.join('')) || spellings.has(words.join('')) || addresses.includes(name)) return 'same';
    const isWithin = (some: string[], all: string[]): boolean => some.every((word) => all.includes(word));
    return known.some((own) => isWithin(own, words) || isWithin(words, own)) ? 'alike' : 'other';
  });
}

export class OwnRecords {
  readonly others = new Tally();
  /** Records under a name that may be this server's, or that of a part of it. */
  readonly unsure = new Tally();
  #isNamed = false;
  readonly #isKnown: boolean;
  readonly #isDeclared: boolean;
  readonly #likenessOf: (name: string) => Likeness;

  constructor(
    target: Target,
    private readonly seen: Sightings,
  ) {
    const known = namesOf(target, seen);
    this.#isKnown = known.length > 0;
    this.#isDeclared = target.settings.declare?.loggedAs !== undefined;
    this.#likenessOf = likenessTo(target, known);
  }

  /** A record that names no server is this one's. So is every record, if the scan knows no name for it. */
  split(records: LogRecord[]): { own: LogRecord[]; foreign: LogRecord[] } {
    if (!this.#isKnown) return { own: records, foreign: [] };
    const own: LogRecord[] = [];
    const foreign: LogRecord[] = [];
    for (const record of records) (this.#isOwn(record) ? own : foreign).push(record);
    return { own, foreign };
  }

  /** Then even the records that name no server are most likely that other one's. */
  get isAnotherServersLog(): boolean {
    return !this.#isNamed && !this.seen.isInLog && this.others.count + this.unsure.count > 0;
  }

  #isOwn(record: LogRecord): boolean {
    const name = serverNameIn(record);
    if (name === undefined) return true;
    const likeness = this.#likenessOf(name);
    if (likeness === 'same') {
      this.#isNamed = true;
      return true;
    }
    // A logger's `name` may be that of a module.
    const mayBeOwn = !this.#isDeclared && (likeness === 'alike' || record.data.name === name);
    if (mayBeOwn) this.unsure.add(record, "a name that may be another server's");
    else this.others.add(record, "another server's name");
    return false;
  }
}
