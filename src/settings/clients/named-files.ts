import { access, constants, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { UsageError } from '../../model/errors.ts';
import { cannotRead, decoderFor, readBytes, readTextFile } from '../../readers/files.ts';
import { readToml } from '../../readers/toml.ts';
import type { Target } from '../target.ts';

const KINDS = {
  installDir: 'folder',
  serversDir: 'folder',
  envAllowlist: 'file or folder',
  allowlist: 'file',
  approvedHashes: 'file',
  packageConfig: 'file',
} as const;

/** The checks read these later; a mistake in naming one must show before any request. */
export function requireNamedFiles({ settings, shared }: Target): Promise<void> {
  const named = Object.entries(KINDS).flatMap(([key, kind]) =>
    [settings[key as keyof typeof KINDS] ?? []].flat().map((path) => ({ key, kind, path })),
  );
  return shared.once(['named files', named], async () => {
    for (const { key, kind, path } of named) {
      const role = `${kind} of ${key}`;
      const found = await access(path, constants.R_OK)
        .then(() => stat(path))
        .catch((error: unknown) => Promise.reject(cannotRead(path, role, error)));
      if (found.isFile() && kind.includes('file')) await readTextFile(path, role);
      else if (!(found.isDirectory() && kind.includes('folder')))
        throw UsageError.at(path, undefined, `${key} must name a ${kind}.`);
    }
    for (const path of settings.packageConfig ?? []) {
      if (toolOf(path) === 'uv') await readToml(await readTextFile(path, 'package config'));
      if (toolOf(path) === 'npm') await refuseUtf16(path);
    }
  });
}

/** npm goes on to the public registry, whatever such a file says. */
async function refuseUtf16(path: string): Promise<void> {
  if (decoderFor(await readBytes(path, 'package config')).encoding === 'utf-8') return;
  throw UsageError.at(path, undefined, 'npm reads no setting from a file in UTF-16. Save it as UTF-8.');
}

export type Tool = 'npm' | 'pip' | 'uv' | 'nuget';

export function toolOf(path: string): Tool {
  const name = basename(path).toLowerCase();
  if (name.includes('npmrc')) return 'npm';
  if (name.includes('nuget')) return 'nuget';
  if (name.endsWith('.toml')) return 'uv';
  if (/pip.*\.(?:conf|ini)$/.test(name)) return 'pip';
  const names = '.npmrc, pip.conf, pip.ini, uv.toml, pyproject.toml or NuGet.Config';
  throw UsageError.at(path, undefined, `packageConfig takes files named ${names}.`);
}
