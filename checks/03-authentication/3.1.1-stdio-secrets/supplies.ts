/** How a stdio server gets each of its credentials. */

import {
  clients,
  type Evidence,
  fail,
  optional,
  pass,
  runtime,
  secrets,
  source,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { secretsInCommands } from './commands.ts';

/** A credential and how the server gets it. */
interface Supply {
  name: string;
  verdict: Verdict;
}

export const supplies = source({
  needs: {
    started: optional(clients.launch),
    found: optional(runtime.workloads),
    running: optional(runtime.runningProcess),
    inCommands: optional(secretsInCommands),
    inConfig: secrets.secretsInServerConfig,
    envFiles: clients.launchEnvFiles,
  },
  collect({ started, found = [], running, inCommands = [], inConfig, envFiles }): Supply[] {
    const injected = (name: string, evidence: Evidence): Supply => ({ name, verdict: pass('', evidence) });
    const misplaced = (secrets: secrets.FoundSecret[], how: string): Supply[] =>
      secrets
        .filter(({ certainty }) => certainty === 'confirmed')
        .map((secret) => ({ name: secret.name ?? '', verdict: fail(`A credential is ${how}.`, secret) }));
    const inOwnFile = Object.entries(started ? clients.environmentOf(started) : {})
      .filter(
        ([name, value]) =>
          /_(?:FILE|PATH)$|_CREDENTIALS$/.test(name) &&
          secrets.namesCredential(name.replace(/_(?:FILE|PATH)$/, '')) &&
          !clients.isMountedSecret(value),
      )
      .map(([name]) => name);
    return [
      ...misplaced(inCommands, 'an argument'),
      // The `env` block of a config that defines the command is the server's environment.
      ...misplaced(
        inConfig.filter(({ path }) => !path?.includes('env')),
        "a literal in the server's config",
      ),
      ...(started
        ? inOwnFile.map((name) => ({
            name: name.replace(/_(?:FILE|PATH)$/, ''),
            verdict: undecided(
              `${name} names a file, and nothing shows that a secret store provides it.`,
              'a file that a secret store mounts, as under /run/secrets',
              started,
            ),
          }))
        : []),
      ...(started
        ? Object.keys(clients.environmentOf(started)).map((name) =>
            injected(name.replace(/_FILE$/, ''), started.evidence),
          )
        : []),
      ...envFiles.flatMap(({ file, evidence }) =>
        file ? clients.namesIn(file).map(({ name }) => injected(name, evidence)) : [],
      ),
      ...found.flatMap(({ environment }) => environment.map(({ name, evidence }) => injected(name, evidence))),
      ...(running
        ? [...(running.environment.value?.keys() ?? [])].map((name) => injected(name, running.environment.evidence))
        : []),
    ];
  },
});
