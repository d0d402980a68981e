/** The secret rules over manifests. */
import { source } from '../../src/check.ts';
import { type FoundSecret, placed, secretsInFile } from '../../src/evidence/found-secrets.ts';
import { type Entry, manifests } from '../../src/evidence/manifests.ts';
import type { Evidence } from '../../src/report/model.ts';
import { findSecrets, type Secret } from '../../src/secrets/find.ts';
import { isPlaceholder, isReference, kindOfName } from '../../src/secrets/literals.ts';
import { findSecretsInText } from '../../src/secrets/text.ts';
import type { TextFile } from '../../src/settings/files.ts';
import { type Ciphertext, ciphertextsIn } from './6.2-ciphertexts.ts';

/** A Secret also holds what is not secret, such as a user name or a certificate. */
const OPEN_VALUE = /(?:user(?:name)?|host|port|name|database|db|region|url|uri|id|\.crt|\.pub)$/i;

async function secretsInEntry({ name, form, value }: Entry): Promise<Secret[]> {
  if (form !== 'literal' && form !== 'secret') return [];
  const isFile = value.trim().includes('\n');
  const found: Secret[] = isFile
    ? await findSecretsInText(value, 'settings')
    : await findSecrets({ [name]: value.trim() });
  const isStored =
    form === 'secret' && !isPlaceholder(value.trim()) && !isReference(value.trim()) && !OPEN_VALUE.test(name);
  if (!isStored || found.some(({ certainty }) => certainty === 'confirmed')) return found;
  return [
    {
      rule: 'inline secret data',
      certainty: kindOfName(name) || found.length > 0 ? 'confirmed' : 'possible',
      name,
      value,
    },
  ];
}

export const inManifests = source({
  needs: { manifests },
  async collect({ manifests: { entries, commands, files } }, scan): Promise<FoundSecret[]> {
    const found: [Secret, Evidence][] = [];
    for (const entry of entries) for (const secret of await secretsInEntry(entry)) found.push([secret, entry.evidence]);
    for (const { value, evidence } of commands) {
      // Builds and hooks are full of hashes and ids, so looking random means nothing there.
      for (const secret of await findSecrets(value))
        if (secret.certainty === 'confirmed') found.push([secret, evidence]);
    }
    // The raw text adds comments and annotations. What was judged as an entry is not reported again.
    const known = [...found.map(([secret]) => secret), ...entries.filter(({ form }) => form === 'encrypted')];
    const encoded = known.map(({ value }) => ({ value: Buffer.from(value).toString('base64') }));
    const elsewhere = await Promise.all(files.map((file) => secretsInFile(file, 'code', scan, [...known, ...encoded])));
    return [...found.map(([secret, evidence]) => placed(secret, evidence, scan)), ...elsewhere.flat()];
  },
});

export function ciphertextsInManifests(entries: Entry[], files: TextFile[]): Ciphertext[] {
  const stored = entries
    .filter(({ form }) => form === 'encrypted')
    .map(({ name, evidence }) => ({ isCredential: !OPEN_VALUE.test(name), evidence }));
  const isKnown = ({ evidence }: Ciphertext): boolean =>
    stored.some((other) => other.evidence.file === evidence.file && other.evidence.line === evidence.line);
  return [...stored, ...files.flatMap(ciphertextsIn).filter((found) => !isKnown(found))];
}
