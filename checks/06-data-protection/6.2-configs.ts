/** The secret rules over configs and env files. */
import { halt, INPUT, inFile, optional, type Source, source, undecided } from '../../src/check.ts';
import { clients } from '../../src/evidence/client-configs.ts';
import { serverConfig } from '../../src/evidence/config.ts';
import { type EnvFile, launchEnvFiles, manifestEnvFiles } from '../../src/evidence/env-files.ts';
import {
  type FoundSecret,
  placed,
  secretsAt,
  secretsInFile,
  secretsInServerConfig,
} from '../../src/evidence/found-secrets.ts';
import { launch } from '../../src/evidence/launch.ts';
import { leavesOf, type Secret } from '../../src/secrets/find.ts';
import { ciphertextsIn } from './6.2-ciphertexts.ts';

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

export const ofLaunch = withSecrets(launchEnvFiles);
export const ofManifests = withSecrets(manifestEnvFiles);
export const envFiles = source({
  needs: { ofLaunch, ofManifests },
  collect: (files) => [...files.ofLaunch, ...files.ofManifests],
});

/** The server's config, its part of the client configs, and a command in the settings. */
export const configs = source({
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
