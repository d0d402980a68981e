/** Which proxy the environment names for a URL. */
import { hostOf, isLoopback, parseHttpUrl, portOf } from '../readers/urls.ts';

export interface Proxy {
  variable: string;
  /** Undefined if the variable holds no URL of an HTTP proxy. */
  url?: URL;
}

export function proxyFor(target: URL, env: NodeJS.ProcessEnv = process.env): Proxy | undefined {
  const isPlain = target.protocol === 'http:';
  // Through a proxy, a token meant for loopback would cross the network in the clear.
  if (isPlain && isLoopback(target)) return undefined;
  const variable = (isPlain ? ['http_proxy'] : ['https_proxy', 'http_proxy'])
    .map((name) => (env[name] === undefined ? name.toUpperCase() : name))
    .find((name) => env[name]?.trim());
  if (variable === undefined || isExempt(target, env.no_proxy ?? env.NO_PROXY ?? '')) return undefined;
  return { variable, url: parseProxyUrl(env[variable]?.trim() ?? '') };
}

/** For messages: never its user or password. */
export function describeProxy({ variable, url }: Proxy): string {
  return url ? `the proxy ${url.host} from ${variable}` : `the proxy in ${variable}`;
}

function parseProxyUrl(written: string): URL | undefined {
  const url = parseHttpUrl(written.includes('://') ? written : `http://${written}`);
  // After an unescaped `/`, `?` or `#` in a password, the start of that password is read as the host and port.
  return url && !(url.pathname + url.search + url.hash).includes('@') ? url : undefined;
}

function isExempt(target: URL, noProxy: string): boolean {
  return noProxy.split(/[,\s]+/).some((entry) => {
    const [, name = '', port] = /^(?:\*?\.)?(.*?)(?::(\d+))?$/.exec(entry.toLowerCase()) ?? [];
    const isHost = name !== '' && `.${target.hostname}`.endsWith(`.${name}`);
    const isPort = port === undefined || Number(port) === portOf(target);
    return entry === '*' || entry === hostOf(target) || (isHost && isPort);
  });
}
