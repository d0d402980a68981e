/** Which of the host's files the server is given, for 4.2.1, 9.2 and 9.3. */

import { realpath } from 'node:fs/promises';
import { optional, source } from '../../define/source.ts';
import { readOptions, unwrap } from '../../readers/commands/command-line.ts';
import { exposureOf, withHomeAsTilde } from '../../readers/confinement/host-paths.ts';
import { type Fact, restated } from '../../readers/confinement/model.ts';
import type { Written } from '../../readers/manifests/model.ts';
import { isSecretName } from '../../secrets/literals.ts';
import { approved } from '../operator/baseline.ts';
import type { Stated } from '../operator/declarations.ts';
import { type Deployment, deployment } from './deployment.ts';

export interface FileScope {
  deployment: Deployment;
  paths?: Stated<string[]>;
  /** The folders that a server outside a container is asked to serve. */
  folderArguments: Fact<string>[];
  /** Where a path leads on this machine, if it exists here. */
  real(this: void, path: string): string;
}

/** Flags that say where the server's own code or state is. */
const OWN_FOLDER =
  /^--?(?:directory|project|prefix|cwd|python|from|with[\w-]*|cache-dir|env-file|config[\w-]*|cp|classpath|C)$/;

function folderArgumentsIn(command: Written<string[]>): Fact<string>[] {
  const [, ...words] = unwrap(command.value);
  return words.flatMap((word, index) => {
    const [[option]] = readOptions([word], () => false);
    const flag = option?.flag ?? words[index - 1] ?? '';
    const path = withHomeAsTilde(option ? (option.value ?? '') : word);
    const isPath = /^(?:\/(?!\/)|~(?:$|[\\/])|[a-z]:[\\/])/i.test(path) && !path.includes('$');
    // A name with an extension is a script or a settings file; `/mcp` after --path is a route.
    const isFolder =
      exposureOf(path) !== undefined ||
      (!/[^\\/]\.\w+$/.test(path) && !/^\/(?:mcp|sse|api|messages?|health)\b|[\\/]bin[\\/]/.test(path));
    const isRoute = /url|uri|endpoint|route|base-?path/i.test(flag.startsWith('-') ? flag : '');
    if (!isPath || !isFolder || isRoute || OWN_FOLDER.test(flag) || isSecretName(flag)) return [];
    return [restated(command, path, `an argument names ${path}`)];
  });
}

export const fileScope = source({
  needs: { deployment, paths: optional(approved('paths')) },
  async collect({ deployment: evidence, paths }): Promise<FileScope> {
    const workloads = evidence.workloads.value ?? [];
    const onHost = workloads.filter(({ kind, fileView }) => kind === 'systemd' && fileView.value !== 'own');
    const commands = [...onHost.map(({ command }) => command), evidence.plainLaunch];
    const folderArguments = commands.flatMap((command) => (command ? folderArgumentsIn(command) : []));
    // A pod's paths are on some node, where this machine's links mean nothing.
    const local = workloads.filter(({ kind }) => kind !== 'kubernetes').flatMap(({ mounts }) => mounts);
    const named = [...[...local, ...folderArguments].map(({ value }) => value), ...(paths?.value ?? [])];
    const resolved = new Map<string, string>();
    for (const path of named) {
      if (path?.startsWith('/')) resolved.set(path, await realpath(path).catch(() => path));
    }
    return { deployment: evidence, paths, folderArguments, real: (path) => resolved.get(path) ?? path };
  },
});
