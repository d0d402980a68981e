/** Code scanning shows a finding only at a file of the repository, and rejects a whole upload for one URL. */
import { existsSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, sep } from 'node:path';

const STAND_INS = ['README.md', 'package.json', 'pyproject.toml', 'go.mod', '.gitignore'] as const;

export interface Repository {
  /** The path from the repository's root, or undefined for a file outside it. */
  locate(path: string): string | undefined;
  /** Where findings go when the scan read no file of the repository. */
  standIn: string;
}

function rootAbove(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder;
  return dirname(folder) === folder ? undefined : rootAbove(dirname(folder));
}

/** The Git checkout around the working folder, or else that folder itself. */
export function findRepository(env: NodeJS.ProcessEnv): Repository {
  const here = realpathSync('.');
  const root = rootAbove(here) ?? here;
  const workflow = /\.github\/workflows\/[^@/]+/.exec(env.GITHUB_WORKFLOW_REF ?? '')?.[0];
  return {
    locate(path) {
      const inside = relative(root, existsSync(path) ? realpathSync(path) : path).split(sep);
      const located = inside.join('/');
      return located === '' || inside[0] === '..' || isAbsolute(located) ? undefined : located;
    },
    standIn: workflow ?? STAND_INS.find((name) => existsSync(join(root, name))) ?? STAND_INS[0],
  };
}
