/** The secret rules over configs, manifests and their env files. */

import { basename, extname } from 'node:path';
import {
  clients,
  type Document,
  type Evidence,
  halt,
  INPUT,
  inFile,
  isObject,
  optional,
  runtime,
  type Scan,
  secrets,
  source,
  undecided,
} from '../../../src/check.ts';
import { type Ciphertext, ciphertextsIn, type FileSearch } from './ciphertexts.ts';

/** A Secret also holds what is not secret, such as a user name or a certificate. */
const OPEN_VALUE = /(?:user(?:name)?|host|port|name|database|db|region|url|uri|id|\.crt|\.pub)$/i;

/** A Vault `secret_id` only ends like one of those. */
function isOpenValue(name: string): boolean {
  return OPEN_VALUE.test(name) && !secrets.isSecretName(name);
}

export interface PlacedLeaf {
  name?: string;
  text: string;
  cite(this: void, summary: string): Evidence;
}

/** As a failed export leaves it. */
function isEmpty({ value }: Document): boolean {
  return !(isObject(value) || Array.isArray(value)) || Object.keys(value).length === 0;
}

async function searchEnvFile(named: clients.EnvFile, scan: Scan): Promise<clients.EnvFile & FileSearch> {
  const { file, value: written } = named;
  const lost = undecided(`The file ${written} cannot be read from here.`, 'a scan where that file is', named);
  const nothing = { ...named, found: [], ciphertexts: [] };
  if (clients.isMountedSecret(written)) return { ...nothing, exempt: [{ reason: 'mounted at run time', count: 1 }] };
  if (!file) return { ...nothing, unread: [lost] };
  return {
    ...named,
    searched: [inFile(file.path, undefined, 'an env file')],
    found: await secrets.secretsInFile(file, 'settings', scan),
    ciphertexts: ciphertextsIn(file),
  };
}

/** Such a file needs no key before its value: all of it is the secret. */
async function searchSecretFile(named: clients.EnvFile, scan: Scan): Promise<clients.EnvFile & FileSearch> {
  const search = await searchEnvFile(named, scan);
  if (!named.file) return search;
  const { path, text } = named.file;
  const place = inFile(path, undefined, 'the file of a secret');
  const whole = await secretsInEntry({
    name: basename(path, extname(path)),
    form: 'secret',
    value: text.trim(),
    evidence: place,
  });
  const found = search.found.length > 0 ? search.found : whole.map((secret) => secrets.placed(secret, place, scan));
  return { ...search, searched: [place], found };
}

export const inLaunchEnvFiles = source({
  needs: { named: clients.launchEnvFiles },
  collect: ({ named }, scan) => Promise.all(named.map((file) => searchEnvFile(file, scan))),
});

/** The server's config, its part of the client configs, and a command in the settings. */
export const inConfigs = source({
  needs: { inConfig: secrets.secretsInServerConfig, started: optional(clients.launch) },
  async collect({ inConfig, started }, scan) {
    const { config, clients: view, endpoint } = scan.target;
    const { entry, ownsFiles } = view ?? {};
    // A client's clean settings say nothing of a server that they do not mention.
    const isAboutClient = entry !== undefined || !endpoint;
    const owned = (view?.configs ?? []).filter(
      ({ document, straySecrets }) => ownsFiles && ((isAboutClient && !isEmpty(document)) || straySecrets.length > 0),
    );
    const onLine = (file: string, found: secrets.SecretOnLine[]): secrets.FoundSecret[] =>
      found.map((secret) => secrets.placed(secret, inFile(file, secret.line, ''), scan));
    const command = started?.from === 'command' && started.evidence.file !== undefined ? started : undefined;
    const empty = config && isEmpty(config.document) ? config.cite([], 'holds no setting') : undefined;
    const unread = empty
      ? [undecided("The server's config is empty.", `${INPUT.config} with its settings`, empty)]
      : [];
    const searched = [
      empty ? undefined : config?.cite([], "the server's config"),
      entry?.evidence,
      ...owned.map(({ cite }) => cite([], "the client's own settings")),
      command?.evidence,
    ].filter((item) => item !== undefined);
    if (searched.length + unread.length === 0)
      halt(undecided('No config with any setting was given.', `${INPUT.config} or ${INPUT.clientConfig}`));
    const found = [
      ...inConfig,
      ...(entry ? onLine(entry.config.document.path, entry.secrets) : []),
      ...owned.flatMap(({ document, straySecrets }) => onLine(document.path, straySecrets)),
      ...(command ? await secrets.secretsInCommands([{ ...command, value: command.words }], scan) : []),
    ];
    const inEntry = entry ? secrets.leavesOf(entry.raw, entry.path) : [];
    const ciphertexts = config ? ciphertextsIn(config.document) : [];
    for (const { name = '', text, path } of inEntry) {
      for (const { isCredential, evidence } of ciphertextsIn({ path: '', text: `${name}=${text}` }))
        ciphertexts.push({ isCredential, evidence: entry?.config.cite(path, evidence.summary) ?? evidence });
    }
    const leaves: PlacedLeaf[] = [
      ...(config
        ? secrets
            .leavesOf(config.document.value)
            .map((leaf) => ({ ...leaf, cite: (summary: string) => config.cite(leaf.path, summary) }))
        : []),
      ...(entry
        ? inEntry.map((leaf) => ({ ...leaf, cite: (summary: string) => entry.config.cite(leaf.path, summary) }))
        : []),
    ];
    return { found, searched, unread, ciphertexts, leaves };
  },
});

