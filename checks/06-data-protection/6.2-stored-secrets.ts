import {
  allOf,
  core,
  count,
  defineCheck,
  dig,
  fail,
  halt,
  INPUT,
  inFile,
  judgeEach,
  listSome,
  notApplicable,
  optional,
  pass,
  type Source,
  source,
  supporting,
  target,
  undecided,
  type Verdict,
} from '../../src/check.ts';
import { clients } from '../../src/evidence/client-configs.ts';
import { mapped, serverConfig } from '../../src/evidence/config.ts';
import { selfHosted, unlessRuledOut } from '../../src/evidence/declarations.ts';
import { type EnvFile, launchEnvFiles, manifestEnvFiles } from '../../src/evidence/env-files.ts';
import {
  type FoundSecret,
  judgeSecrets,
  placed,
  secretsAt,
  secretsInFile,
  secretsInServerConfig,
} from '../../src/evidence/found-secrets.ts';
import { launch } from '../../src/evidence/launch.ts';
import { type Entry, gapsIn, manifests, RENDERED_MANIFESTS } from '../../src/evidence/manifests.ts';
import { isOff } from '../../src/evidence/simple-rows.ts';
import type { Evidence } from '../../src/report/model.ts';
import { findSecrets, leavesOf, type Secret } from '../../src/secrets/find.ts';
import { isPlaceholder, isReference, isStoreAddress, kindOfName, namesCredential } from '../../src/secrets/literals.ts';
import { findSecretsInText } from '../../src/secrets/text.ts';
import type { TextFile } from '../../src/settings/files.ts';
import { type Ciphertext, ciphertextsIn } from './6.2-ciphertexts.ts';
import { installedFiles } from './6.2-installed-files.ts';

type SearchedEnvFile = EnvFile & { secrets: FoundSecret[] };

function withSecrets(named: Source<EnvFile[]>): Source<SearchedEnvFile[]> {
  return source({
    needs: { named },
    collect: ({ named: files }, scan) =>
      Promise.all(
        files.map(async (item) => ({
          ...item,
          secrets: item.file ? await secretsInFile(item.file, 'settings', scan) : [],
        })),
      ),
  });
}

const ofLaunch = withSecrets(launchEnvFiles);
const ofManifests = withSecrets(manifestEnvFiles);
const envFiles = source({
  needs: { ofLaunch, ofManifests },
  collect: (files) => [...files.ofLaunch, ...files.ofManifests],
});

/** The server's config, its part of the client configs, and a command in the settings. */
const configs = source({
  needs: {
    config: optional(serverConfig),
    inConfig: secretsInServerConfig,
    view: optional(clients),
    started: optional(launch),
  },
  async collect({ config, inConfig, view, started }, scan) {
    const { entry, ownsFiles } = view ?? {};
    // A client's clean settings say nothing of a server that they do not mention.
    const isAboutClient = entry !== undefined || !scan.target.endpoint;
    const owned = (view?.configs ?? []).filter(
      ({ straySecrets }) => ownsFiles && (isAboutClient || straySecrets.length > 0),
    );
    const onLine = (file: string, secrets: (Secret & { line: number })[]): FoundSecret[] =>
      secrets.map((secret) => placed(secret, inFile(file, secret.line, ''), scan));
    const command = started?.from === 'command' && started.evidence.file !== undefined ? started : undefined;
    const searched = [
      config?.cite([], "the server's config"),
      entry?.evidence,
      ...owned.map(({ cite }) => cite([], "the client's own settings")),
      command?.evidence,
    ].filter((item) => item !== undefined);
    if (searched.length === 0) halt(undecided('No config was given.', `${INPUT.config} or ${INPUT.clientConfig}`));
    const secrets = [
      ...inConfig,
      ...(entry ? onLine(entry.config.document.path, entry.secrets) : []),
      ...owned.flatMap(({ document, straySecrets }) => onLine(document.path, straySecrets)),
      ...(command ? await secretsAt(command.words, command.evidence, scan) : []),
    ];
    const inEntry = entry ? leavesOf(entry.raw, entry.path) : [];
    const ciphertexts = [
      ...(config ? ciphertextsIn(config.document) : []),
      ...inEntry.flatMap(({ name = '', text, path }) =>
        ciphertextsIn({ path: '', text: `${name}=${text}` }).map((found) => ({
          ...found,
          evidence: entry?.config.cite(path, found.evidence.summary) ?? found.evidence,
        })),
      ),
    ];
    return { secrets, searched, ciphertexts, leaves: [...leavesOf(config?.document.value), ...inEntry] };
  },
});

/** A Secret also holds what is not secret, such as a user name or a certificate. */
const OPEN_VALUE = /(?:user(?:name)?|host|port|name|database|db|region|url|uri|id|\.crt|\.pub)$/i;

