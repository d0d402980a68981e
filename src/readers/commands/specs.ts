/** What the name of a package, an image or a download stands for. */
import parseNpmSpec from 'npm-package-arg';
import { parseHttpUrl, showPath } from '../urls.ts';
import type { Option } from './options.ts';
import { hasVariable, hidden, type Origin, type Package } from './origins.ts';

/** No package name or path is longer, and the patterns below are slow on text that is. */
const MAX_SPEC_LENGTH = 2000;
const LOCAL = /^(?:[.~/]|[A-Za-z]:[/\\]|file:|\$\{?(?:workspace|HOME|userHome|CLAUDE_|PWD))/;

interface Fetcher {
  fetcher: string;
  options: Option[];
}

export function imageOf(reference: string, options: Option[] = []): Origin {
  if (hasVariable(reference)) return hidden('a variable stands for the image');
  if (reference.includes('://')) return hidden('a build tool fills in the image');
  if (reference.length > MAX_SPEC_LENGTH) return hidden('the name of its image is not valid');
  const [, locator = '', version, hex] = /^(.*?)(?::([^:/@]+))?(?:@sha256:([\da-f]{64}))?$/is.exec(reference) ?? [];
  const digest = hex?.toLowerCase();
  return { kind: 'package', channel: 'oci', fetcher: 'container', locator, version, digest, options };
}

/** The host of a URL, or of an image or module path that starts with one. */
export function hostOf(place: string): string | undefined {
  const url = place
    .replace(/^git\+/, '')
    .replace(/^[\w.-]+@([\w.-]+):/, 'ssh://$1/')
    .replace(/^(ssh:\/\/[^/:]+):(?!\d+\/)(?![^/]*@)/, '$1/');
  if (url.includes('://')) return URL.canParse(url) ? new URL(url).hostname.toLowerCase() || undefined : undefined;
  return /^(localhost|[\w-]+(?:\.[\w-]+)+|[\w-]+(?=:))(?::\d+)?\//.exec(place)?.[1]?.toLowerCase();
}

function withoutUser(url: string): string {
  return url.replace(/\/\/[^/]*@/, '//');
}

/** An archive or a repository. Its locator holds no user, query or fragment. */
function atUrl(url: string, version: string | undefined, by: Fetcher): Origin {
  return { kind: 'package', channel: 'url', locator: withoutUser(url).replace(/[?#].*/s, ''), version, ...by };
}

/** What is no name in any ecosystem: a path, a variable, or too long a text. */
function unlessNamed(spec: string, by: Fetcher): Origin | undefined {
  if (spec.length > MAX_SPEC_LENGTH) return hidden('the name of its package is not valid', by);
  if (LOCAL.test(spec)) return { kind: 'local', path: spec.replace(/^file:(?:\/\/)?/, ''), ...by };
  // A variable for a repository's revision leaves its source plain.
  const source = withoutUser(spec)
    .replace(/#.*/s, '')
    .replace(/^(git\+\w+:\/\/[^@]+)@.*/s, '$1');
  return hasVariable(source) ? hidden('a variable stands for the package', by) : undefined;
}

/** An alias is what it stands for. Undefined if npm takes no such spec. */
export function parsedByNpm(spec: string): parseNpmSpec.Result | undefined {
  try {
    // Yarn clones a bare ssh:// from any host, and npm only from those that it knows.
    const parsed = parseNpmSpec(spec.replace(/(?<=^|@)ssh:\/\//, 'git+ssh://'));
    return parsed.type === 'alias' ? (parsed as parseNpmSpec.AliasResult).subSpec : parsed;
  } catch {
    return undefined;
  }
}

export function npmPackage(spec: string, by: Fetcher): Origin {
  const unnamed = unlessNamed(spec, by);
  if (unnamed) return unnamed;
  const parsed = parsedByNpm(spec);
  if (!parsed) return hidden('npm takes no such name of a package', by);
  const { type, name, raw, rawSpec, gitCommittish, gitRange } = parsed;
  if (type === 'file' || type === 'directory') return { kind: 'local', path: rawSpec.replace(/^file:/, ''), ...by };
  if (type === 'git' || type === 'remote')
    return atUrl(name ? rawSpec : raw, gitCommittish ?? gitRange ?? undefined, by);
  if (!name) return hidden('npm takes no such name of a package', by);
  const version = raw === name ? undefined : type === 'version' ? rawSpec.replace(/^[=\s]+/, '') : rawSpec;
  return { kind: 'package', channel: 'npm', locator: name, version, ...by };
}

/** Drops the name before a URL or a path, and writes `git+git@host:path` as the URL that it stands for. */
function sourceOfRequirement(spec: string): string {
  return spec
    .replace(/^[\w.-]+(?:\[[^\]]*\])? ?@ ?(?=[\w+]+:|git\+|[./])/, '')
    .replace(/^git\+([\w.-]+@[\w.-]+):/, 'git+ssh://$1/');
}

/** `NAME@VERSION`, or a requirement as Python's tools take it: a name with extras and a range, a URL or a file. */
export function namedPackage(spec: string, channel: string, by: Fetcher): Origin {
  const requirement = channel === 'pypi' ? sourceOfRequirement(spec) : spec;
  const unnamed = unlessNamed(requirement, by);
  if (unnamed) return unnamed;
  if (requirement.includes('://')) {
    const url = withoutUser(requirement.replace(/[\s?#].*/s, ''));
    const [, repository = url, revision] = /^(git\+.+)@([^@]+)$/.exec(url) ?? [];
    return atUrl(repository, revision, by);
  }
  if (channel === 'pypi' && /[/\\]|\.(?:whl|zip|tar\.gz)$/.test(requirement))
    return { kind: 'local', path: requirement, ...by };
  const [, locator, version] =
    /^(@?[^@=<>~![\s]+)(?:\[.*\])?\s*(?:(?:@|===?)?\s*(.+))?$/.exec(requirement.replace(/;.*/s, '').trim()) ?? [];
  return locator
    ? { kind: 'package', channel, locator, version, ...by }
    : hidden('the name of its package is not valid', by);
}

/** A file that is downloaded and then run. A variable in its URL does not make it any more pinned. */
export function scriptAt(url: string, fetcher: string): Package {
  const bare = withoutUser(url.slice(0, MAX_SPEC_LENGTH)).replace(/[?#].*/s, '');
  const parsed = hasVariable(bare) ? undefined : parseHttpUrl(bare.includes('://') ? bare : `http://${bare}`);
  const locator = parsed ? parsed.origin + showPath(parsed) : bare;
  return { kind: 'package', channel: 'url', fetcher, options: [], locator, isScript: true };
}

export function repositoryAt(url: string, branch: string | undefined): Origin {
  const by = { fetcher: 'git', options: [] };
  return unlessNamed(url, by) ?? atUrl(url, branch, by);
}
