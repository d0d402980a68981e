/** The secret rules over manifests. */
import { type Evidence, runtime, secrets, source, type TextFile } from '../../../src/check.ts';
import { type Ciphertext, ciphertextsIn } from './ciphertexts.ts';

/** A Secret also holds what is not secret, such as a user name or a certificate. */
const OPEN_VALUE = /(?:user(?:name)?|host|port|name|database|db|region|url|uri|id|\.crt|\.pub)$/i;

async function secretsInEntry({ name, form, value }: runtime.Entry): Promise<secrets.Secret[]> {
  if (form !== 'literal' && form !== 'secret') return [];
  const isFile = value.trim().includes('\n');
  const found: secrets.Secret[] = isFile
    ? await secrets.findSecretsInText(value, 'settings')
    : await secrets.findSecrets({ [name]: value.trim() });
  const isStored =
    form === 'secret' &&
    !secrets.isPlaceholder(value.trim()) &&
    !secrets.isReference(value.trim()) &&
    !OPEN_VALUE.test(name);
  if (!isStored || found.some(({ certainty }) => certainty === 'confirmed')) return found;
  return [
    {
      rule: 'inline secret data',
      certainty: secrets.kindOfName(name) || found.length > 0 ? 'confirmed' : 'possible',
      name,
      value,
    },
  ];
}

export const inManifests = source({
  needs: { manifests: runtime.manifests },
  async collect({ manifests: { entries, commands, files } }, scan): Promise<secrets.FoundSecret[]> {
    const found: [secrets.Secret, Evidence][] = [];
    for (const entry of entries) for (const secret of await secretsInEntry(entry)) found.push([secret, entry.evidence]);
    for (const { value, evidence } of commands) {
      // Builds and hooks are full of hashes and ids, so looking random means nothing there.
      for (const secret of await secrets.findSecrets(value))
        if (secret.certainty === 'confirmed') found.push([secret, evidence]);
    }
    // The raw text adds comments and annotations. What was judged as an entry is not reported again.
    const known = [...found.map(([secret]) => secret), ...entries.filter(({ form }) => form === 'encrypted')];
    const encoded = known.map(({ value }) => ({ value: Buffer.from(value).toString('base64') }));
    const elsewhere = await Promise.all(
      files.map((file) => secrets.secretsInFile(file, 'code', scan, [...known, ...encoded])),
    );
    return [...found.map(([secret, evidence]) => secrets.placed(secret, evidence, scan)), ...elsewhere.flat()];
  },
});

export function ciphertextsInManifests(entries: runtime.Entry[], files: TextFile[]): Ciphertext[] {
  const stored = entries
    .filter(({ form }) => form === 'encrypted')
    .map(({ name, evidence }) => ({ isCredential: !OPEN_VALUE.test(name), evidence }));
  const isKnown = ({ evidence }: Ciphertext): boolean =>
    stored.some((other) => other.evidence.file === evidence.file && other.evidence.line === evidence.line);
  return [...stored, ...files.flatMap(ciphertextsIn).filter((found) => !isKnown(found))];
}
