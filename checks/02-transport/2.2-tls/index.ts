import {
  attempt,
  auth,
  connection,
  core,
  defineCheck,
  defineKeys,
  type Exchange,
  errored,
  fail,
  halt,
  httpServer,
  isLoopback,
  judgeEach,
  judgeParts,
  mcp,
  observed,
  parseHttpUrl,
  pass,
  portOf,
  quote,
  requireAnswer,
  source,
  timeoutOf,
  undecided,
  type Verdict,
  type WeightedAssertion,
} from '../../../src/check.ts';
import { clientUrls, crossesNetworkInClear, overHttpOrBridged } from './client-url.ts';
import { type Handshake, handshake, offeringOnly } from './handshakes.ts';
import {
  isBareRefusal,
  isRefusalOfTlsPort,
  type PlaintextProbe,
  plaintextUrls,
  sendInPlaintext,
  sendOverTls,
  whyUnreachable,
} from './plaintext.ts';

const keys = defineKeys({
  probe: {
    plaintextUrls: ({ httpUrl, listOf }) =>
      listOf(httpUrl).describe(
        'More places where plain HTTP must not serve MCP. One with no path is also tried with the MCP path. They get no credential.',
      ),
  },
});

const PUBLIC_URL = '--url with the https URL that clients use';
const DIRECT_PATH = 'a scan that reaches the server past any proxy of our own (NO_PROXY)';
const PLAIN_REFUSAL = 'a refusal, or a redirect to HTTPS, on the plaintext port';
/** A match only keeps the handshakes from deciding anything. */
const INSPECTING_ISSUERS =
  /zscaler|netskope|goskope|fortigate|forcepoint|blue ?coat|cisco umbrella|gateway ca - cloudflare|mitmproxy|portswigger|(?:ssl|tls)[ _-]?(?:inspect|intercept|decrypt)/i;

/** The URL that clients use. Plain HTTP on loopback or to a backend may have an unseen TLS proxy in front. */
const clientFacing = source({
  needs: { overHttpOrBridged },
  async collect(_, scan): Promise<{ url: URL; connector: mcp.Connector }> {
    if (scan.target.endpoint?.kind === 'stdio')
      halt(undecided('The command is a bridge, and the server behind it was not contacted.', PUBLIC_URL));
    const { connector } = await scan.get(connection);
    if (connector.endpoint.kind !== 'http') throw new Error('an HTTP server has no URL');
    const { url } = connector.endpoint;
    const backend = scan.target.settings.probe?.backendUrl;
    const isBackend = backend !== undefined && new URL(backend).origin === url.origin;
    if (url.protocol === 'http:' && (isLoopback(url) || isBackend)) {
      const place = isBackend ? 'to a declared backend' : 'on loopback';
      halt(undecided(`This is plain HTTP ${place}; TLS may end at a proxy in front of it.`, PUBLIC_URL));
    }
    return { url, connector };
  },
});

function requireDirectPath(url: URL): void {
  if (isLoopback(url) || !mcp.proxyFor(url)) return;
  const why = "Our requests go through a proxy, which may show its own TLS and ports for the server's.";
  halt(undecided(why, DIRECT_PATH));
}

type Handshakes = Record<'normal' | 'tls10' | 'tls11', Handshake> & { now: number };

const handshakes = source({
  needs: { clientFacing },
  async collect({ clientFacing: { url } }, scan): Promise<Handshakes> {
    if (url.protocol === 'http:') halt(undecided('The URL is plain HTTP, so there is no TLS to examine.', PUBLIC_URL));
    requireDirectPath(url);
    const { ca, clientCertificate } = scan.target.credentials;
    const deadline = (): AbortSignal => AbortSignal.any([scan.signal, AbortSignal.timeout(timeoutOf(scan.target))]);
    const [normal, tls10, tls11] = await Promise.all([
      handshake(url, { secureContext: mcp.secureContextFor(ca, clientCertificate) }, deadline()),
      handshake(url, offeringOnly('TLSv1'), deadline()),
      handshake(url, offeringOnly('TLSv1.1'), deadline()),
    ]);
    const issuer = Object.values(normal.certificate?.issuer ?? {}).join(', ');
    if (INSPECTING_ISSUERS.test(issuer)) {
      const why = `The certificate comes from ${quote(issuer)}, which looks like a proxy that inspects TLS.`;
      halt(undecided(why, DIRECT_PATH, normal));
    }
    return { normal, tls10, tls11, now: Date.now() };
  },
});

const live = attempt(httpServer);

