/** The secret rules over manifests, and the files that they name or lie with. */

import { basename, resolve } from 'node:path';
import {
  clients,
  type Evidence,
  indexBy,
  inFile,
  runtime,
  type Scan,
  secrets,
  source,
  undecided,
} from '../../../src/check.ts';
import { type Ciphertext, ciphertextsIn } from './ciphertexts.ts';
import { ENV_FILE, type NamedFileSearch, searchNamedFile } from './named-files.ts';
import { kindOfContent, secretsInEntry } from './stored-values.ts';
import { searchFile } from './unnamed-files.ts';

type CitedSecret = secrets.ParsedSecret & { evidence: Evidence };

async function secretsInManifests(manifests: runtime.Manifests, scan: Scan): Promise<secrets.FoundSecret[]> {
  const { entries, commands, files } = manifests;
  const inLines: (secrets.Secret & CitedSecret)[] = [];
  for (const { value, evidence } of commands) {
    for (const secret of await secrets.findSecrets(value))
      if (!secrets.isHashOrId(secret)) inLines.push({ ...secret, evidence });
  }
  const inCommands = indexBy(inLines, ({ value }) => [value]);
  const inEntries: typeof inLines = [];
  for (const entry of entries) {
    for (const secret of await secretsInEntry(entry)) {
      // Of the two findings in a script, the command's has the exact line.
      const isRepeated = (other: CitedSecret): boolean =>
        other.evidence.file === entry.evidence.file && [secret.certainty, 'confirmed'].includes(other.certainty);
      if (!entry.isAlsoScript || !inCommands(secret.value).some(isRepeated))
        inEntries.push({ ...secret, evidence: entry.evidence });
    }
  }
  const found = [...inEntries, ...inLines];
  // These were judged for what they hold. As text, each would look like a key.
  const opaque = entries.flatMap(({ form, value, encoded, evidence }): CitedSecret[] => {
    const written = form === 'encrypted' ? value : encoded;
    return written ? [{ certainty: 'confirmed', value: written, evidence }] : [];
  });
  const parsedIn = indexBy([...found, ...opaque], ({ evidence }) => [evidence.file]);
  const inText = files.map((file) => {
    const parsed = parsedIn(file.path).map((secret) => ({
      ...secret,
      line: secret.name ? secret.evidence.line : undefined,
    }));
    // A folder of manifests may also hold a program.
    const kind = kindOfContent(basename(file.path), file.text) === 'code' ? 'code' : 'script';
    return secrets.secretsInFile(file, kind, scan, parsed);
  });
  return [
    ...found.map((secret) => secrets.placed(secret, secret.evidence, scan)),
    ...(await Promise.all(inText)).flat(),
  ];
}

function ciphertextsInManifests({ entries, files }: runtime.Manifests): Ciphertext[] {
  const stored = entries
    .filter(({ form }) => form === 'encrypted')
    .map(({ name, evidence }) => ({
      isCredential: secrets.isSecretName(name) || name === '.dockerconfigjson',
      evidence,
    }));
  const isKnown = ({ evidence }: Ciphertext): boolean =>
    stored.some((other) => other.evidence.file === evidence.file && other.evidence.line === evidence.line);
  return [...stored, ...files.flatMap(ciphertextsIn).filter((found) => !isKnown(found))];
}

function searchNamedFiles({ workloads, entries }: runtime.Manifests, scan: Scan): Promise<NamedFileSearch[]> {
  const search = async (named: runtime.Written, use: runtime.FileUse): Promise<NamedFileSearch> =>
    searchNamedFile(await clients.readEnvFile(named, named.value), use, scan);
  return Promise.all([
    ...workloads.flatMap(({ environmentFiles, secretFiles = [] }) => [
      ...environmentFiles.map((named) => search(named, ENV_FILE)),
      ...secretFiles.map((named) => search(named, { holds: 'one value', isSecret: true })),
    ]),
    ...entries.flatMap(({ file, evidence }) => (file ? search({ value: file.path, evidence }, file) : [])),
  ]);
}

async function searchFileBeside(path: string, scan: Scan): Promise<NamedFileSearch> {
  const outcome = await searchFile(path, basename(path), new Set(), scan);
  const evidence = inFile(path, undefined, 'a file beside the manifests');
  const nothing = { value: path, evidence, found: [], ciphertexts: [] };
  if ('found' in outcome) return { ...nothing, ...outcome, searched: [evidence] };
  if ('exempt' in outcome) return { ...nothing, exempt: [{ reason: outcome.exempt, count: 1 }] };
  const message = 'A file beside the manifests could not be searched.';
  return { ...nothing, unread: [undecided(message, 'the manifests by name, or their own folder', outcome.unread)] };
}

/** Those that a manifest names, and the others that lie with the manifests. */
async function searchOtherFiles(manifests: runtime.Manifests, scan: Scan): Promise<NamedFileSearch[]> {
  const searches = await searchNamedFiles(manifests, scan);
  const known = [...manifests.files, ...searches.flatMap(({ file }) => file ?? [])];
  const searched = new Set(known.map(({ path }) => resolve(path)));
  for (const path of manifests.filesBeside) {
    if (searched.has(resolve(path))) continue;
    searched.add(resolve(path));
    searches.push(await searchFileBeside(path, scan));
  }
  return searches;
}

export const inManifests = source({
  needs: { manifests: runtime.manifests },
  async collect({ manifests }, scan) {
    const { entries, files, workloads } = manifests;
    const gaps = manifests.gaps.filter(({ isAllInView }) => !isAllInView);
    const resources = manifests.gaps.length - gaps.length;
    const doubts = entries
      .filter(({ name, form }) => form === 'secret' || (form !== 'reference' && secrets.namesCredential(name)))
      .filter(({ value }) => /\{\{|\{%/.test(value))
      .map((entry) => undecided(`A template fills in ${entry.name}.`, runtime.RENDERED_MANIFESTS, entry));
    if (workloads.length + entries.length + resources === 0)
      doubts.push(undecided('The manifests hold no workload and no value.', runtime.RENDERED_MANIFESTS));
    return {
      otherFiles: await searchOtherFiles(manifests, scan),
      found: await secretsInManifests(manifests, scan),
      ciphertexts: ciphertextsInManifests(manifests),
      searched: files.map(({ path }) => inFile(path, undefined, 'a manifest')),
      unread: [...runtime.gapsIn({ ...manifests, gaps }), ...doubts],
    };
  },
});
