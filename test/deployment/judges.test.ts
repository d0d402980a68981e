import { container, deployed, fact, GAP, running, targetDeclaring } from '../support/deployment.ts';
import { MISSING, stated, testAssertion } from '../support/evidence.ts';

const [good, bad] = [container({ readOnlyRoot: true }), container({ readOnlyRoot: false })];
const process = running({ readOnlyRoot: true });
const [NAMED, image] = [{ workloads: ['a/server'] }, stated('orders:1')];
const server = (workload) => ({ ...workload, container: 'server' });
const sidecar = (workload) => ({ ...workload, container: 'sidecar' });
const over = (workloads, more?) => ({ deployment: deployed(workloads, more) });

testAssertion('9.1/read-only-root', [
  ['nothing to judge', over([]), 'undecided', 'Neither'],
  ['every container complies', over([good, good]), 'compliant', 'declared to be what runs'],
  ['one container does not', over([good, bad]), 'non-compliant'],
  ['one container does not say', over([good, container()]), 'undecided'],
  ['manifests that may not be deployed', over([good], { declare: { manifestsDeployed: undefined } }), 'undecided'],
  [
    'a gap holds back a pass',
    over([good], { gaps: [GAP] }),
    'undecided',
    /^A template was not read\. Judged 1 of 2 containers; 1 unread\.$/,
  ],
  ['a gap hides no breach', over([bad], { gaps: [GAP] }), 'non-compliant'],
  ['a breach behind a profile', over([good, { ...bad, isOptional: true }]), 'undecided', 'only with a profile'],
  ['every service is behind a profile', over([{ ...bad, isOptional: true }]), 'non-compliant'],
  ['the process outranks its one container', over([bad], { process }), 'compliant', 'say otherwise'],
  ['the process may be the other container', over([good, bad], { process }), 'undecided', 'another container'],
  ['the process cannot be two containers', over([bad, bad], { process }), 'non-compliant'],
  ['six breaches', over([1, 2, 3, 4, 5, 6].map((n) => ({ ...bad, label: `Pod ${n}` }))), 'non-compliant', 'And 1 more'],
  ['the process cannot speak for a silent neighbour', over([good, container()], { process }), 'undecided'],
  ['nor for what was not read', over([good], { process, gaps: [GAP] }), 'undecided'],
  ['nor where nothing else was read', over([], { process, gaps: [GAP] }), 'undecided'],
  [
    'it speaks for the named server',
    over([server(container()), sidecar(good)], { process, declare: NAMED }),
    'compliant',
  ],
  ['and not for its sidecar', over([server(good), sidecar(bad)], { process, declare: NAMED }), 'non-compliant'],
  ['the process belies the manifests', over([good], { mismatch: fact('root').evidence }), 'undecided', 'less confined'],
  [
    'a neighbour is left out',
    over([good], { leftOut: [{ ...bad, name: 'b' }], declare: NAMED }),
    'compliant',
    '1 exempt',
  ],
  [
    'a copy of the server is left out',
    over([{ ...good, image }], { leftOut: [{ ...bad, name: 'b', image }], declare: NAMED }),
    'undecided',
    "the server's image",
  ],
]);

const runsAs = (account, approved?) => ({ ...over([container({ account })]), approved: approved && stated(approved) });

testAssertion('9.1/non-root', [
  ['root, though approved', runsAs({ name: 'root', isRoot: true }, 'root'), 'non-compliant'],
  ['another uid', runsAs({ uid: 1000, isRoot: false }), 'compliant'],
  ['a name of unknown uid', runsAs({ name: 'app' }), 'undecided', 'Which uid'],
  ['the approved name', runsAs({ name: 'app' }, 'app'), 'compliant'],
  ['no account', runsAs(undefined, 'app'), 'undecided'],
]);

testAssertion('9.3/identity', [
  ['the approved uid', runsAs({ uid: 1000, isRoot: false }, '1000'), 'compliant'],
  ['another uid', runsAs({ uid: 1001, isRoot: false }, '1000'), 'non-compliant'],
  ['a name, where a uid is approved', runsAs({ name: 'app' }, '1000'), 'undecided'],
]);

