/** `WWW-Authenticate`. A gateway and a server may each add challenges, of any scheme, in one header or several. */
import type { Exchange } from './exchange.ts';

/** A scheme or its token68, or a parameter with its quoted or bare value; with the comma before it, if there is one. */
const ITEM = /(,\s*)?([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;
const TOKEN_SCHEMES = ['bearer', 'dpop'];

type Reply = Pick<Exchange, 'headers'>;

export interface Challenge {
  /** In lower case, as are the names of the parameters. */
  scheme: string;
  parameters: Map<string, string>;
}

export function challengesIn({ headers }: Reply): Challenge[] {
  const challenges: Challenge[] = [];
  for (const [, separator, word = '', quoted, bare] of `,${headers['www-authenticate'] ?? ''}`.matchAll(ITEM)) {
    const [name, value] = [word.toLowerCase(), quoted?.replace(/\\(.)/g, '$1') ?? bare];
    if (value !== undefined) challenges.at(-1)?.parameters.set(name, value);
    else if (separator !== undefined) challenges.push({ scheme: name, parameters: new Map() });
  }
  return challenges;
}

/** Those that ask for an OAuth token, or point to OAuth metadata. Bearer comes first, since that is what we send. */
export function tokenChallenges(reply: Reply): Challenge[] {
  return challengesIn(reply)
    .filter(({ scheme, parameters }) => TOKEN_SCHEMES.includes(scheme) || parameters.has('resource_metadata'))
    .sort((a, b) => Number(b.scheme === 'bearer') - Number(a.scheme === 'bearer'));
}

/** The distinct values that the challenges give a parameter. */
export function valuesOf(parameter: string, challenges: readonly Challenge[]): string[] {
  return [...new Set(challenges.flatMap(({ parameters }) => parameters.get(parameter) || []))];
}

/** The scopes of the fullest `insufficient_scope` challenge; undefined if there is no such challenge. */
export function missingScopes(reply: Reply): string[] | undefined {
  return tokenChallenges(reply)
    .filter(({ parameters }) => parameters.get('error') === 'insufficient_scope')
    .map(({ parameters }): string[] => parameters.get('scope')?.match(/\S+/g) ?? [])
    .sort((a, b) => b.length - a.length)[0];
}
