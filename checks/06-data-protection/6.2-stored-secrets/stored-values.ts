/** The secret rules over one named value, which may be a whole file: an entry of a manifest, or a file that it names. */

import { basename } from 'node:path';
import { inFile, type runtime, type Scan, secrets, type TextFile } from '../../../src/check.ts';
import { textKindOf } from './file-kinds.ts';

/** A Secret also holds what is not secret, such as a user name or a certificate. */
const OPEN_VALUE = /(?:user(?:name)?|host|port|name|database|db|region|url|uri|id|\.crt|\.pub)$/i;
const MAX_WORD = 4096;

/** A Vault `secret_id` only ends like one of those. */
function isOpenValue(name: string): boolean {
  return OPEN_VALUE.test(name) && !secrets.isSecretName(name);
}

/** A name with no extension, such as `config`, says nothing of its content. */
export function kindOfContent(name: string, text: string): secrets.TextKind {
  const kind = textKindOf(name, text);
  return kind === 'code' && !/\.(?:[cm]?[jt]s|py|go|rb|lua|php|java|groovy|html)$/.test(name) ? 'settings' : kind;
}

/** What its format marks as secret is one, unless it shows itself to be something else. */
function asMarked(name: string, value: string, found: secrets.Secret[]): secrets.Secret[] {
  const text = value.trim();
  const isOther =
    secrets.isPlaceholder(text) || secrets.isReference(text) || text.split(/\s+/).every(secrets.isPasswordHash);
  if (isOther || isOpenValue(name) || found.some(secrets.isConfirmed)) return found;
  const certainty = secrets.kindOfName(name) || found.length > 0 ? 'confirmed' : 'possible';
  return [{ rule: 'inline secret data', certainty, name, value }];
}

export async function secretsInEntry({ name, form, value }: runtime.Entry): Promise<secrets.Secret[]> {
  if (form !== 'literal' && form !== 'secret') return [];
  const text = value.trim();
  const found = await (text.includes('\n')
    ? secrets.findSecretsInText(value, kindOfContent(name, value))
    : secrets.findSecrets({ [name]: text }));
  return form === 'secret' ? asMarked(name, value, found) : found;
}

/** A file such as `db_password.txt` needs no key before its value: its name stands for one. */
export function secretInWholeFile(
  { path, text }: Pick<TextFile, 'path' | 'text'>,
  { isSecret, key }: Omit<runtime.FileUse, 'holds'>,
  scan: Scan,
): secrets.FoundSecret[] {
  const [name, word] = [basename(key ?? path, '.txt'), text.trim()];
  const isNamedWord =
    /^\.?[\w-]+$/.test(name) && secrets.namesCredential(name) && word.length <= MAX_WORD && !/\s/.test(word);
  const named = isNamedWord ? secrets.namedSecretsIn({ name, text: word }) : [];
  return (isSecret ? asMarked(name, word, named) : named).map((secret) =>
    secrets.placed(secret, inFile(path, 1, ''), scan),
  );
}
