import {
  allOf,
  clients,
  core,
  count,
  defineCheck,
  defineKeys,
  expectSettings,
  fail,
  halt,
  INPUT,
  inFile,
  isInPlace,
  judgeEach,
  judgeSecrets,
  listSome,
  notApplicable,
  operator,
  optional,
  pass,
  runtime,
  secrets,
  source,
  supporting,
  target,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { ciphertextsIn } from './ciphertexts.ts';
import { configs, envFiles, ofLaunch, ofManifests } from './configs.ts';
import { installedFiles } from './installed-files.ts';
import { ciphertextsInManifests, inManifests } from './manifests.ts';

const keys = defineKeys({
  declare: { manifests: '`false`: the deployment has no manifest, Dockerfile or unit.' },
  config: {
    secretRotation: 'The job or schedule that rotates credentials.',
    secretExpiryAlert: 'The alert before a credential expires.',
  },
});

const hasManifests = source({
  needs: { declared: operator.unlessRuledOut(keys.declare.manifests, 'the deployment has no manifest'), target },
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

function unread(files: clients.EnvFile[]): Verdict[] {
  return files
    .filter(({ file, isMounted }) => !file && !isMounted)
    .map((named) =>
      undecided(`The env file ${named.written} cannot be read from here.`, 'a scan where that file is', named),
    );
}

const SAFEGUARDS: Record<string, string> = { secretRotation: 'rotation job', secretExpiryAlert: 'expiry alert' };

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
  keys,
  assertions: {
    'config-clean': core({
      expects: 'Server and client configs, and their env files, hold references and no secret.',
      needs: { configs, files: ofLaunch },
      judge: ({ configs: { secrets, searched }, files }) =>
        judgeSecrets([...secrets, ...files.flatMap((file) => file.secrets)], 'the config', searched, unread(files)),
    }),
    'artifacts-clean': core({
      expects: 'No installed file holds a secret.',
      needs: { selfHosted: operator.selfHosted, installedFiles },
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
        selfHosted: operator.selfHosted,
        hasManifests,
        manifests: runtime.manifests,
        inManifests,
        files: ofManifests,
      },
      judge({ manifests: read, inManifests: found, files }) {
        const templated = read.entries
          .filter(
            ({ name, form, value }) =>
              form !== 'reference' && (form === 'secret' || secrets.namesCredential(name)) && /\{\{|\{%/.test(value),
          )
          .map((entry) => undecided(`A template fills in ${entry.name}.`, runtime.RENDERED_MANIFESTS, entry));
        const isEmpty = read.workloads.length + read.entries.length === 0;
        const doubts = [
          ...runtime.gapsIn(read),
          ...templated,
          ...unread(files),
          ...(isEmpty ? [undecided('The manifests hold no workload and no value.', runtime.RENDERED_MANIFESTS)] : []),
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
      needs: {
        configs: optional(configs),
        installed: optional(installedFiles),
        read: optional(runtime.manifests),
        envFiles,
      },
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
        return allOf([
          ...(read ? runtime.gapsIn(read) : []),
          pass('The files given hold no encrypted value.', ...searched),
        ]);
      },
    }),
    'managed-store': supporting({
      expects: 'Every reference leads to a keychain or a managed secret store.',
      needs: { hasCredentials, configs: optional(configs), read: optional(runtime.manifests), envFiles },
      attestable: true,
      judge({ configs: given, read, envFiles: files }) {
        const plain = files.filter(({ secrets }) => secrets.some(({ certainty }) => certainty === 'confirmed'));
        if (plain.length > 0)
          return judgeEach(plain, (file) => fail(`Credentials are kept in the plain file ${file.written}.`, file));
        const values = (given?.leaves ?? []).filter(
          ({ name = '', text }) => secrets.namesCredential(name) || secrets.isStoreAddress(text),
        );
        const hasOtherRoutes = files.length > 0 || read !== undefined || given?.secrets.length !== 0;
        return given && values.length > 0 && !hasOtherRoutes && values.every(({ text }) => secrets.isStoreAddress(text))
          ? pass(
              `${count(values.length, 'credential')} in the config, each an address in a secret store.`,
              ...given.searched,
            )
          : undecided('The files do not show where each credential is kept.', INPUT.attestation);
      },
    }),
    rotation: supporting(
      expectSettings({
        expects: 'Credentials are rotated automatically, and an alert comes before one expires.',
        attestable: true,
        needs: { hasCredentials },
        keys: [keys.config.secretRotation, keys.config.secretExpiryAlert],
        isGood: (value) => isInPlace(value) && value !== 'never',
        ifGood: (key) => `The ${SAFEGUARDS[key]} is set.`,
        ifBad: (key) => `The ${SAFEGUARDS[key]} is missing or off.`,
        ifUnmapped: (key) => undecided(`Nothing shows the ${SAFEGUARDS[key]}.`, INPUT.attestation),
      }),
    ),
  },
});
