import {
  core,
  count,
  defineCheck,
  defineKeys,
  fail,
  halt,
  INPUT,
  isInPlace,
  judgeSecrets,
  listSome,
  notApplicable,
  oldExpectSettings,
  oldJudgeEach,
  oldJudgeSet,
  operator,
  optional,
  pass,
  secrets,
  source,
  supporting,
  undecided,
} from '../../../src/check.ts';
import { inConfigs, inLaunchEnvFiles, inManifests } from './configs.ts';
import { inInstalledFiles } from './installed-files.ts';

const keys = defineKeys({
  declare: { manifests: '`false`: the deployment has no manifest, Dockerfile or unit.' },
  config: {
    secretRotation: 'The job or schedule that rotates credentials.',
    secretExpiryAlert: 'The alert before a credential expires.',
  },
});

const hasManifests = source({
  needs: { declared: operator.unlessRuledOut(keys.declare.manifests, 'the deployment has no manifest') },
  collect(_, { target: { settings, clients } }): void {
    if (clients?.entry?.words && !settings.manifest?.length)
      halt(notApplicable('A client starts it, not a manifest.', clients.entry));
  },
});

const hasCredentials = source({
  collect(_, { target: { settings, citeSetting } }): void {
    if (settings.declare?.credentials?.length !== 0) return;
    const declaration = citeSetting(['declare', 'credentials'], 'declare.credentials is empty');
    halt(notApplicable('Declared: the deployment has no credential.', declaration));
  },
});

const configsAndManifests = source({
  needs: { configs: optional(inConfigs), manifests: optional(inManifests), ofLaunch: inLaunchEnvFiles },
  collect: ({ ofLaunch, ...given }) => ({ ...given, envFiles: [...ofLaunch, ...(given.manifests?.envFiles ?? [])] }),
});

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
      needs: { search: inConfigs, files: inLaunchEnvFiles },
      judge: ({ search, files }) => judgeSecrets([search, ...files], 'the config'),
    }),
    'artifacts-clean': core({
      expects: 'No installed file holds a secret.',
      needs: { selfHosted: operator.selfHosted, search: inInstalledFiles },
      judge: ({ search }) => judgeSecrets([search], 'the installed files'),
    }),
    'manifests-by-reference': core({
      expects: 'Manifests, Dockerfiles and units take secrets from a store, and write none inline.',
      needs: { selfHosted: operator.selfHosted, hasManifests, search: inManifests },
      judge: ({ search }) => judgeSecrets([search, ...search.envFiles], 'the manifests'),
    }),
    'no-encrypted-embeds': supporting({
      expects: 'No deployed file holds an encrypted credential.',
      needs: { given: configsAndManifests, installed: optional(inInstalledFiles) },
      judge({ given: { configs, manifests, envFiles }, installed }) {
        const searches = [configs, installed, manifests].filter((search) => search !== undefined);
        const searched = searches.flatMap((search) => search.searched ?? []);
        if (searched.length === 0)
          return undecided('No deployed file was given.', `${INPUT.config} or ${INPUT.manifest}`);
        const found = [...searches, ...envFiles].flatMap(({ ciphertexts }) => ciphertexts);
        const credentials = found.filter(({ isCredential }) => isCredential);
        const named = listSome(credentials.map(({ evidence }) => evidence.summary));
        const breach = `${count(credentials.length, 'encrypted credential')} in deployed files: ${named}.`;
        const unknown = `${count(found.length, 'encrypted value')} of unknown content in deployed files.`;
        return oldJudgeSet({
          verdicts: credentials.length > 0 ? [fail(breach, ...credentials)] : [],
          counted: { judged: searched.length, ifClean: pass('The files given hold no encrypted value.', ...searched) },
          unread:
            found.length > 0 ? [undecided(unknown, 'a waiver, if none is a credential', ...found)] : manifests?.gaps,
        });
      },
    }),
    'managed-store': supporting({
      expects: 'Every reference leads to a keychain or a managed secret store.',
      needs: { hasCredentials, given: configsAndManifests },
      attestable: true,
      judge({ given: { configs, manifests, envFiles } }) {
        const plain = envFiles.filter(({ found }) => found.some(secrets.isConfirmed));
        if (plain.length > 0)
          return oldJudgeEach(plain, (file) => fail(`Credentials are kept in the plain file ${file.value}.`, file));
        const unknown = undecided('The files do not show where each credential is kept.', INPUT.attestation);
        if (!configs || configs.found.length > 0 || envFiles.length > 0 || manifests) return unknown;
        const isInStore = ({ text }: secrets.Leaf): boolean => secrets.isStoreAddress(text);
        const values = configs.leaves.filter((leaf) => secrets.namesCredential(leaf.name ?? '') || isInStore(leaf));
        const message = `${count(values.length, 'credential')} in the config, each an address in a secret store.`;
        return values.length > 0 && values.every(isInStore) ? pass(message, ...configs.searched) : unknown;
      },
    }),
    rotation: supporting(
      oldExpectSettings({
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
