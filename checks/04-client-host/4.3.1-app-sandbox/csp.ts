/** Compares the Content Security Policy of a rendered view with what its resource declared. */
import { dig, isObject, isText } from '../../../src/check.ts';

type Policy = Map<string, string[]>;

/** Each directive, the key that declares its origins, and the directives that stand in for it, in order. */
const DIRECTIVES: [name: string, declaredAs: string | undefined, ...fallbacks: string[]][] = [
  ['connect-src', 'connectDomains', 'default-src'],
  ['script-src', 'resourceDomains', 'default-src'],
  ['script-src-elem', 'resourceDomains', 'script-src', 'default-src'],
  ['worker-src', 'resourceDomains', 'child-src', 'script-src', 'default-src'],
  ['style-src', 'resourceDomains', 'default-src'],
  ['style-src-elem', 'resourceDomains', 'style-src', 'default-src'],
  ['img-src', 'resourceDomains', 'default-src'],
  ['font-src', 'resourceDomains', 'default-src'],
  ['media-src', 'resourceDomains', 'default-src'],
  ['frame-src', 'frameDomains', 'child-src', 'default-src'],
  ['object-src', undefined, 'default-src'],
  ['base-uri', 'baseUriDomains'],
];
const NAMES = new Set([...DIRECTIVES.map(([name]) => name), 'default-src']);

/** Undefined if the value is no policy, such as a digest of one. A comma joins policies that all hold at once. */
export function parsePolicies(logged: unknown): Policy[] | undefined {
  const text = isObject(logged)
    ? Object.entries(logged)
        .map(([name, sources]) => `${name} ${[sources].flat().filter(isText).join(' ')}`)
        .join(';')
    : logged;
  if (typeof text !== 'string') return undefined;
  // A browser reports on such a policy, and enforces none of it.
  if (/^\s*content-security-policy-report-only:/i.test(text)) return [new Map()];
  const policies = text
    .toLowerCase()
    .replace(/^\s*content-security-policy:/, '')
    .split(',')
    .map((policy): Policy => {
      const directives = policy.split(';').map((directive) => directive.trim().split(/\s+/));
      // Of a repeated directive, a browser obeys the first.
      return new Map(directives.reverse().map(([name = '', ...sources]) => [name, sources]));
    });
  return policies.some((policy) => [...policy.keys()].some((name) => NAMES.has(name))) ? policies : undefined;
}

function isExternal(source: string): boolean {
  return !/^(?:'.*'|data:|blob:|about:|mediastream:)$/.test(source);
}

const SOURCE = /^(?:([a-z][a-z\d+.-]*):\/\/)?((?:\*\.)?[\w.-]+)(?::(\d+|\*))?(\/.*)?$/;

function isCoveredBy(source: string, declared: string): boolean {
  const [, scheme, host, port, path = '/'] = SOURCE.exec(source) ?? [];
  const [, allowedScheme, allowedHost, allowedPort, allowedPath = '/'] = SOURCE.exec(declared.toLowerCase()) ?? [];
  // `*` and a bare scheme have no host: no declaration excuses them.
  if (host === undefined || allowedHost === undefined) return false;
  const isUpgrade = scheme === `${allowedScheme}s`;
  return (
    (scheme === undefined || allowedScheme === undefined || scheme === allowedScheme || isUpgrade) &&
    (host === allowedHost || (allowedHost.startsWith('*.') && host.endsWith(allowedHost.slice(1)))) &&
    (allowedPort === '*' || (port ?? '443') === (allowedPort ?? '443')) &&
    (path === allowedPath || (allowedPath.endsWith('/') && path.startsWith(allowedPath)))
  );
}

function sourcesOf(policy: Policy, names: string[]): string[] | undefined {
  return names.map((name) => policy.get(name)).find(Boolean);
}

/** How the policies allow more than was declared, in words that hold nothing from the log. */
export function beyondDeclared(policies: Policy[], declared: unknown): string | undefined {
  return beyond(policies, (source, key) =>
    [key && dig(declared, key)].flat().some((domain) => isText(domain) && isCoveredBy(source, domain)),
  );
}

/** How they allow more than any declaration could. */
export function beyondAnyDeclaration(policies: Policy[]): string | undefined {
  return beyond(policies, (source, key) => key !== undefined && SOURCE.test(source));
}

function beyond(policies: Policy[], isDeclared: (source: string, key?: string) => boolean): string | undefined {
  for (const [name, key, ...fallbacks] of DIRECTIVES) {
    const isAllowed = (source: string): boolean => !isExternal(source) || isDeclared(source, key);
    const lists = policies.map((policy) => sourcesOf(policy, [name, ...fallbacks]));
    if (lists.every((sources) => sources === undefined)) return `no limit on ${name}`;
    if (!lists.some((sources) => sources?.every(isAllowed))) return `an undeclared source for ${name}`;
  }
  return undefined;
}

/** How the policies are looser than the extension's default for a view that declares nothing. */
export function beyondDefault(policies: Policy[]): string | undefined {
  const forbidsAll = (...names: string[]): boolean =>
    policies.some((policy) => sourcesOf(policy, names)?.every((source) => source === "'none'"));
  if (!forbidsAll('default-src')) return "no default-src 'none'";
  if (!forbidsAll('frame-src', 'child-src', 'default-src')) return 'frames allowed';
  const scriptSources = policies.map((policy) => sourcesOf(policy, ['script-src', 'default-src']));
  const allowsEval = scriptSources.every((sources) => sources?.includes("'unsafe-eval'") ?? true);
  return allowsEval ? "'unsafe-eval' allowed" : beyondDeclared(policies, undefined);
}

/** No declaration speaks of forms, and the default does not limit them, so an origin there is neither right nor wrong. */
export function namesFormTarget(policies: Policy[]): boolean {
  return policies.some((policy) => policy.get('form-action')?.some(isExternal));
}