const starts = (programs, helpers?) => ({ ...over([container({ programs })]), helpers: helpers && stated(helpers) });

testAssertion('9.3/subprocesses', [
  ['a listed helper', starts(['/bin/git'], ['/bin/git']), 'compliant'],
  ['an unlisted helper', starts(['/bin/sh'], ['/bin/git']), 'non-compliant'],
  ['a helper, and no list', starts(['/bin/git']), 'undecided'],
]);

const [open, closed] = [container({ egress: 'open' }), container({ egress: [fact('192.0.2.10')] })];
const egress = (workloads, destinations?, declare = {}) => ({
  ...over(workloads, { declare }),
  destinations: destinations && stated(destinations),
  resolvers: undefined,
});

testAssertion('6.3/egress-policy', [
  ['a listed destination', egress([closed], ['192.0.2.0/24']), 'compliant'],
  ['an unlisted destination', egress([closed], []), 'non-compliant'],
  ['no list', egress([closed]), 'undecided'],
  ['an open network behind a declared firewall', egress([open], [], { egressFirewall: true }), 'undecided', 'firewall'],
  [
    'the launch command, though another workload is named',
    egress([{ ...open, name: 'b', isLaunched: true }, closed], ['192.0.2.10'], { workloads: ['a'] }),
    'non-compliant',
  ],
  ['the open workload may be the proxy', egress([open, closed], ['192.0.2.10']), 'undecided', 'which workload'],
]);

const logged = (...lines) => ({
  tails: [{ lines, cite: (summary) => fact(summary).evidence }],
  hosts: { allowed: 'A.example.com', blocked: 'b.example.com' },
});

testAssertion('6.3/attempts-logged', [
  ['both', logged('CONNECT a.example.com:443', 'DENY B.example.com'), 'compliant'],
  ['only the allowed one', logged('CONNECT a.example.com:443'), 'non-compliant', 'lacks the blocked'],
  ['only the blocked one', logged('DENY b.example.com'), 'non-compliant', 'lacks the allowed'],
  ['neither', logged(), 'undecided'],
  ['a rule that names both', logged('allow a.example.com deny b.example.com'), 'undecided'],
]);

const reachedBy = (...ways) => ({
  ...over([container({}, { openings: ways.map(fact) })], { declare: { gateway: true } }),
  bind: undefined,
});

testAssertion('9.1/gateway-only', [
  ['one gateway', reachedBy('gateway'), 'compliant'],
  ['one neighbour', reachedBy('peer'), 'undecided', 'only a gateway'],
  ['every address', reachedBy('peer', 'every-address'), 'non-compliant'],
  ['two ways in', reachedBy('gateway', 'loopback'), 'undecided', 'Not all'],
  ['no way in', reachedBy(), 'undecided', 'no way in'],
]);

const mounting = (path, paths?, fileView = 'own') => ({
  scope: {
    ...over([container({ fileView, capabilities: [] }, { mounts: path ? [fact(path)] : [] })]),
    paths: paths && stated(paths),
    folderArguments: [],
    real: (written) => written,
  },
});

testAssertion('4.2.1/grants-in-scope', [
  ['inside an approved path', mounting('/srv/a/b', ['/srv/a']), 'compliant'],
  ['beside an approved path', mounting('/srv/ab', ['/srv/a']), 'non-compliant'],
  ['a home that is approved by name', mounting('/home/app', ['/home/app']), 'compliant'],
  ['a home inside an approved path', mounting('/home/app', ['/home']), 'non-compliant', 'exposes'],
  ['no approved paths', mounting('/srv/a'), 'undecided'],
  ["the host's files, and no grant", mounting(undefined, ['/srv/a'], 'host'), 'undecided', 'names no path'],
]);

