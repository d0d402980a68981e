/** The review's attestations file. Adding an answer leaves what people wrote in it as it is. */

import { existsSync } from 'node:fs';
import { isMap, isSeq, parseDocument as parseYaml, stringify } from 'yaml';
import type { Check } from '../../define/check.ts';
import { attest } from '../../engine/attestations.ts';
import { redactServer } from '../../engine/redaction.ts';
import { applyWaivers } from '../../engine/waivers.ts';
import { dig, isText } from '../../model/json.ts';
import type { InputFile, ServerReport } from '../../model/report.ts';
import { rollUp } from '../../model/results.ts';
import { type Document, isJson, parseDocument, readDocument } from '../../readers/document.ts';
import { type AttestationEntry, readAttestations } from '../../settings/attestations.ts';
import type { Target } from '../../settings/target.ts';
import { editedText, keyAsWritten } from '../editing/document.ts';
import { updateFile } from '../output/locked-update.ts';

const ROLE = 'attestations file';
const REVIEWED_FILE_NOTE = /^The (?:waiver|attestation)/;
const NEW_YAML = '# Signed-off answers. Give this file to "tmaegis scan --attestations".\n';
// Long notes stay on one line, and dates are quoted for the YAML readers that would turn them into timestamps.
const YAML_STYLE = { lineWidth: 0, compat: 'yaml-1.1' } as const;

function isAttestationsFile({ role }: InputFile): boolean {
  return role === ROLE;
}

async function read(path: string): Promise<Document> {
  if (existsSync(path)) return readDocument(path, ROLE);
  return parseDocument({ role: ROLE, path, sha256: '', text: '' });
}

/** Makes the file, which need not exist yet, the source of these servers' attestations. */
export async function useAttestations(path: string, targets: Target[], registry: readonly Check[]): Promise<void> {
  const document = await read(path);
  const attestations = readAttestations(document, registry);
  for (const target of targets) {
    target.settings.attestations = path;
    target.attestations = attestations;
    target.inputs = target.inputs.filter((input) => !isAttestationsFile(input));
    if (existsSync(path)) target.inputs.push(document);
  }
}

/** The results under the target's present attestations. Scanning again would repeat the side effects of `--active`. */
export function applyAnswers(server: ServerReport, target: Target): ServerReport {
  const notes = [...target.notes, ...server.notes.filter((note) => !REVIEWED_FILE_NOTE.test(note))];
  const scan = { target, note: (text: string) => void notes.push(text) };
  const results = server.results.map((result) => {
    const assertions = result.assertions.map((assertion) => ({ ...attest(result.id, assertion, scan) }));
    return { ...result, assertions, status: rollUp(assertions, result.manual) };
  });
  notes.push(...applyWaivers(results, target));
  const inputs = [
    ...server.inputs.filter((input) => !isAttestationsFile(input)),
    ...target.inputs.filter(isAttestationsFile).map(({ role, path, sha256 }) => ({ role, path, sha256 })),
  ];
  const redacted = redactServer({ ...server, results, notes, inputs }, target.secrets);
  return { ...redacted, notes: [...new Set(redacted.notes)] };
}

/** The file is read afresh, so an edit made during the review is kept, and so are the answers of another review. */
export async function appendAttestation(
  path: string,
  entry: AttestationEntry,
  registry: readonly Check[],
  interrupt?: AbortSignal,
): Promise<void> {
  const change = async (): Promise<{ text: string }> => {
    const document = await read(path);
    readAttestations(document, registry);
    const text = withEntry(document, entry);
    // Whatever the layout, never replace a valid file with one that a scan would refuse.
    readAttestations(parseDocument({ ...document, text }), registry);
    return { text };
  };
  await updateFile(path, change, interrupt);
}

function withEntry(document: Document, entry: AttestationEntry): string {
  const { path, text, value } = document;
  const key = keyAsWritten(value, 'attestations');
  if (isJson(document) || (text.trim() === '' && /\.jsonc?$/i.test(path))) {
    const list = dig(value, key);
    const edit = Array.isArray(list) ? { path: [key, list.length], value: entry } : { path: [key], value: [entry] };
    return editedText(document, [edit]);
  }
  const eol = text.includes('\r\n') ? '\r\n' : '\n';
  return withYamlEntry(text.replace(/\r\n?/g, '\n') || NEW_YAML, key, entry).replaceAll('\n', eol);
}

function withYamlEntry(text: string, key: string, entry: AttestationEntry): string {
  const yaml = parseYaml(text, { compat: YAML_STYLE.compat, logLevel: 'error' });
  const list = yaml.get(key, true);
  if (isSeq(list) && !list.flow && list.range) {
    // Spliced in as text: printing the document again would change its layout.
    const [start, , end] = list.range;
    const indent = ' '.repeat(start - text.lastIndexOf('\n', start - 1) - 1);
    const lines = stringify([entry], YAML_STYLE).replace(/^(?=.)/gm, indent);
    const lineEnd = text.indexOf('\n', end - 1) + 1 || text.length;
    return text.slice(0, lineEnd).replace(/\n?$/, '\n') + lines + text.slice(lineEnd);
  }
  const block = yaml.createNode([...(isSeq(list) ? list.items : []), entry]);
  const replaced = isMap(yaml.contents) ? list : yaml.contents;
  block.commentBefore = ['commentBefore', 'comment']
    .map((place) => dig(replaced, place))
    .filter(isText)
    .join('\n');
  if (isMap(yaml.contents)) yaml.contents.flow = false;
  else yaml.contents = null;
  yaml.set(key, block);
  return yaml.toString(YAML_STYLE);
}
