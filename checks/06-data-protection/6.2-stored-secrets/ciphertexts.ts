/** Encrypted values that are deployed with the files that need them. */

import { type Evidence, inFile, type SecretSearch, secrets } from '../../../src/check.ts';

export interface Ciphertext {
  /** Otherwise nothing says what it holds. */
  isCredential: boolean;
  evidence: Evidence;
}

export interface FileSearch extends SecretSearch {
  ciphertexts: Ciphertext[];
}

const FORMATS: [string, RegExp][] = [
  ['a SOPS value', /ENC\[AES256_GCM,data:[\w+/=]/],
  ['an Ansible Vault block', /\$ANSIBLE_VAULT;\d\.\d;AES256/],
  ['a Jasypt or eyaml value', /ENC(?:\(|\[PKCS7,)[\w+/=]{16}/],
  ['a dotenvx value', /=["']?encrypted:[\w+/]{40}/],
  ['a Spring cipher value', /\{cipher\}\w{32}/],
];

export function ciphertextsIn({ path, text }: { path: string; text: string }): Ciphertext[] {
  if (!FORMATS.some(([, pattern]) => pattern.test(text))) return [];
  const lines = text.split('\n');
  return lines.flatMap((line, index) => {
    const [format = '', pattern] = FORMATS.find(([, candidate]) => candidate.test(line)) ?? [];
    if (!pattern) return [];
    // A Vault block starts on the line after its key.
    const lead = line.slice(0, line.search(pattern) + 1).slice(-200);
    const before = /[:=]/.test(lead) ? lead : (lines[index - 1] ?? '').slice(-200);
    const name = [...before.matchAll(/([\w.-]+)["']? ?[:=]/g)].at(-1)?.[1];
    // SOPS encrypts its own checksum and the file's comments too.
    if (/^(?:sops_)?mac$/.test(name ?? '') || line.includes('type:comment')) return [];
    const isCredential = name !== undefined && secrets.isSecretName(name);
    return [{ isCredential, evidence: inFile(path, index + 1, isCredential ? `${format} in ${name}` : format) }];
  });
}