testAssertion('9.2/mechanism', [
  ['a view of its own', { ...mounting('/srv/a'), test: MISSING }, 'compliant'],
  ["the host's root", { ...mounting('/'), test: MISSING }, 'non-compliant'],
  ["the runtime's socket", { ...mounting('/var/run'), test: MISSING }, 'undecided', 'socket'],
  ['a folder that is not approved', { ...mounting('/etc', ['/srv/a']), test: MISSING }, 'undecided', 'outside'],
  ['every home', { ...mounting('/home'), test: MISSING }, 'undecided'],
  ['ACLs that were not tested', { ...mounting(undefined, [], 'host'), test: MISSING }, 'undecided', 'ACLs'],
]);

const FILE = { ino: 1, dev: 1, uid: 5, mode: 0o600 };

function opening(
  outcome,
  { uid = 1000, control = 'opened', file = FILE, folders = [], profile = false, ...more } = {},
) {
  const attempts = outcome ? [{ path: '/b', file, folders, outcome }] : [];
  const { deployment } = over([], { process: running({ mandatoryAccess: profile }, more) });
  const outside = { path: '/b', file: file && FILE, attempts };
  return { test: { deployment, uid, inside: { path: '/a', outcome: control }, outside } };
}

function underMounts(mode: number, folderMode = 0o755) {
  const { test: tried } = opening('EACCES', { file: { ...FILE, mode }, folders: [{ ...FILE, mode: folderMode }] });
  return {
    test: {
      ...tried,
      deployment: { ...tried.deployment, target: { settings: { declare: { fileConfinement: 'mounts' } } } },
    },
  };
}

testAssertion('9.2/outside-denied', [
  ['denied by its own mode, where mounts are to confine', underMounts(0o600), 'undecided'],
  ["denied by its folder's mode", underMounts(0o644, 0o700), 'undecided'],
  ['denied though all may read it', underMounts(0o644), 'compliant'],
  ['denied', opening('EACCES'), 'compliant'],
  ["denied beside the runtime's socket", opening('EACCES', { mounts: [fact('/run/docker.sock')] }), 'undecided'],
  ["absent from the server's view", opening(undefined), 'compliant', 'absent'],
  ['opened', opening('opened'), 'non-compliant'],
  ['absent everywhere', opening(undefined, { file: null }), 'undecided', 'not a denial'],
  ['denied, as is the control', opening('EACCES', { control: 'EACCES' }), 'undecided', 'no control'],
  ['another error', opening('EIO'), 'undecided', 'EIO'],
  ['another file of that name', opening('opened', { file: { ...FILE, ino: 2 } }), 'undecided', 'another file'],
  ['denied, but the process overrides modes', opening('EACCES', { overridesModes: true }), 'undecided', 'overrides'],
  ["opened by the scanner's capability", opening('opened', { uid: 0 }), 'undecided', 'lacks the capability'],
  ["opened without the server's profile", opening('opened', { profile: true }), 'undecided', 'A profile may'],
]);

const listeningOn = (ports, { endpoint, otherListeners = [], words = [] } = {}) => ({
  running: { listeners: fact(ports?.map((port) => ({ port, ...fact(port) }))), commandLines: [fact(words)] },
  target: targetDeclaring({ otherListeners }),
  endpoint: endpoint && stated(new URL(endpoint)),
});

testAssertion('2.1/no-mcp-listener', [
  ['no port', listeningOn([]), 'compliant'],
  ['sockets that cannot be read', listeningOn(undefined), 'undecided'],
  ['one of two ports is declared', listeningOn([81, 82], { otherListeners: [81] }), 'undecided', 'Port 82'],
  ['a declared port', listeningOn([81], { otherListeners: [81] }), 'compliant', 'Judged 1 of 1'],
  [
    'the same, of a process that is told to serve HTTP',
    listeningOn([81], { otherListeners: [81], words: ['orders', '--transport', 'http'] }),
    'non-compliant',
    'outweighs',
  ],
  [
    "the config's endpoint, on the default port",
    listeningOn([80], { endpoint: 'http://localhost/mcp' }),
    'non-compliant',
  ],
  ["the config's endpoint", listeningOn([81], { endpoint: 'http://localhost:81/mcp' }), 'non-compliant'],
]);
