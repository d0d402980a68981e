/**
 * Variables that a shell, a client or a template was meant to fill in. The scanner fills in none: whoever can edit a
 * file could otherwise have any secret of our environment sent to a server.
 */
import { variablesIn } from '../secrets/literals.ts';

/** More spellings than a search for secrets can afford. A path's `/$metadata` and a query's `$filter=` are none. */
const OTHER_SPELLINGS = [
  /(?<![\w$])\$(?:env:\w+|[A-Z_][A-Z\d_]+)(?![\w$=])/,
  /(?<=^|[\s=:]|\/\/)(?:\$[A-Za-z_]+|%[A-Za-z_]{3}\w*%)(?![\w$=])/,
  /(?<=^|[\s=:/.])(?:\{[A-Za-z_][\w-]*\}|<[A-Za-z_][\w -]*>)/,
];
const NAME = /^\W*(?:(?:env|input|config|file|command):)?([\w.-]{1,64})/;

/** The name of the first variable in the text. Never its default, which may be a secret. */
export function variableIn(text: string): string | undefined {
  const written = variablesIn(text)[0] ?? OTHER_SPELLINGS.map((spelling) => spelling.exec(text)?.[0]).find(Boolean);
  return written && NAME.exec(written)?.[1];
}

/** The rest of a sentence about the place that holds it. */
export function holdsVariable(name: string): string {
  return `holds the variable ${name}, which the scanner does not fill in`;
}

/** Whether the whole text is one variable, as CI systems leave it when they do not know the name. */
export function isUnexpanded(text: string): boolean {
  return variablesIn(text)[0] === text;
}