const plaintext = source({
  needs: { clientFacing },
  collect({ clientFacing: { url: endpoint, connector } }, scan): Promise<PlaintextProbe[]> {
    const isTls = endpoint.protocol === 'https:';
    const urls = isTls ? plaintextUrls(endpoint, keys.givenIn(scan.target.settings).probe.plaintextUrls) : [endpoint];
    // Where HTTPS needs a proxy, a direct connection fails whatever the server does.
    if (isTls) for (const url of [endpoint, ...urls]) requireDirectPath(url);
    let overTls: Promise<Exchange> | undefined;
    return Promise.all(
      urls.map(async (url) => {
        const isKnownOpen = url.hostname === endpoint.hostname && portOf(url) === portOf(endpoint);
        const unreachable = isKnownOpen ? undefined : await whyUnreachable(url, scan.get(live));
        const exchanges = unreachable ? [] : await sendInPlaintext(connector, url);
        const isUnexplained = exchanges.some(
          (reply) => isBareRefusal(reply) && !isRefusalOfTlsPort(reply, url, endpoint),
        );
        const control = isTls && isUnexplained ? await (overTls ??= sendOverTls(connector)) : undefined;
        return { url, unreachable, exchanges, control };
      }),
    );
  },
});

/** A dead port refuses everything too, so only a server that served a request can pass. */
function unlessDead(verdict: Verdict, dead: Verdict | undefined): Verdict {
  return verdict.status === 'non-compliant' ? verdict : (dead ?? verdict);
}

function expectOfTls(expects: string, judge: (seen: Handshakes) => Verdict): WeightedAssertion {
  return core({
    expects,
    needs: { handshakes, live },
    judge: (seen) => unlessDead(judge(seen.handshakes), seen.live.halted),
  });
}

function refusesVersion(name: string, key: 'tls10' | 'tls11'): WeightedAssertion {
  const expects = `A handshake that offers only ${name} is refused.`;
  return expectOfTls(expects, (seen) => judgeOldVersion(name, seen[key], seen.normal));
}

export function judgeOldVersion(name: string, probe: Handshake, control: Handshake): Verdict {
  if (probe.outcome === 'accepted') return fail(`The server accepts ${name}.`, probe);
  if (probe.outcome === 'local') {
    const why = `Our own TLS library gave up on ${name}, which is no refusal by the server.`;
    return undecided(why, `a Node.js whose OpenSSL can offer ${name}`, probe);
  }
  if (probe.outcome === 'unanswered') return errored(`The handshake offering ${name} got no answer.`, probe);
  if (control.outcome !== 'accepted') return errored('The control, a normal handshake, failed too.', control, probe);
  return pass(`The server refuses ${name}.`, control, probe);
}

function judgeModernVersion({ normal, tls10, tls11 }: Handshakes): Verdict {
  const { protocol = '', outcome } = normal;
  if (['TLSv1.2', 'TLSv1.3'].includes(protocol)) return pass(`The server speaks ${protocol}.`, normal);
  const accepted = [tls10, tls11].filter((probe) => probe.outcome === 'accepted');
  return accepted.length > 0 && (outcome === 'refused' || outcome === 'accepted')
    ? fail('The server speaks only versions before TLS 1.2.', normal, ...accepted)
    : errored('A normal handshake failed.', normal);
}

function judgeDates({ normal, tls10, tls11, now }: Handshakes): Verdict {
  const all = [normal, tls11, tls10];
  const shown = all.find(({ certificate }) => certificate?.valid_to);
  if (!shown?.certificate) return errored('No handshake showed a certificate.', ...all);
  const [from, to] = [new Date(shown.certificate.valid_from), new Date(shown.certificate.valid_to)];
  const dates = observed(`the certificate is valid from ${from.toISOString()} to ${to.toISOString()}`);
  const [firstDay, lastDay] = [from, to].map((date) => date.toISOString().slice(0, 10));
  if (now < from.getTime()) return fail(`The certificate is not valid before ${firstDay}.`, shown, dates);
  if (now > to.getTime()) return fail(`The certificate expired on ${lastDay}.`, shown, dates);
  return pass(`The certificate is valid until ${lastDay}.`, shown, dates);
}

function judgePlaintext(probe: PlaintextProbe): Verdict {
  const { url, unreachable, exchanges } = probe;
  if (unreachable === undefined) return judgeParts(exchanges, (exchange) => judgeReply(exchange, probe));
  const seen = observed(`connection to ${url.origin} → ${unreachable}`);
  return ['ECONNREFUSED', 'ECONNRESET', 'ETIMEDOUT', 'EHOSTUNREACH'].includes(unreachable)
    ? pass(`${url.origin} accepts no connection.`, seen)
    : undecided(`${url.origin} could not be tried: ${unreachable}.`, 'a plaintext URL that can be reached', seen);
}

