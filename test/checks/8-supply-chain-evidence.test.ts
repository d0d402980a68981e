import { describe } from 'vitest';
import { inFile, undecided } from '../../src/model/verdict.ts';
import { originsOf } from '../../src/readers/commands/packages.ts';
import { found, MISSING, setTo, testAssertion } from '../support/evidence.ts';

const evidence = inFile('mcp.json', 1, 'the launch command');
const [DIGEST, OTHER_DIGEST] = ['a'.repeat(64), 'b'.repeat(64)];
const GAP = undecided('A manifest was not read.', 'that manifest');
const IMAGE = 'docker run mirror.example.com/notes';

/** The inventory of these launch commands. A local file lies where it is named. */
function launching(lines: string[], more = {}) {
  const origins = lines.flatMap((line) => originsOf(line.split(' ')));
  const components = origins.map((origin) => ({ ...origin, place: origin.path, env: {}, evidence }));
  return { components, auxiliaries: [], inPossibleBuilds: [], installs: [], gaps: [], ...more };
}

function allowing(...written: object[]) {
  const entries = written.map((entry) => ({ name: 'notes', evidence, ...entry }));
  return {
    entries,
    evidence,
    forPackage: (_: string, locator: string) => entries.filter((entry) => entry.locator === locator),
    withOrigin: (origin: string) => entries.filter((entry) => entry.origin === origin),
    withDigest: (digest: string) => entries.filter((entry) => entry.digest === digest),
  };
}

/** An approved record of /srv/notes.tgz, and what that file hashes to now. */
function recordOf(sha256: string | undefined, bundle?: object) {
  const record = { path: '/srv/notes.tgz', identity: 'notes', sha256: DIGEST, evidence };
  return { ...record, artifact: { path: record.path, sha256, bundle } };
}

const INSTALL = {
  folder: '/srv/notes',
  identity: 'notes',
  channel: 'npm',
  locator: 'notes',
  version: '1.0.0',
  evidence,
};
const hashingTo = (sha256: string) => ({ ...INSTALL, artifacts: [{ path: 'notes.tgz', sha256 }] });
const serverWith = (settings = {}) => ({ settings, isConfigOnly: true, citeSetting: () => evidence });

describe('8.1', () => {
  const list = allowing({ locator: 'notes', version: '1.0.0', digest: DIGEST });
  const using = (inventory: object, more = {}) => ({ inventory, list, hashes: undefined, ...more });
  const installed = (hashed?: object[]) =>
    using(launching(['node /srv/notes/index.js'], { installs: [INSTALL] }), { hashes: hashed && { installs: hashed } });

  testAssertion('8.1/inventory-listed', [
    ['a listed version', using(launching(['npx notes@1.0.0'])), 'compliant'],
    ['a listed version beside a gap', using(launching(['npx notes@1.0.0'], { gaps: [GAP] })), 'undecided'],
    ['a listed version beside a script', using(launching(['npx notes@1.0.0', 'sh start.sh'])), 'undecided'],
    ['no version beside a gap', using(launching(['npx notes'], { gaps: [GAP] })), 'non-compliant', /newest/],
    ['an install with the allowed digest', installed([hashingTo(DIGEST)]), 'compliant'],
    ['an install with another digest', installed([hashingTo(OTHER_DIGEST)]), 'non-compliant'],
    ['an install that was not hashed', installed(), 'undecided', /No artifact/],
    ['a local file with no record', using(launching(['node /srv/notes.tgz'])), 'undecided'],
    [
      'a local file with the allowed digest',
      using(launching(['node /srv/notes.tgz']), { hashes: { verified: [recordOf(DIGEST)] } }),
      'compliant',
    ],
  ]);

  const fileOf = (name: string, scope: string) => ({
    client: { name },
    scope,
    document: { path: scope === 'managed' ? 'managed-mcp.json' : 'mcp.json' },
    cite: () => evidence,
  });
  const policy = fileOf('Claude Code', 'managed');

  testAssertion('8.1/enforced', [
    ['a setting that is on', { list: undefined, target: {}, mode: found(setTo(true)), view: undefined }, 'compliant'],
    [
      'a setting that is off, beside a policy',
      { list: undefined, target: {}, mode: found(setTo(false)), view: { configs: [policy] } },
      'non-compliant',
    ],
    ['a managed policy', { list: undefined, target: {}, mode: MISSING, view: { configs: [policy] } }, 'compliant'],
    [
      'a policy beside another client',
      { list: undefined, target: {}, mode: MISSING, view: { configs: [policy, fileOf('Cursor', 'user')] } },
      'undecided',
    ],
    ['neither', { list: undefined, target: {}, mode: MISSING, view: undefined }, 'undecided'],
  ]);
});

