/** Which of the host's files the server is given, for 4.2.1, 9.2 and 9.3. */

import { realpath } from 'node:fs/promises';
import { allOf, fail, INPUT, optional, pass, source, undecided, type Verdict } from '../../check.ts';
import { isSecretName } from '../../secrets/literals.ts';
import { approved } from '../baseline.ts';
import { readOptions, unwrap } from '../command-line.ts';
import { type Confinement, type Fact, restated } from '../confinement.ts';
import type { Stated } from '../declarations.ts';
import { type Deployment, deployment, sentence, untold } from '../deployment.ts';
import { exposureOf, isWithin } from '../host-paths.ts';
import type { Written } from '../manifests.ts';

export interface FileScope {
  deployment: Deployment;
  paths?: Stated<string[]>;
  /** The folders that a server outside a container is told to serve. */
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
    const path = (option ? (option.value ?? '') : word).replace(/^\$(?:HOME\b|\{(?:HOME|userHome|env:HOME)\})/, '~');
    const isPath = /^(?:\/(?!\/)|~(?:$|[\\/])|[a-z]:[\\/])/i.test(path) && !path.includes('$');
    // A name with an extension is a script or a settings file; `/mcp` after --path is a route.
    const isFolder =
      exposureOf(path) !== undefined ||
      (!/[^\\/]\.\w+$/.test(path) && !/^\/(?:mcp|sse|api|messages?|health)\b|[\\/]bin[\\/]/.test(path));
    const isRoute = /url|uri|endpoint|route|base-?path/i.test(flag.startsWith('-') ? flag : '');
    return isPath && isFolder && !isRoute && !OWN_FOLDER.test(flag) && !isSecretName(flag)
      ? [restated(command, path, `an argument names ${path}`)]
      : [];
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

/** Each grant must lie inside an approved path. The root, a home and the runtime's socket never do. */
export function judgeGrants(subject: { label: string }, grants: Fact<string>[], { paths, real }: FileScope): Verdict[] {
  return grants.map((grant) => {
    if (grant.value === undefined) return untold(subject, grant);
    const path = real(grant.value);
    const seen = sentence(subject, grant).replace(/\.$/, path === grant.value ? '' : `, a link to ${path}`);
    const exposure = exposureOf(grant.value) ?? exposureOf(path);
    const isNamed = paths?.value.some((folder) => isWithin(path, real(folder)) && isWithin(real(folder), path));
    // A service account's own home can be approved by name.
    if (exposure && !(isNamed && /^\/home\/./.test(path))) return fail(`${seen}, which exposes ${exposure}.`, grant);
    if (!paths) return undecided(`${seen}.`, INPUT.inBaseline('paths'), grant);
    if (paths.value.some((folder) => isWithin(path, real(folder))))
      return pass(`${seen}, which is approved.`, grant, paths);
    if (path.startsWith('~') && !paths.value.some((folder) => folder.startsWith('~'))) {
      return undecided(
        `${seen}, and whose home that is, is not known.`,
        INPUT.inBaseline('the path, written with ~,'),
        grant,
        paths,
      );
    }
    return fail(`${seen}, which is outside the approved paths.`, grant, paths);
  });
}

/** For a subject whose view is limited: the view, and every mount in it. */
export function judgeMountView(subject: Confinement, scope: FileScope): Verdict {
  const { fileView, mounts } = subject;
  const view = pass(
    sentence(subject, fileView).replace(/\.$/, mounts.length > 0 ? '.' : ', with no path of the host mounted.'),
    fileView,
  );
  return allOf([view, ...judgeGrants(subject, mounts, scope)]);
}

/** A breach, unless a profile or a sandbox that we cannot look into may still hold the server in. */
export function unlessHiddenSandbox(subject: Confinement, breach: Verdict, { target }: Deployment): Verdict {
  const means = target.settings.declare?.fileConfinement;
  const { mandatoryAccess } = subject;
  const isInDoubt = mandatoryAccess.value === undefined && ('pid' in subject || means === 'mac');
  if (mandatoryAccess.value || isInDoubt) {
    return undecided(
      `${breach.message} A profile may limit that: ${mandatoryAccess.evidence.summary}.`,
      INPUT.attestation,
      ...breach.evidence,
      mandatoryAccess,
    );
  }
  return means === 'other'
    ? undecided(
        `${breach.message} Another sandbox is declared, which the scanner cannot see.`,
        INPUT.attestation,
        ...breach.evidence,
      )
    : breach;
}
