/** Which of the host's files the server is given, for 4.2.1, 9.2 and 9.3. */

import { realpath } from 'node:fs/promises';
import { optional, source } from '../../define/source.ts';
import { unwrap } from '../../readers/commands/command-line.ts';
import { splitOption } from '../../readers/commands/options.ts';
import { exposureOf, withHomeAsTilde } from '../../readers/confinement/host-paths.ts';
import { type Fact, restated } from '../../readers/confinement/model.ts';
import type { Written } from '../../readers/manifests/model.ts';
import { isSecretName } from '../../secrets/literals.ts';
import type { Launch } from '../clients/launch.ts';
import { approvedUnderReview } from '../operator/baseline.ts';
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

const FOLDER_FLAG = /dir|folder|root|path|repo|workspace/i;
/** Any other ending may be a folder's too, as in `/srv/example.com`. */
const FILE_ENDING =
  /\.(?:[cm]?[jt]s|py|rb|php|sh|jar|dll|exe|json\w?|ya?ml|toml|ini|conf|env|log|pem|crt|key|db|sqlite3?)$/i;

/** One argument may list several, as in `/srv/a,/srv/b`. The colon of a drive or a URL parts nothing. */
const NEXT_PATH = /(?<!^[a-z]|[,;][a-z]):(?=\/(?!\/)|~)|[,;] ?(?=[/~]|[a-z]:[\\/])/i;
const ABSOLUTE = /^(?:\/(?!\/)|~(?:$|[\\/])|[a-z]:[\\/])/i;

function folderArgumentsIn(command: Written<string[]>): Fact<string>[] {
  const [, ...words] = unwrap(command.value);
  let followsFolder = false;
  return words.flatMap((word, index) => {
    const option = word.startsWith('-') && word !== '--' ? splitOption(word) : undefined;
    const flag = option?.flag ?? words[index - 1] ?? '';
    const value = option ? (option.value ?? '') : word;
    const paths = ABSOLUTE.test(value) ? value.split(NEXT_PATH) : [value];
    // A bare word is a folder too, if it goes on with a list of them.
    const folders = paths.flatMap((path) => folderIn(command, flag, withHomeAsTilde(path), followsFolder && !option));
    followsFolder = folders.length > 0;
    return folders;
  });
}

function folderIn(command: Written<string[]>, flag: string, path: string, isInList: boolean): Fact<string>[] {
  const isAfterFlag = flag.startsWith('-');
  const isRoute =
    /^\/(?:mcp|sse|api|messages?|health)\b/.test(path) ||
    (isAfterFlag && /url|uri|endpoint|route|base-?path/i.test(flag));
  const isProgramOrFile = !exposureOf(path) && (FILE_ENDING.test(path) || /[\\/]bin[\\/]/.test(path));
  if (isRoute || isProgramOrFile || OWN_FOLDER.test(flag) || isSecretName(flag)) return [];
  const isAbsolute = ABSOLUTE.test(path);
  if (isAbsolute && !path.includes('$')) {
    if (exposureOf(path) || !/[^\\/]\.\w+$/.test(path)) return [restated(command, path, `an argument names ${path}`)];
    return [restated<string>(command, undefined, `an argument names ${path}, which may be a file or a folder`)];
  }
  const mayBeFolder =
    /^\.\.?(?:$|[\\/])/.test(path) || (path.startsWith('$') && (!isAfterFlag || FOLDER_FLAG.test(flag)));
  const isNamedSo = isAfterFlag && /(?:dir|directory|folder|root)s?$/i.test(flag);
  const isBareFolder = (isInList || isNamedSo) && /^\w[\w ./-]*$/.test(path);
  if (!isAbsolute && !mayBeFolder && !isBareFolder) return [];
  return [
    restated<string>(
      command,
      undefined,
      'an argument is a relative path or holds a variable, so its folder is not known',
    ),
  ];
}

/** `ALLOWED_DIRECTORIES=/srv/a` grants what an argument would. */
function foldersInEnvironment({ env, evidence }: Launch): Fact<string>[] {
  return Object.entries(env)
    .filter(([name]) => /allow\w*(?:dir|directory|directorie|folder|path|root)s?$/i.test(name))
    .flatMap(([, value]) => folderArgumentsIn({ value: ['server', '--folders', value], evidence }));
}

export const fileScope = source({
  needs: { deployment, paths: optional(approvedUnderReview('paths')) },
  async collect({ deployment: evidence, paths }): Promise<FileScope> {
    const workloads = evidence.workloads.value ?? [];
    const onHost = workloads.filter(({ kind, fileView }) => kind === 'systemd' && fileView.value !== 'own');
    const commands = [...onHost.map(({ command }) => command), evidence.plainLaunch];
    const folderArguments = [
      ...commands.flatMap((command) => (command ? folderArgumentsIn(command) : [])),
      ...(evidence.plainLaunch && evidence.hostLaunch ? foldersInEnvironment(evidence.hostLaunch) : []),
    ];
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
