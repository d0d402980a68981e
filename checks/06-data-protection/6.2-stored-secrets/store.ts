/** The credentials that the deployed files refer to, and where each reference leads. */

import { digestOf, type Evidence, optional, runtime, secrets, source } from '../../../src/check.ts';
import { configsAndManifests, type PlacedLeaf } from './configs.ts';

export interface Credential {
  name: string;
  /** Its address in a store, or the variables that stand for it. Never its value. */
  leadsTo: string[];
  isInStore: boolean;
  evidence: Evidence;
}

/** Without the default, which may be a secret. */
function variableNamesIn(text: string): string[] {
  return secrets.variablesIn(text).flatMap((written) => /(?:(?:env|input|file):)?([\w.]+)/.exec(written)?.[1] ?? []);
}

/** As the password of a URL, or after `Bearer`, a variable of any name is one. */
function variableAsCredentialIn(text: string): string | undefined {
  const written = secrets.variablesIn(text).find((one) => text.includes(`:${one}@`) || text.includes(`Bearer ${one}`));
  return written && variableNamesIn(written)[0];
}

function credentialIn({ name = '', text, cite }: PlacedLeaf): Credential[] {
  const isInStore = secrets.isStoreAddress(text);
  const variables = variableNamesIn(text);
  // `tokenFile` names no credential, but it leads to one.
  const stem = name.replace(/[-_.]?(?:file(?:name)?|path|env(?:[-_]?var)?|command|cmd)$/i, '');
  const leadsToKey = stem !== name && secrets.kindOfName(stem) === 'hint' && /(?:key|credentials?)$/i.test(stem);
  const known = leadsToKey
    ? stem
    : ([stem, ...variables].find(secrets.namesCredential) ?? variableAsCredentialIn(text));
  if (!isInStore && (known === undefined || (variables.length === 0 && secrets.isPlaceholder(text)))) return [];
  const label = known ?? (name || 'an argument');
  const leadsTo = isInStore ? [text] : variables;
  return [{ name: label, leadsTo, isInStore, evidence: cite(`refers to ${label}`) }];
}

/** A sign-off on the store is for these references. */
export const credentials = source({
  needs: { given: configsAndManifests, manifests: optional(runtime.manifests) },
  collect({ given, manifests }): Credential[] {
    const inManifests = (manifests?.entries ?? []).map(({ name, form, value, evidence }) => ({
      name,
      // Its name stands for what is no literal: the reader's description may hold a path of this machine.
      text: form === 'literal' ? value : `\${${name}}`,
      cite: (summary: string) => ({ ...evidence, summary }),
    }));
    const wholeSecrets = (manifests?.entries ?? [])
      .filter(({ name, value }) => name === '*' && value.startsWith('Secret '))
      .map(({ value, evidence }) => ({ name: value, leadsTo: [], isInStore: false, evidence }));
    return [...[...(given.configs?.leaves ?? []), ...inManifests].flatMap(credentialIn), ...wholeSecrets];
  },
  subject(found) {
    if (found.length === 0) return undefined;
    const references = new Set(found.map(({ name, leadsTo }) => [name, ...leadsTo].join(' ')));
    return { digest: digestOf([...references].sort()), evidence: found.map(({ evidence }) => evidence) };
  },
});

/** What shows that the deployment has a credential after all. */
export const anyCredential = source({
  needs: { given: configsAndManifests, credentials },
  collect({ given: { configs, manifests, envFiles }, credentials: [referred] }): Evidence | undefined {
    const written = [configs, manifests, ...envFiles].flatMap((search) => search?.found ?? []);
    return (written.find(secrets.isConfirmed) ?? referred)?.evidence;
  },
});