async function secretsInEntry({ name, form, value }: runtime.Entry): Promise<secrets.Secret[]> {
  if (form !== 'literal' && form !== 'secret') return [];
  const text = value.trim();
  const isFile = text.includes('\n');
  const found = await (isFile ? secrets.findSecretsInText(value, 'settings') : secrets.findSecrets({ [name]: text }));
  const isStored =
    form === 'secret' && !secrets.isPlaceholder(text) && !secrets.isReference(text) && !isOpenValue(name);
  if (!isStored || found.some(secrets.isConfirmed)) return found;
  const certainty = secrets.kindOfName(name) || found.length > 0 ? 'confirmed' : 'possible';
  return [{ rule: 'inline secret data', certainty, name, value }];
}

async function secretsInManifests(manifests: runtime.Manifests, scan: Scan): Promise<secrets.FoundSecret[]> {
  const { entries, commands, files } = manifests;
  const found: [secrets.Secret, Evidence][] = [];
  for (const entry of entries) for (const secret of await secretsInEntry(entry)) found.push([secret, entry.evidence]);
  for (const { value, evidence } of commands) {
    for (const secret of (await secrets.findSecrets(value)).filter((one) => !secrets.isHashOrId(one)))
      found.push([secret, evidence]);
  }
  // The raw text adds comments and annotations. What was judged as an entry is not reported again.
  const known = [...found.map(([secret]) => secret), ...entries.filter(({ form }) => form === 'encrypted')];
  const seen = [...known, ...known.map(({ value }) => ({ value: Buffer.from(value).toString('base64') }))];
  const elsewhere = await Promise.all(files.map((file) => secrets.secretsInFile(file, 'code', scan, seen)));
  return [...found.map(([secret, evidence]) => secrets.placed(secret, evidence, scan)), ...elsewhere.flat()];
}

function ciphertextsInManifests({ entries, files }: runtime.Manifests): Ciphertext[] {
  const stored = entries
    .filter(({ form }) => form === 'encrypted')
    .map(({ name, evidence }) => ({
      isCredential: secrets.isSecretName(name) || name === '.dockerconfigjson',
      evidence,
    }));
  const isKnown = ({ evidence }: Ciphertext): boolean =>
    stored.some((other) => other.evidence.file === evidence.file && other.evidence.line === evidence.line);
  return [...stored, ...files.flatMap(ciphertextsIn).filter((found) => !isKnown(found))];
}

export const inManifests = source({
  needs: { manifests: runtime.manifests },
  async collect({ manifests }, scan) {
    const { entries, files, workloads } = manifests;
    const doubts = entries
      .filter(({ name, form }) => form === 'secret' || (form !== 'reference' && secrets.namesCredential(name)))
      .filter(({ value }) => /\{\{|\{%/.test(value))
      .map((entry) => undecided(`A template fills in ${entry.name}.`, runtime.RENDERED_MANIFESTS, entry));
    if (workloads.length + entries.length === 0)
      doubts.push(undecided('The manifests hold no workload and no value.', runtime.RENDERED_MANIFESTS));
    const envFiles = workloads
      .flatMap(({ environmentFiles }) => environmentFiles)
      .map(async (named) => searchEnvFile(await clients.readEnvFile(named, named.value), scan));
    const secretFiles = workloads
      .flatMap((workload) => workload.secretFiles ?? [])
      .map(async (named) => searchSecretFile(await clients.readEnvFile(named, named.value), scan));
    return {
      envFiles: await Promise.all([...envFiles, ...secretFiles]),
      found: await secretsInManifests(manifests, scan),
      ciphertexts: ciphertextsInManifests(manifests),
      searched: files.map(({ path }) => inFile(path, undefined, 'a manifest')),
      unread: [...runtime.gapsIn(manifests), ...doubts],
    };
  },
});

export const configsAndManifests = source({
  needs: { configs: optional(inConfigs), manifests: optional(inManifests), ofLaunch: inLaunchEnvFiles },
  collect: ({ ofLaunch, ...given }) => ({ ...given, envFiles: [...ofLaunch, ...(given.manifests?.envFiles ?? [])] }),
});