describe('8.2', () => {
  const hashes = {
    verified: [],
    strays: [],
    malformed: [],
    ofPath: () => [recordOf(DIGEST)],
    ofIdentity: () => [{ sha256: DIGEST }],
    ofImage: () => [{ sha256: DIGEST }],
  };
  const listing = (verified: object[], malformed = []) => ({ hashes: { ...hashes, verified, malformed } });

  testAssertion('8.2/hashes-match', [
    ['the approved hash', listing([recordOf(DIGEST)]), 'compliant'],
    ['no record', listing([]), 'undecided'],
    ['an artifact that cannot be read', listing([recordOf(DIGEST), recordOf(undefined)]), 'undecided'],
    ['a bundle that is read in part', listing([recordOf(DIGEST, { changed: [], unread: ['a.js'] })]), 'undecided'],
    ['the approved hash beside a bad line', listing([recordOf(DIGEST)], [evidence]), 'undecided'],
    ['another hash beside a bad line', listing([recordOf(OTHER_DIGEST)], [evidence]), 'non-compliant'],
  ]);

  const copies = (installs: object[], line = 'npx notes') => ({
    hashes: { ...hashes, installs },
    named: [],
    inventory: launching([line]),
  });

  testAssertion('8.2/installs-approved', [
    ['an approved copy', copies([hashingTo(DIGEST)]), 'compliant'],
    ['a changed copy beside it', copies([hashingTo(DIGEST), hashingTo(OTHER_DIGEST)]), 'non-compliant'],
    ['a copy with no artifact', copies([{ ...INSTALL, artifacts: [] }]), 'undecided'],
    [
      'an approved copy beside a gap',
      { ...copies([hashingTo(DIGEST)]), inventory: launching([], { gaps: [GAP] }) },
      'undecided',
    ],
    ['a copy with an artifact that cannot be read', copies([hashingTo(undefined)]), 'undecided'],
    ['no copy and no launch', { ...copies([]), inventory: launching([]) }, 'undecided'],
    ['no copy', copies([]), 'undecided'],
    ['no copy of an image', copies([], IMAGE), 'not-applicable'],
  ]);

  const started = (inventory: object, more = {}) => ({
    inventory,
    hashes,
    list: undefined,
    target: serverWith(),
    ...more,
  });
  const local = launching(['node /srv/notes.tgz']);
  const pinned = launching([`${IMAGE}@sha256:${DIGEST}`]);

  testAssertion('8.2/launch-pinned', [
    ['an approved digest', started(pinned), 'compliant'],
    ['an approved digest beside a gap', started({ ...pinned, gaps: [GAP] }), 'undecided'],
    ['a digest and no list', started(pinned, { hashes: undefined }), 'undecided'],
    ['a digest that the allowlist lacks', started(pinned, { hashes: undefined, list: allowing() }), 'non-compliant'],
    ['a verified local file', started(local, listing([recordOf(DIGEST)])), 'compliant'],
    ['a changed local file', started(local, listing([recordOf(OTHER_DIGEST)])), 'non-compliant'],
    ['a local file and no list', started(local, { hashes: undefined }), 'undecided'],
    ['a tag', started(launching([`${IMAGE}:1`])), 'non-compliant', /tag or range/],
    ['a package that is not fetched', started(launching(['npx --offline notes'])), 'undecided'],
    ['no launch', started(launching([], { installs: [INSTALL] })), 'undecided', /No launch command/],
  ]);
});

describe('8.3', () => {
  const target = serverWith({ mirrors: ['mirror.example.com'], gateways: ['gateway.example.com'] });
  const npmrc = (place: string) => [
    { tool: 'npm', settings: [{ key: 'default', places: [place], evidence }], evidence },
  ];
  const facts = (inventory: object, configs: object[] = []) => ({ inventory, configs, inInstalls: [], target });
  const npx = launching(['npx notes']);

  testAssertion('8.3/npm-sources', [
    ['the mirror', facts(npx, npmrc('https://mirror.example.com/')), 'compliant'],
    ['a variable for the password', facts(npx, npmrc('https://me:${PASSWORD}@mirror.example.com/')), 'compliant'],
    ['a variable for the host', facts(npx, npmrc('https://${HOST}/')), 'undecided'],
    ['a variable before a line break', facts(npx, npmrc('https://${A}\n@mirror.example.com/')), 'undecided'],
    ['another host', facts(npx, npmrc('https://other.example.com/')), 'non-compliant'],
    ['the mirror beside a gap', facts({ ...npx, gaps: [GAP] }, npmrc('https://mirror.example.com/')), 'undecided'],
    ['the mirror and a script', facts(launching(['sh start.sh']), npmrc('https://mirror.example.com/')), 'undecided'],
    ['a word', facts(npx, npmrc('TODO')), 'undecided'],
    ['no config', facts(npx), 'undecided'],
    ['a script', facts(launching(['sh start.sh'])), 'undecided'],
    ['an image', facts(launching([IMAGE])), 'not-applicable'],
  ]);

  const withoutLockfiles = (inventory: object) => ({ ...facts(inventory), files: [] });
  testAssertion('8.3/other-sources', [
    ['an image on the mirror', withoutLockfiles(launching([IMAGE])), 'compliant'],
    ['an image on the mirror beside a gap', withoutLockfiles(launching([IMAGE], { gaps: [GAP] })), 'undecided'],
    ['an image with no registry', withoutLockfiles(launching(['docker run notes'])), 'non-compliant'],
    ['a tool whose settings are not read', withoutLockfiles(launching(['yarn dlx notes'])), 'undecided'],
    ['an npm package', withoutLockfiles(npx), 'not-applicable'],
  ]);

  const list = allowing({ origin: 'https://gateway.example.com' }, { origin: 'https://mcp.example.com' });
  const bridged = (url: string) => ({ inventory: launching([`npx mcp-remote ${url}`]), list, target });

  testAssertion('8.3/remotes-routed', [
    ['an approved gateway', bridged('https://gateway.example.com/notes'), 'compliant'],
    [
      'a gateway beside a gap',
      { list, target, inventory: launching(['npx mcp-remote https://gateway.example.com'], { gaps: [GAP] }) },
      'undecided',
    ],
    ['an approved origin', bridged('https://mcp.example.com'), 'undecided'],
    ['a variable for the host', bridged('https://${HOST}'), 'undecided'],
    ['another origin', bridged('https://other.example.com'), 'non-compliant'],
    ['this machine', bridged('http://localhost:3000'), 'not-applicable'],
  ]);
});
