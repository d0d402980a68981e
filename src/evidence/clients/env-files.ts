import { optional, source } from '../../define/source.ts';
import type { Evidence } from '../../model/report.ts';
import type { TextFile } from '../../readers/files.ts';
import { readIfThere } from '../../readers/folders.ts';
import { manifests } from '../runtime/manifests.ts';
import { launch, placeOf } from './launch.ts';

export interface EnvFile {
  /** As the launch or the manifest writes it. */
  written: string;
  /** Where it is named. */
  evidence: Evidence;
  /** A secret store or the runtime puts it there, in memory: it is not deployed. */
  isMounted: boolean;
  /** Undefined when it is mounted, or cannot be found or read from here. */
  file?: TextFile;
}

export function isMountedSecret(path: string): boolean {
  return /^(?:\/var)?\/run\/|^\/vault\/secrets\/|^\/mnt\/secrets-store\/|^\/dev\/shm\/|^%[td]\//.test(path);
}

async function read(written: string, path: string | undefined, evidence: Evidence): Promise<EnvFile> {
  const isMounted = isMountedSecret(written);
  return { written, evidence, isMounted, file: path === undefined || isMounted ? undefined : await readIfThere(path) };
}

/** The env files that the client or the command loads. */
export const launchEnvFiles = source({
  needs: { started: optional(launch) },
  async collect({ started }): Promise<EnvFile[]> {
    if (!started) return [];
    const { envFile, words, evidence } = started;
    const inWords = words.flatMap(
      (word, index) => /^--env-file=(.+)$/.exec(word)?.[1] ?? (words[index - 1] === '--env-file' ? word : []),
    );
    const named = envFile ? [envFile, ...inWords] : inWords;
    return Promise.all(named.map((file) => read(file, placeOf(started, file), evidence)));
  },
});

export const manifestEnvFiles = source({
  needs: { given: optional(manifests) },
  collect({ given }): Promise<EnvFile[]> {
    const named = given?.workloads.flatMap(({ environmentFiles }) => environmentFiles) ?? [];
    return Promise.all(named.map(({ value, evidence }) => read(value, value, evidence)));
  },
});

/** The names that the file sets, or passes on, each with its line. */
export function namesIn({ text }: TextFile): { name: string; line: number }[] {
  return text.split('\n').flatMap((line, index) => {
    const name = /^\s*(?:export\s+)?([A-Za-z_]\w*)\s*(?:=(?!=?\s*["']$)|$)/.exec(line)?.[1];
    return name === undefined || name.length > 60 ? [] : [{ name, line: index + 1 }];
  });
}
