/** The secret rules over server and client configs. */

import {
  clients,
  type Document,
  type Evidence,
  halt,
  INPUT,
  inFile,
  isObject,
  optional,
  secrets,
  source,
  undecided,
} from '../../../src/check.ts';
import { ciphertextsIn } from './ciphertexts.ts';
import { inManifests } from './manifests.ts';
import { inLaunchEnvFiles } from './named-files.ts';

export interface PlacedLeaf {
  name?: string;
  text: string;
  cite(this: void, summary: string): Evidence;
}

/** As a failed export leaves it. */
function isEmpty({ value }: Document): boolean {
  return !(isObject(value) || Array.isArray(value)) || Object.keys(value).length === 0;
}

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

export const configsAndManifests = source({
  needs: { configs: optional(inConfigs), manifests: optional(inManifests), ofLaunch: inLaunchEnvFiles },
  collect: ({ ofLaunch, ...given }) => ({ ...given, envFiles: [...ofLaunch, ...(given.manifests?.otherFiles ?? [])] }),
});
