/** Keeps the records of other servers away from the checks of this one. */
import { dig, isText } from '../../model/json.ts';
import { wordsOf } from '../../secrets/literals.ts';
import type { Target } from '../../settings/target.ts';
import { FIELD, remembering } from './fields.ts';
import type { LogRecord } from './record.ts';
import { Tally } from './tally.ts';

/** What the scan found out about the server while it probed. */
export interface Sightings {
  /** The names in its `serverInfo`, and in the records of this scan's requests. */
  names: string[];
  /** The log holds a request of this scan. */
  isInLog: boolean;
}

/** Words that tell no server from another. Versions and replica numbers do not either. */
const FILLER = /^(?:mcp|server|service|svc|srv|api|app|v?\d+)$/;

function tellingWords(name: string): string[] {
  const words = wordsOf(name.slice(name.lastIndexOf('/', name.length - 2) + 1));
  const telling = words.filter((word) => !FILLER.test(word));
  return telling.length > 0 ? telling : words.length > 0 ? words : [name];
}

export function serverNameIn(record: LogRecord): string | undefined {
  const identity = record.get(FIELD.server);
  const name = typeof identity === 'object' ? dig(identity, 'name') : identity;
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

export class OwnRecords {
  readonly others = new Tally();
  /** Records under a name that may be this server's, or that of a part of it. */
  readonly unsure = new Tally();
  #isNamed = false;
  readonly #isKnown: boolean;
  readonly #isDeclared: boolean;
  readonly #likenessOf: (name: string) => 'same' | 'alike' | 'other';

  constructor(
    target: Target,
    private readonly seen: Sightings,
  ) {
    const known = namesOf(target, seen).map(tellingWords);
    this.#isKnown = known.length > 0;
    this.#isDeclared = target.settings.declare?.loggedAs !== undefined;
    const spellings = new Set(known.map((words) => words.join('')));
    const host = target.endpoint?.kind === 'http' ? target.endpoint.url.hostname : undefined;
    this.#likenessOf = remembering((name) => {
      const words = tellingWords(name);
      if (spellings.has(words.join('')) || name === host) return 'same';
      const isWithin = (some: string[], all: string[]): boolean => some.every((word) => all.includes(word));
      return known.some((own) => isWithin(own, words) || isWithin(words, own)) ? 'alike' : 'other';
    });
  }

  /** A record that names no server is this one's. So is every record, if the scan knows no name for it. */
  split(records: LogRecord[]): { own: LogRecord[]; foreign: LogRecord[] } {
    if (!this.#isKnown) return { own: records, foreign: [] };
    const [own, foreign]: [LogRecord[], LogRecord[]] = [[], []];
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