async function secretsInEntry({ name, form, value }: Entry): Promise<Secret[]> {
  if (form !== 'literal' && form !== 'secret') return [];
  const isFile = value.trim().includes('\n');
  const found: Secret[] = isFile
    ? await findSecretsInText(value, 'settings')
    : await findSecrets({ [name]: value.trim() });
  const isStored =
    form === 'secret' && !isPlaceholder(value.trim()) && !isReference(value.trim()) && !OPEN_VALUE.test(name);
  if (!isStored || found.some(({ certainty }) => certainty === 'confirmed')) return found;
  return [
    {
      rule: 'inline secret data',
      certainty: kindOfName(name) || found.length > 0 ? 'confirmed' : 'possible',
      name,
      value,
    },
  ];
}

const inManifests = source({
  needs: { manifests },
  async collect({ manifests: { entries, commands, files } }, scan): Promise<FoundSecret[]> {
    const found: [Secret, Evidence][] = [];
    for (const entry of entries) for (const secret of await secretsInEntry(entry)) found.push([secret, entry.evidence]);
    for (const { value, evidence } of commands) {
      // Builds and hooks are full of hashes and ids, so looking random means nothing there.
      for (const secret of await findSecrets(value))
        if (secret.certainty === 'confirmed') found.push([secret, evidence]);
    }
    // The raw text adds comments and annotations. What was judged as an entry is not reported again.
    const known = [...found.map(([secret]) => secret), ...entries.filter(({ form }) => form === 'encrypted')];
    const encoded = known.map(({ value }) => ({ value: Buffer.from(value).toString('base64') }));
    const elsewhere = await Promise.all(files.map((file) => secretsInFile(file, 'code', scan, [...known, ...encoded])));
    return [...found.map(([secret, evidence]) => placed(secret, evidence, scan)), ...elsewhere.flat()];
  },
});

function ciphertextsInManifests(entries: Entry[], files: TextFile[]): Ciphertext[] {
  const stored = entries
    .filter(({ form }) => form === 'encrypted')
    .map(({ name, evidence }) => ({ isCredential: !OPEN_VALUE.test(name), evidence }));
  const isKnown = ({ evidence }: Ciphertext): boolean =>
    stored.some((other) => other.evidence.file === evidence.file && other.evidence.line === evidence.line);
  return [...stored, ...files.flatMap(ciphertextsIn).filter((found) => !isKnown(found))];
}

const hasManifests = source({
  needs: { declared: unlessRuledOut('manifests', 'the deployment has no manifest'), target },
  collect({ target: { settings, clients: view } }): void {
    if (view?.entry?.words && !settings.manifest?.length)
      halt(notApplicable('A client starts it, not a manifest.', view.entry));
  },
});

const hasCredentials = source({
  needs: { target },
  collect({ target: { settings, citeSetting } }): void {
    if (settings.declare?.credentials?.length !== 0) return;
    halt(
      notApplicable(
        'Declared: the deployment has no credential.',
        citeSetting(['declare', 'credentials'], 'declare.credentials is empty'),
      ),
    );
  },
});

function unread(files: EnvFile[]): Verdict[] {
  return files
    .filter(({ file, isMounted }) => !file && !isMounted)
    .map((named) =>
      undecided(`The env file ${named.written} cannot be read from here.`, 'a scan where that file is', named),
    );
}