function judgeReply(exchange: Exchange, probe: PlaintextProbe): Verdict {
  const { url } = probe;
  const { status, failure, headers, response } = exchange;
  const seen = exchange.description;
  if (mcp.isOnOurSide(failure)) return errored(`${seen}.`, exchange);
  if (status === undefined && failure?.kind === 'timeout') return undecided(`${seen}.`, PLAIN_REFUSAL, exchange);
  if (status === undefined) return pass(`${url.origin} does not speak plain HTTP.`, exchange);
  if (status === 426) return pass(`${url.origin} asks for an upgrade with HTTP 426.`, exchange);
  const next = status >= 300 && status < 400 && headers.location ? parseHttpUrl(headers.location, url) : undefined;
  if (next?.protocol === 'https:') return pass(`${url.origin} redirects to HTTPS.`, exchange);
  if (next) return fail(`${seen}, a redirect that stays on plain HTTP.`, exchange);
  if (status < 300 || response) return fail(`${seen}.`, exchange);
  if (mcp.tokenChallenges(exchange).length > 0) return fail(`${seen}, which asks for a token in the clear.`, exchange);
  if (status === 404 && url.pathname.includes(mcp.MADE_UP_PREFIX)) {
    return undecided(`${seen}, but the key in the real path was held back.`, PLAIN_REFUSAL, exchange);
  }
  return isBareRefusal(exchange) ? judgeBareRefusal(exchange, probe) : undecided(`${seen}.`, PLAIN_REFUSAL, exchange);
}

/** It is about the plaintext only if the same request fares otherwise over HTTPS. */
function judgeBareRefusal(exchange: Exchange, { url, exchanges: [posted], control }: PlaintextProbe): Verdict {
  const seen = `${url.origin} answers plain HTTP, but only with a bare ${exchange.status}`;
  if (!control) return pass(`${seen}.`, exchange);
  // A server that asks for a client certificate ends the handshake.
  if (!auth.isEndedByPeer(control)) requireAnswer(control);
  if (control.status !== posted?.status || control.response) return pass(`${seen}.`, control, exchange);
  const why = `${seen}. HTTPS answers the same to a request with no credential, so one with a credential may be served.`;
  return undecided(why, PLAIN_REFUSAL, control, exchange);
}

export default defineCheck({
  id: '2.2',
  title: 'Require TLS 1.2 or later and serve no plaintext',
  level: 1,
  severity: 'medium',
  tags: ['tls'],
  description:
    'Tokens, tool arguments and results cross the network with every request. Plain HTTP, a broken TLS version or a certificate that clients have learned to ignore lets anyone on the path read and change them.',
  remediation: `Serve the endpoint over TLS 1.2 or later with a current certificate. Close the plaintext port, or let it do nothing but redirect to https://.

TLS may end at a proxy. For nginx, inside the http block:

  server {
    listen 80;
    return 308 https://$host$request_uri;
  }
  server {
    listen 443 ssl;
    ssl_protocols TLSv1.2 TLSv1.3;
    ssl_certificate /etc/ssl/mcp.pem;
    ssl_certificate_key /etc/ssl/private/mcp.key;
    location /mcp {
      proxy_pass http://127.0.0.1:3000;
      proxy_buffering off;
    }
  }`,
  keys,
  applies: [overHttpOrBridged],
  context: source({
    needs: { handshakes },
    collect({ handshakes: { normal } }) {
      if (!normal.certificate) return [];
      if (normal.distrust) return [observed(`the certificate does not verify: ${normal.distrust}`)];
      return [observed('the chain and the host name verify')];
    },
  }),
  assertions: {
    'https-endpoint': core({
      expects: 'The URL that clients use starts with https://.',
      needs: { clientUrls, facing: attempt(clientFacing), live, plaintext: attempt(plaintext) },
      judge({ clientUrls: written, facing, live: { value: served, halted }, plaintext: { value: probes = [] } }) {
        const inClear = written.find(crossesNetworkInClear);
        if (inClear) return fail(`The client connects to ${inClear.origin.origin}, over plain HTTP.`, inClear);
        if (facing.halted) return facing.halted;
        const { url } = facing.value;
        if (served && url.protocol === 'https:') return pass('The endpoint serves MCP over HTTPS.', served.base);
        if (served) return fail('The endpoint serves MCP over plain HTTP.', served.base);
        const challenge = probes.flatMap(({ exchanges }) => exchanges).find(({ status }) => status === 401);
        return url.protocol === 'http:' && challenge
          ? fail('The endpoint asks for a credential over plain HTTP.', challenge)
          : halted;
      },
    }),
    'no-plaintext': core({
      expects: 'Plain HTTP to the MCP path is refused, or redirected to HTTPS.',
      needs: { plaintext, live },
      judge({ plaintext: probes, live: { value: served, halted } }) {
        if (served?.url.protocol === 'http:') return fail('The endpoint serves MCP over plain HTTP.', served.base);
        const found = judgeEach(probes, judgePlaintext, {
          noun: ['plaintext address', 'plaintext addresses'],
          unread: [],
        });
        const verdict = unlessDead(found, halted);
        return served ? { ...verdict, evidence: [served.base.evidence, ...verdict.evidence] } : verdict;
      },
    }),
    'no-tls-1-0': refusesVersion('TLS 1.0', 'tls10'),
    'no-tls-1-1': refusesVersion('TLS 1.1', 'tls11'),
    'modern-tls': expectOfTls('A normal handshake agrees on TLS 1.2 or 1.3.', judgeModernVersion),
    'cert-dates': expectOfTls("Today lies between the certificate's first and last day.", judgeDates),
  },
});
