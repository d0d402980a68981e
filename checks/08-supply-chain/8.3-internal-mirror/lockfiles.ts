import { join } from 'node:path';
import { type Evidence, inFile, optional, readIfThere, source, supply } from '../../../src/check.ts';

const NODE_DOWNLOAD = /^\s*"?resolved"?:? "([^"]+)"|\b(?:tarball|repo): ['"]?([^\s,'"}]+)/;
const PYTHON_DOWNLOAD = /^source = \{ (?:git|url) = "([^"]+)"/;
const SBOM_DOWNLOAD = /"downloadLocation": ?"([^"]+)"|[?&]download_url=(https?:[^"&]+)/;

/** Each file, and the lines on which it says where a dependency is downloaded. */
const LOCKFILES: Record<string, RegExp> = {
  'package-lock.json': NODE_DOWNLOAD,
  'npm-shrinkwrap.json': NODE_DOWNLOAD,
  'yarn.lock': NODE_DOWNLOAD,
  'pnpm-lock.yaml': NODE_DOWNLOAD,
  'uv.lock': PYTHON_DOWNLOAD,
  'requirements.txt': /^(?!\s*#)[^#]*?((?:git\+)?\w+:\/\/\S+)/,
  'sbom.json': SBOM_DOWNLOAD,
  'sbom.spdx.json': SBOM_DOWNLOAD,
  'bom.json': SBOM_DOWNLOAD,
};

/** A package manager swaps the host of such a URL for the configured registry, so it bypasses nothing. */
const REGISTRY_PATH = /\/-\/[^/]+\.tgz(?:#.*)?$|\/packages\/[\da-f]{2}\/[\da-f]{2}\/[\da-f]{60}\//;

/** The hosts of the git repositories and archives that the lockfiles of the installs name. */
export const directDownloads = source({
  needs: { installed: optional(supply.installs) },
  async collect({ installed = [] }, { target }): Promise<{ host: string; evidence: Evidence }[]> {
    const folders = [...(target.settings.installDir ?? []), ...installed.map(({ folder }) => folder)];
    const found = [];
    for (const folder of new Set(folders)) {
      for (const [name, pattern] of Object.entries(LOCKFILES)) {
        const file = await readIfThere(join(folder, name), 32);
        for (const [index, line] of file?.text.split('\n').entries() ?? []) {
          const url = pattern.exec(line)?.slice(1).find(Boolean);
          const host = url?.includes(':') && !REGISTRY_PATH.test(url) ? supply.hostOf(url) : undefined;
          if (file && host) found.push({ host, evidence: inFile(file.path, index + 1, `downloads from ${host}`) });
        }
      }
    }
    return found;
  },
});