export default defineCheck({
  id: '6.2',
  title: 'Keep credentials in a secret store, not in deployed files',
  level: 1,
  severity: 'medium',
  tags: ['secrets'],
  description:
    'A credential in a config, a manifest or an installed file travels into repositories, images and backups, whether it is plain, Base64 or encrypted. Deployed files hold references only, and a store supplies and rotates the values.',
  remediation: [
    'Move each credential to a keychain or managed store, leave a reference in its place, and replace the value that was exposed.',
    '  "headers": { "Authorization": "Bearer ${env:ORDERS_TOKEN}" }',
  ].join('\n\n'),
  assertions: {
    'config-clean': core({
      expects: 'Server and client configs, and their env files, hold references and no secret.',
      needs: { configs, files: ofLaunch },
      judge: ({ configs: { secrets, searched }, files }) =>
        judgeSecrets([...secrets, ...files.flatMap((file) => file.secrets)], 'the config', searched, unread(files)),
    }),
    'artifacts-clean': core({
      expects: 'No installed file holds a secret.',
      needs: { selfHosted, installedFiles },
      judge({ installedFiles: { secrets, searched, skipped } }) {
        const gaps = skipped.map((gap) =>
          undecided('Part of the install could not be searched.', 'an install folder that can be read in full', gap),
        );
        return judgeSecrets(secrets, 'the installed files', searched, gaps);
      },
    }),
    'manifests-by-reference': core({
      expects: 'Manifests, Dockerfiles and units take secrets from a store, and write none inline.',
      needs: {
        selfHosted,
        hasManifests,
        manifests,
        inManifests,
        files: ofManifests,
      },
      judge({ manifests: read, inManifests: found, files }) {
        const templated = read.entries
          .filter(
            ({ name, form, value }) =>
              form !== 'reference' && (form === 'secret' || namesCredential(name)) && /\{\{|\{%/.test(value),
          )
          .map((entry) => undecided(`A template fills in ${entry.name}.`, RENDERED_MANIFESTS, entry));
        const isEmpty = read.workloads.length + read.entries.length === 0;
        const doubts = [
          ...gapsIn(read),
          ...templated,
          ...(isEmpty ? [undecided('The manifests hold no workload and no value.', RENDERED_MANIFESTS)] : []),
        ];
        const inFiles = files.flatMap(({ secrets }) => secrets);
        return judgeSecrets(
          [...found, ...inFiles],
          'the manifests',
          read.files.map(({ path }) => inFile(path, undefined, 'a manifest')),
          doubts,
        );
      },
    }),
    'no-encrypted-embeds': supporting({
      expects: 'No deployed file holds an encrypted credential.',
      needs: { configs: optional(configs), installed: optional(installedFiles), read: optional(manifests), envFiles },
      judge({ configs: given, installed, read, envFiles: files }) {
        const searched = [
          ...(given?.searched ?? []),
          ...(installed?.searched ?? []),
          ...(read?.files.map(({ path }) => inFile(path, undefined, 'a manifest')) ?? []),
        ];
        if (searched.length === 0)
          return undecided('No deployed file was given.', `${INPUT.config} or ${INPUT.manifest}`);
        const found = [
          ...(given?.ciphertexts ?? []),
          ...(installed?.ciphertexts ?? []),
          ...(read ? ciphertextsInManifests(read.entries, read.files) : []),
          ...files.flatMap(({ file }) => (file ? ciphertextsIn(file) : [])),
        ];
        const credentials = found.filter(({ isCredential }) => isCredential);
        if (credentials.length > 0) {
          return fail(
            `${count(credentials.length, 'encrypted credential')} in deployed files: ${listSome(credentials.map(({ evidence }) => evidence.summary))}.`,
            ...credentials,
          );
        }
        if (found.length > 0)
          return undecided(
            `${count(found.length, 'encrypted value')} of unknown content in deployed files.`,
            'a waiver, if none is a credential',
            ...found,
          );
        return allOf([...(read ? gapsIn(read) : []), pass('The files given hold no encrypted value.', ...searched)]);
      },
    }),
    'managed-store': supporting({
      expects: 'Every reference leads to a keychain or a managed secret store.',
      needs: { hasCredentials, configs: optional(configs), read: optional(manifests), envFiles },
      attestable: true,
      judge({ configs: given, read, envFiles: files }) {
        const plain = files.filter(({ secrets }) => secrets.some(({ certainty }) => certainty === 'confirmed'));
        if (plain.length > 0)
          return judgeEach(plain, (file) => fail(`Credentials are kept in the plain file ${file.written}.`, file));
        const values = (given?.leaves ?? []).filter(
          ({ name = '', text }) => namesCredential(name) || isStoreAddress(text),
        );
        const hasOtherRoutes = files.length > 0 || read !== undefined || given?.secrets.length !== 0;
        return given && values.length > 0 && !hasOtherRoutes && values.every(({ text }) => isStoreAddress(text))
          ? pass(
              `${count(values.length, 'credential')} in the config, each an address in a secret store.`,
              ...given.searched,
            )
          : undecided('The files do not show where each credential is kept.', INPUT.attestation);
      },
    }),
    rotation: supporting({
      expects: 'Credentials are rotated automatically, and an alert comes before one expires.',
      needs: { hasCredentials, job: optional(mapped('secretRotation')), alert: optional(mapped('secretExpiryAlert')) },
      attestable: true,
      judge: ({ job, alert }) =>
        judgeEach(Object.entries({ 'rotation job': job, 'expiry alert': alert }), ([what, found]) => {
          if (!found) return undecided(`Nothing shows the ${what}.`, INPUT.attestation);
          const { value } = found;
          const isEmpty = !value || (typeof value === 'object' && Object.keys(value).length === 0);
          const isMissing =
            isEmpty || isOff(value) || isOff(dig(value, 'enabled')) || value === 'none' || value === 'never';
          return isMissing ? fail(`The ${what} is missing or off.`, found) : pass(`The ${what} is set.`, found);
        }),
    }),
  },
});
