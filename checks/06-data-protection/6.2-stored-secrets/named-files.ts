/** The files that a launch or a manifest names for the server's variables and secrets. */

import { basename } from 'node:path';
import { parseEnv } from 'node:util';
import {
  clients,
  inFile,
  type runtime,
  type Scan,
  secrets,
  source,
  type TextFile,
  undecided,
} from '../../../src/check.ts';
import { ciphertextsIn, type FileSearch } from './ciphertexts.ts';
import { kindOfContent, secretInWholeFile, secretsInEntry } from './stored-values.ts';

export type NamedFileSearch = clients.EnvFile & FileSearch;

async function secretsInVariables({ path, text }: TextFile, scan: Scan): Promise<secrets.FoundSecret[]> {
  const evidence = inFile(path, undefined, '');
  const found = Object.entries(parseEnv(text)).map(([name, value]) =>
    secretsInEntry({ name, form: 'secret', value: String(value), evidence }),
  );
  return (await Promise.all(found)).flat().map((secret) => secrets.placed(secret, evidence, scan));
}

export async function searchNamedFile(
  named: clients.EnvFile,
  use: runtime.FileUse,
  scan: Scan,
): Promise<NamedFileSearch> {
  const { file, value: written } = named;
  const { holds, isSecret } = use;
  const lost = undecided(`The file ${written} cannot be read from here.`, 'a scan where that file is', named);
  const nothing = { ...named, found: [], ciphertexts: [] };
  if (clients.isMountedSecret(written)) return { ...nothing, exempt: [{ reason: 'mounted at run time', count: 1 }] };
  if (!file) return { ...nothing, unread: [lost] };
  const kind = holds === 'variables' ? 'settings' : kindOfContent(basename(file.path), file.text);
  const inText = await secrets.secretsInFile(file, kind, scan);
  const ciphertexts = ciphertextsIn(file);
  const asMarked = async (): Promise<secrets.FoundSecret[]> => {
    if (holds === 'one value') return secretInWholeFile(file, use, scan);
    return isSecret ? secretsInVariables(file, scan) : [];
  };
  const marked = inText.some(secrets.isConfirmed) || ciphertexts.length > 0 ? [] : await asMarked();
  const role = holds === 'variables' ? 'an env file' : `the file of a ${isSecret ? 'secret' : 'config'}`;
  const found = marked.length > 0 ? marked : inText;
  return { ...named, searched: [inFile(file.path, undefined, role)], found, ciphertexts };
}

export const ENV_FILE: runtime.FileUse = { holds: 'variables', isSecret: false };

export const inLaunchEnvFiles = source({
  needs: { named: clients.launchEnvFiles },
  collect: ({ named }, scan) => Promise.all(named.map((file) => searchNamedFile(file, ENV_FILE, scan))),
});
