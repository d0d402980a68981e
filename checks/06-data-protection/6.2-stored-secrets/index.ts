import {
  asLack,
  attempt,
  core,
  count,
  coverageOf,
  defineCheck,
  defineKeys,
  fail,
  halt,
  INPUT,
  judgeEach,
  judgeParts,
  judgeSecrets,
  judgeSet,
  judgeSetting,
  listSome,
  notApplicable,
  operator,
  optional,
  pass,
  secrets,
  setting,
  source,
  supporting,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { configsAndManifests, inConfigs } from './configs.ts';
import { inInstalledFiles } from './installed-files.ts';
import { inManifests } from './manifests.ts';
import { inLaunchEnvFiles } from './named-files.ts';
import { schedule } from './schedules.ts';
import { anyCredential, type Credential, credentials } from './store.ts';

const keys = defineKeys({
  declare: { manifests: '`false`: the deployment has no manifest, Dockerfile or unit.' },
  config: {
    secretRotation: setting(schedule, 'The job or schedule that rotates credentials.'),
    secretExpiryAlert: setting(schedule, 'The alert before a credential expires.'),
  },
});

const hasManifests = source({
  collect(_, { target: { settings, clients } }): void {
    if (clients?.entry?.words && !settings.manifest?.length)
      halt(notApplicable('A client starts it, not a manifest.', clients.entry));
  },
});

const noManifests = operator.ruledOut(keys.declare.manifests, 'the deployment has no manifest', [
  source({ needs: { search: inManifests }, collect: ({ search }) => search.searched[0] }),
]);

const noCredentials = operator.ruledOut('credentials', 'the deployment has no credential', [anyCredential]);

const STORE_UNKNOWN = 'The files do not show where each credential is kept.';

function judgeReference(credential: Credential): Verdict {
  return credential.isInStore
    ? pass('Each credential is an address in a secret store.', credential)
    : undecided(STORE_UNKNOWN, INPUT.attestation, credential);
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
  keys,
  assertions: {
    'config-clean': core({
      expects: 'Server and client configs, and their env files, hold references and no secret.',
      needs: { search: inConfigs, files: inLaunchEnvFiles },
      judge: ({ search, files }) => judgeSecrets([search, ...files], 'the config'),
    }),
    'artifacts-clean': core({
      expects: 'No installed file holds a secret.',
      unlessDeclared: [operator.hostedElsewhere],
      needs: { search: inInstalledFiles },
      judge: ({ search }) => judgeSecrets([search], 'the installed files', 'file'),
    }),
    'manifests-by-reference': core({
      expects: 'Manifests, Dockerfiles and units take secrets from a store, and write none inline.',
      unlessDeclared: [operator.hostedElsewhere, noManifests],
      needs: { hasManifests, search: inManifests },
      judge: ({ search }) => judgeSecrets([search, ...search.otherFiles], 'the manifests', 'file'),
    }),
    'no-encrypted-embeds': supporting({
      expects: 'No deployed file holds an encrypted credential.',
      needs: { given: configsAndManifests, installed: optional(inInstalledFiles) },
      judge({ given: { configs, manifests, envFiles }, installed }) {
        const searches = [configs, installed, manifests, ...envFiles].filter((search) => search !== undefined);
        const { searched, ...coverage } = coverageOf(searches);
        const found = searches.flatMap(({ ciphertexts }) => ciphertexts);
        const encrypted = found.filter(({ isCredential }) => isCredential);
        const named = listSome(encrypted.map(({ evidence }) => evidence.summary));
        const breach = `${count(encrypted.length, 'encrypted credential')} in deployed files: ${named}.`;
        const unknown = `${count(found.length, 'encrypted value')} of unknown content in deployed files.`;
        const doubt = undecided(unknown, 'a waiver, if none is a credential', ...found);
        return judgeSet({
          ...coverage,
          noun: 'file',
          verdicts: found.length === 0 ? [] : [encrypted.length > 0 ? fail(breach, ...encrypted) : doubt],
          ifClean: pass('The files given hold no encrypted value.', ...searched),
          ifNone: undecided('No deployed file was given.', `${INPUT.config} or ${INPUT.manifest}`),
        });
      },
    }),
    'managed-store': supporting({
      expects: 'Every reference leads to a keychain or a managed secret store.',
      unlessDeclared: [noCredentials],
      needs: { given: configsAndManifests, credentials },
      attestable: true,
      judge({ given: { configs, manifests, envFiles }, credentials: referred }) {
        const plain = envFiles.filter(({ found }) => found.some(secrets.isConfirmed));
        if (plain.length > 0)
          return judgeParts(plain, (file) => fail(`Credentials are kept in the plain file ${file.value}.`, file));
        const unknown = undecided(STORE_UNKNOWN, INPUT.attestation);
        // An env file or a Secret of the cluster may be filled by hand as well as by a store.
        if (!configs || configs.found.length > 0 || envFiles.length > 0 || manifests) return unknown;
        return judgeEach(referred, judgeReference, { noun: 'credential', unread: configs.unread, ifNone: unknown });
      },
    }),
    rotation: supporting({
      expects: 'Credentials are rotated automatically, and an alert comes before one expires.',
      unlessDeclared: [noCredentials],
      needs: {
        job: attempt(operator.mapped(keys.config.secretRotation)),
        alert: attempt(operator.mapped(keys.config.secretExpiryAlert)),
      },
      attestable: true,
      // Without credentials there is nothing to rotate.
      judge: ({ job, alert }) =>
        asLack(judgeParts([job, alert], (safeguard) => judgeSetting(safeguard, { isGood: (isOn) => isOn }))),
    }),
  },
});
