/** URIs that have the shape of a server's resources, and name none. */
import { madeUpName } from '../../protocol/call.ts';

const EXPRESSION = /\{([+#./;?&]?)([^{}]*)\}/g;
const VARIABLE = /^([\w.%-]+)(?::\d+|\*)?$/;
/** RFC 6570: what starts an operator's values, what parts them, and whether each follows its name. */
const OPERATORS: Record<string, [first: string, separator: string, isNamed?: true]> = {
  '#': ['#', ','],
  '.': ['.', '.'],
  '/': ['/', '/'],
  ';': [';', ';', true],
  '?': ['?', '&', true],
  '&': ['&', '&', true],
};
const ENDS_IN_WEB_HOST = /^https?:\/\/[^/?#]*$/i;

/** The same scheme and folder. A web host stays as it is, since the server may fetch from it. */
function madeUpBeside(uri: string): string {
  const [place = ''] = uri.split(/[?#]/, 1);
  if (ENDS_IN_WEB_HOST.test(place)) return `${place}/${madeUpName()}`;
  return place.slice(0, Math.max(place.lastIndexOf('/'), place.lastIndexOf(':')) + 1) + madeUpName();
}

function hasVariables(template: string): boolean {
  return /[{}]/.test(template);
}

/** With a made-up value for each variable. Undefined if it is no URI template. */
function madeUpFrom(template: string): string | undefined {
  const value = madeUpName();
  const uri = template.replace(EXPRESSION, (written, operator: string, variables: string) => {
    const names = variables.split(',').map((variable) => VARIABLE.exec(variable.trim())?.[1]);
    if (names.includes(undefined)) return written;
    const [first = '', separator = ',', isNamed] = OPERATORS[operator] ?? [];
    return first + names.map((name) => (isNamed ? `${name}=${value}` : value)).join(separator);
  });
  if (hasVariables(uri)) return undefined;
  // The server may fetch from a host that ends in our value, so that must be one that cannot exist.
  const [origin = ''] = /^https?:\/\/[^/?#:]*/i.exec(uri) ?? [];
  return origin.endsWith(value) ? `${origin}.invalid${uri.slice(origin.length)}` : uri;
}

/** A template, or a scheme of the listed resources. Each may have a handler of its own. */
export interface UriPattern {
  name: string;
  /** Undefined for a template that cannot be filled in. */
  madeUp: string | undefined;
  /** Its variables are all in the query, where they may only filter one resource. */
  mayOnlyFilter?: boolean;
}

export function uriPatternsOf(uris: string[], templates: string[]): UriPattern[] {
  // A template without variables is one more resource.
  const isPlainUri = (template: string): boolean => template.includes(':') && !hasVariables(template);
  const byScheme = new Map<string, UriPattern>();
  for (const uri of [...uris, ...templates.filter(isPlainUri)]) {
    const name = `${uri.split(':', 1)[0]}:`;
    if (!byScheme.has(name)) byScheme.set(name, { name, madeUp: madeUpBeside(uri) });
  }
  const ofTemplates = [...new Set(templates)]
    .filter((name) => !isPlainUri(name))
    .map((name) => ({
      name,
      madeUp: hasVariables(name) ? madeUpFrom(name) : undefined,
      mayOnlyFilter: !hasVariables(name.split(/\{?[?#]/, 1)[0] ?? ''),
    }));
  return [...byScheme.values(), ...ofTemplates];
}
