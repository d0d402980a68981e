/** Secrets in the files of a deployment, each with its place and its rule. */

import { optional, type Scan, source } from '../../define/source.ts';
import { UsageError } from '../../model/errors.ts';
import type { JsonPath } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import type { Document } from '../../readers/document.ts';
import type { TextFile } from '../../readers/files.ts';
import { describeSecret, findSecrets, type Secret } from '../../secrets/find.ts';
import { findSecretsInText, type ParsedSecret, type TextKind } from '../../secrets/text.ts';
import { serverConfig } from '../operator/config.ts';
import type { Stated } from '../operator/declarations.ts';

export interface FoundSecret extends Omit<Secret, 'value'> {
  evidence: Evidence;
}

/** Drops the value, after registering it for redaction. */
export function placed(secret: Secret, { kind, file, line }: Evidence, scan: Scan): FoundSecret {
  const { value, rule, certainty, name } = secret;
  scan.secrets.addFound(value);
  return { rule, certainty, name, evidence: { kind, file, line, summary: describeSecret(secret) } };
}

/** The secrets in command lines, each cited where its command stands. */
export async function secretsInCommands(
  commands: Stated<unknown>[],
  scan: Scan,
  isLeftOut?: (secret: Secret) => boolean,
): Promise<FoundSecret[]> {
  const found = commands.map(async ({ value, evidence }) =>
    (await findSecrets(value)).filter((secret) => !isLeftOut?.(secret)).map((secret) => placed(secret, evidence, scan)),
  );
  return (await Promise.all(found)).flat();
}

/** The secrets in a file's text, less those that were found in its values. */
export async function secretsInFile(
  { path, text }: Pick<TextFile, 'path' | 'text'>,
  kind: TextKind,
  scan: Scan,
  parsed?: readonly ParsedSecret[],
): Promise<FoundSecret[]> {
  const found = await findSecretsInText(text, kind, parsed);
  return found.map((secret) => placed(secret, inFile(path, secret.line, ''), scan));
}

/** A longer document is data, and slow to parse. */
const MAX_PARSED_LENGTH = 2 ** 20;

/** Of a JSON, YAML or TOML file that nobody named. None if it is a template, not valid or too long: then only its text counts. */
export async function documentsIn({ path, text }: Pick<TextFile, 'path' | 'text'>): Promise<Document[]> {
  if (text.length > MAX_PARSED_LENGTH) return [];
  const file = { path, text, role: 'file', sha256: '' };
  const [{ parseDocuments }, { readToml }] = await Promise.all([
    import('../../readers/document.ts'),
    import('../../readers/toml.ts'),
  ]);
  try {
    return /\.toml$/i.test(path) ? [await readToml(file)] : parseDocuments(file, () => {});
  } catch (error) {
    if (error instanceof UsageError) return [];
    throw error;
  }
}

/** The secrets in the documents that were parsed from a file, each with its path, and the others in its text. */
export async function secretsInDocuments(
  file: Pick<TextFile, 'path' | 'text'>,
  documents: Document[],
  kind: TextKind,
  scan: Scan,
): Promise<(FoundSecret & { path?: JsonPath })[]> {
  const inEach = documents.map(async (document) =>
    (await findSecrets(document.value)).map((secret) => ({ ...secret, line: document.lineOf(secret.path) })),
  );
  const parsed = (await Promise.all(inEach)).flat();
  return [
    ...parsed.map((secret) => ({ ...placed(secret, inFile(file.path, secret.line, ''), scan), path: secret.path })),
    ...(await secretsInFile(file, kind, scan, parsed)),
  ];
}

export const secretsInServerConfig = source({
  needs: { config: optional(serverConfig) },
  collect: async ({ config }, scan) =>
    config ? secretsInDocuments(config.document, [config.document], 'script', scan) : [],
});
