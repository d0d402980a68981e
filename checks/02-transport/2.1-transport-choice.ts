import {
  asDeclared,
  clients,
  core,
  defineCheck,
  defineKeys,
  type Evidence,
  fail,
  halt,
  INPUT,
  isLoopback,
  judgeEach,
  notApplicable,
  operator,
  optional,
  parseWrittenUrl,
  pass,
  portOf,
  runtime,
  type Source,
  server,
  signedOff,
  source,
  supply,
  supporting,
  type Target,
  type Transport,
  type TransportName,
  target,
  transportsInManifests,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const keys = defineKeys({
  declare: {
    singleUser: 'Whether the server has only one user.',
    otherListeners: ({ listOf, positiveInteger }) =>
      listOf(positiveInteger).describe('The ports on which a stdio server listens for something other than MCP.'),
  },
});

interface InUse extends Transport {
  /** Known for stdio, and for an HTTP server that has answered. */
  name?: TransportName;
}

const DISAGREE = 'The sources disagree on whether the server uses stdio or HTTP.';
const MCP_URL =
  /https?:\/\/\S+\/(?:mcp|sse)(?:[/?\s]|$)|wss?:\/\/|(?:mcp\w{0,20}(?:url|endpoint)=|^(?:run|connect|proxy) )https?:/i;
/** Programs that join stdio to a socket. */
const RELAY = /(?:^|[/\\])(?:socat|nc|ncat|netcat|websocat|wscat)(?:\.exe|[:@].*)?$/;

/** As a flag, an argument or a value. A bare `http` may be the scheme of something else. */
const HTTP_MODE = /(?:^-{0,2}|=)(?:sse|streamable[-_]?http)$|^--http$|(?:^-t|transport|mode)[= ]http$/i;

/** A command may start an HTTP server, or be a bridge under a name that we do not know. */
function signsOfHttpIn({ words, env, evidence }: clients.Launch): Transport[] {
  const named = runtime.transportIn({ value: words, evidence });
  if (named?.value === 'http') return [named];
  const hasFlag = (flag: RegExp): boolean => words.some((word) => flag.test(word));
  const pairs = words.map((word, index) => `${word} ${words[index + 1]}`);
  const settings = [...words, ...pairs, ...Object.entries(env).map((pair) => pair.join('='))];
  const publishes =
    hasFlag(/^(?:docker|podman)$/) && settings.some((text) => /^(?:-p|--publish)[= ][\d.]+:\d/.test(text));
  // Beside a host or a URL, the port may be another service's.
  const isToldPort =
    hasFlag(/^--port\b/) && (hasFlag(/^--stdio$/) || !settings.some((text) => /:\/\/|^--(?:db|host|user)/.test(text)));
  const mayServe = settings.some((text) => HTTP_MODE.test(text)) || publishes || isToldPort;
  const mayBridge = hasFlag(RELAY) || settings.some((text) => MCP_URL.test(text.slice(0, 2000)));
  const summary = mayServe ? 'the launch names an HTTP mode or a port' : 'the launch may be a bridge to an address';
  return mayServe || mayBridge ? [{ value: 'http', evidence: { ...evidence, summary } }] : [];
}

/** The first is what the server showed, or what its client is set to; the rest come from its launch and the manifests. */
const transports = source({
  needs: { launch: optional(clients.launch), entry: optional(clients.serverEntry), written: transportsInManifests },
  async collect({ launch: command, entry, written: inManifests }, scan): Promise<[InUse, ...Transport[]]> {
    const written = [...(command ? signsOfHttpIn(command) : []), ...inManifests];
    const { endpoint, isConfigOnly, config } = scan.target;
    if (command && supply.originsOf(command.words).some(({ kind }) => kind === 'remote')) {
      return [{ value: 'http', evidence: { ...command.evidence, summary: 'the command is a bridge to a URL' } }];
    }
    if (endpoint && !isConfigOnly && (endpoint.kind === 'http' || endpoint.mayLaunch)) {
      const { transport, base } = await scan.get(server);
      return [{ value: endpoint.kind, name: transport, evidence: base.evidence }, ...written];
    }
    const evidence = command?.evidence ?? entry?.evidence ?? config?.cite([], 'the endpoint');
    const [first, ...rest] = [...(endpoint && evidence ? [{ value: endpoint.kind, evidence }] : []), ...written];
    if (!first)
      halt(undecided('Nothing shows which transport the server uses.', `${INPUT.url} or ${INPUT.clientConfig}`));
    return [{ ...first, name: first.value === 'stdio' ? 'stdio' : undefined }, ...rest];
  },
});

function mayBeHttpAfterAll(inUse: InUse, others: Transport[]): boolean {
  return inUse.value === 'stdio' && others.some(({ value }) => value === 'http');
}

function only(kind: Transport['value'], reason: string): Source<void> {
  return source({
    needs: { transports },
    collect({ transports: [inUse, ...others] }) {
      if (inUse.value !== kind && !mayBeHttpAfterAll(inUse, others)) halt(notApplicable(reason, inUse));
    },
  });
}

export default defineCheck({
  id: '2.1',
  title: 'Use stdio for local, single-user servers',
  level: 1,
  severity: 'medium',
  tags: ['network'],
  description:
    'A port on a workstation is open to every other program and account there, and to web pages through the browser. A server that one person uses on their own machine needs none: over stdio, only the client that started it can talk to it.',
  remediation: `Have the client start a local, single-user server as a command, and turn off its HTTP listener. Keep Streamable HTTP for remote clients or several users, and record each server's transport in the baseline.

Say in the settings how an HTTP server is used:

  declare:
    local: false
    singleUser: false`,
  steps: [
    "Find the server's entry in the client's config. A command means stdio and a URL means HTTP; a command that bridges to a URL is HTTP too.",
    'For an HTTP server, find out who uses it and from where. If that is one person on the same machine, it should use stdio. Otherwise write down why it needs a port.',
    'For a stdio server, list the ports that it and its children listen on, and find out what each is for:\n  ss -ltnp | grep "pid=$SERVER_PID,"',
  ],
  keys,
  assertions: {
    'transport-fits-use': core({
      expects: 'The server uses stdio, or uses HTTP for remote clients or several users.',
      needs: { transports, target, entry: optional(clients.serverEntry) },
      judge: ({ transports: [inUse, ...others], target: scanned, entry }) => {
        const dissent = others.filter(({ value }) => value !== inUse.value);
        if (dissent.length === 0) return judgeFit(inUse, scanned, entry && loopbackUrlIn(entry));
        return undecided(DISAGREE, INPUT.attestation, inUse, ...dissent);
      },
    }),
    'no-mcp-listener': core({
      expects: 'A stdio server does not also serve MCP on a port.',
      needs: {
        isStdio: only('stdio', 'The server is meant to listen.'),
        running: runtime.runningProcess,
        target,
        endpoint: optional(operator.configured(operator.SHARED_SETTINGS.endpoint)),
      },
      judge({ running, target: { settings, citeSetting }, endpoint }) {
        const listeners = runtime.seen(running.listeners);
        if (listeners.length === 0) {
          return pass('Neither the process nor its children listen on a TCP port.', running.listeners);
        }
        const flag = running.commandLines
          .map(({ value = [], evidence }) => runtime.transportIn({ value, evidence }))
          .find((transport) => transport?.value === 'http');
        const { otherListeners = [] } = keys.givenIn(settings).declare;
        // A process that is told to serve HTTP does so on one of its ports, whatever is declared.
        const isBelied = flag && listeners.every(({ port }) => otherListeners.includes(port));
        return judgeEach(
          listeners,
          ({ port, evidence }) => {
            if (endpoint?.value && portOf(endpoint.value) === port) {
              return fail(`The config puts an MCP endpoint on port ${port}, and it is open.`, evidence, endpoint);
            }
            if (otherListeners.includes(port) && !isBelied) {
              const declared = citeSetting(['declare', 'otherListeners'], `lists ${port}`);
              return asDeclared(pass(`Port ${port} is declared not to carry MCP.`, evidence, declared));
            }
            const despite = isBelied ? ' That outweighs declare.otherListeners, which leaves it no port.' : '';
            if (flag) return fail(`Port ${port} is open, and ${flag.evidence.summary}.${despite}`, evidence, flag);
            const setting = INPUT.setting('declare.otherListeners');
            return undecided(`Port ${port} is open, for a purpose that is not known.`, setting, evidence);
          },
          { noun: 'listener', unread: [] },
        );
      },
    }),
    'transport-recorded': supporting({
      expects: 'The baseline records the transport that is in use.',
      needs: { recorded: operator.approved('transport'), transports },
      judge({ recorded, transports: [inUse, ...others] }) {
        if (mayBeHttpAfterAll(inUse, others)) return undecided(DISAGREE, INPUT.attestation, inUse, ...others);
        const message = `The baseline records ${recorded.value}, and the server uses ${inUse.name ?? 'HTTP'}.`;
        if (inUse.name === undefined && recorded.value !== 'stdio') {
          return undecided(`${message} Only the server can show which kind.`, INPUT.url, recorded, inUse);
        }
        return (inUse.name === recorded.value ? pass : fail)(message, recorded, inUse);
      },
    }),
    'network-reason': supporting({
      ...signedOff('The reason for a network transport is written down and current.'),
      needs: { isHttp: only('http', 'The server uses stdio.') },
    }),
  },
});

function loopbackUrlIn({ url, evidence }: { url?: string; evidence: Evidence }): Evidence | undefined {
  const parsed = parseWrittenUrl(url);
  return parsed && isLoopback(parsed) ? evidence : undefined;
}

function judgeFit(inUse: InUse, scanned: Target, localClient: Evidence | undefined): Verdict {
  if (inUse.value === 'stdio') return pass('The server uses stdio.', inUse);
  const { local, singleUser } = { ...scanned.settings.declare, ...keys.givenIn(scanned.settings).declare };
  const saysLocal = operator.citeDeclared(scanned, 'local');
  const saysUsers = operator.citeDeclared(scanned, keys.declare.singleUser);
  if (local === false && !localClient) {
    return asDeclared(pass('The server uses HTTP, and is declared to be remote.', inUse, saysLocal));
  }
  if (singleUser === false) {
    return asDeclared(pass('The server uses HTTP, and is declared to have several users.', inUse, saysUsers));
  }
  if (local === false && localClient) {
    const why = 'The server is declared to be remote, but its client reaches it on loopback, perhaps through a tunnel.';
    return undecided(why, INPUT.attestation, localClient, saysLocal);
  }
  const breach = 'The server uses HTTP, though it is declared local with a single user.';
  if (local && singleUser) return asDeclared(fail(breach, inUse, saysLocal, saysUsers));
  const missing = INPUT.setting(local ? 'declare.singleUser' : 'declare.local');
  return undecided('The server uses HTTP, and nothing says who uses it from where.', missing, inUse);
}
