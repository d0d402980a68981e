/** The secret rules over configs and env files. */

import {
  clients,
  halt,
  INPUT,
  inFile,
  operator,
  optional,
  type Source,
  secrets,
  source,
  undecided,
} from '../../../src/check.ts';
import { ciphertextsIn } from './ciphertexts.ts';

type SearchedEnvFile = clients.EnvFile & { secrets: secrets.FoundSecret[] };

function withSecrets(named: Source<clients.EnvFile[]>): Source<SearchedEnvFile[]> {
  return source({
    needs: { named },
    collect: ({ named: files }, scan) =>
      Promise.all(
        files.map(async (item) => ({
          ...item,
          secrets: item.file ? await secrets.secretsInFile(item.file, 'settings', scan) : [],
        })),
      ),
  });
}

export const ofLaunch = withSecrets(clients.launchEnvFiles);
export const ofManifests = withSecrets(clients.manifestEnvFiles);
export const envFiles = source({
  needs: { ofLaunch, ofManifests },
  collect: (files) => [...files.ofLaunch, ...files.ofManifests],
});

/** The server's config, its part of the client configs, and a command in the settings. */
export const configs = source({
  needs: {
    config: optional(operator.serverConfig),
    inConfig: secrets.secretsInServerConfig,
    view: optional(clients.givenConfigs),
    started: optional(clients.launch),
  },
  async collect({ config, inConfig, view, started }, scan) {
    const { entry, ownsFiles } = view ?? {};
    // A client's clean settings say nothing of a server that they do not mention.
    const isAboutClient = entry !== undefined || !scan.target.endpoint;
    const owned = (view?.configs ?? []).filter(
      ({ straySecrets }) => ownsFiles && (isAboutClient || straySecrets.length > 0),
    );
    const onLine = (file: string, found: (secrets.Secret & { line: number })[]): secrets.FoundSecret[] =>
      found.map((secret) => secrets.placed(secret, inFile(file, secret.line, ''), scan));
    const command = started?.from === 'command' && started.evidence.file !== undefined ? started : undefined;
    const searched = [
      config?.cite([], "the server's config"),
      entry?.evidence,
      ...owned.map(({ cite }) => cite([], "the client's own settings")),
      command?.evidence,
    ].filter((item) => item !== undefined);
    if (searched.length === 0) halt(undecided('No config was given.', `${INPUT.config} or ${INPUT.clientConfig}`));
    const found = [
      ...inConfig,
      ...(entry ? onLine(entry.config.document.path, entry.secrets) : []),
      ...owned.flatMap(({ document, straySecrets }) => onLine(document.path, straySecrets)),
      ...(command ? await secrets.secretsAt(command.words, command.evidence, scan) : []),
    ];
    const inEntry = entry ? secrets.leavesOf(entry.raw, entry.path) : [];
    const ciphertexts = [
      ...(config ? ciphertextsIn(config.document) : []),
      ...inEntry.flatMap(({ name = '', text, path }) =>
        ciphertextsIn({ path: '', text: `${name}=${text}` }).map((ciphertext) => ({
          ...ciphertext,
          evidence: entry?.config.cite(path, ciphertext.evidence.summary) ?? ciphertext.evidence,
        })),
      ),
    ];
    return { secrets: found, searched, ciphertexts, leaves: [...secrets.leavesOf(config?.document.value), ...inEntry] };
  },
});
