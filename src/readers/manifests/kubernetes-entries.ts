import { nameOf } from './kubernetes-objects.ts';
import type { Entry } from './model.ts';
import type { ManifestNode } from './node.ts';

export function storedEntries(object: ManifestNode): Entry[] {
  const kind = object.at('kind').text;
  const entries = (block: ManifestNode, form: Entry['form'], isBase64 = false): Entry[] =>
    block.fields.map((field) => {
      const { key: name, text = '' } = field;
      const evidence = field.cite(`${name} in ${nameOf(object)}`);
      if (text.startsWith('ENC[')) return { name, form: 'encrypted', value: text, evidence };
      const isEncoded = isBase64 && /^[a-z\d+/\s]+={0,2}\s*$/i.test(text);
      return { name, form, value: isEncoded ? Buffer.from(text, 'base64').toString() : text, evidence };
    });
  if (kind === 'ConfigMap') return entries(object.at('data'), 'literal');
  if (kind === 'SealedSecret') return entries(object.at('spec', 'encryptedData'), 'encrypted');
  if (kind !== 'Secret') return [];
  return [...entries(object.at('data'), 'secret', true), ...entries(object.at('stringData'), 'secret')];
}
