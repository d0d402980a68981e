/** Secrets in the files of a deployment, each with its place and its rule. */

import { optional, type Scan, source } from '../../define/source.ts';
import type { JsonPath } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import type { TextFile } from '../../readers/files.ts';
import { describeSecret, findSecrets, type Secret, SeenValues } from '../../secrets/find.ts';
import { findSecretsInText, type TextKind } from '../../secrets/text.ts';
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

export async function secretsInFile(
  { path, text }: Pick<TextFile, 'path' | 'text'>,
  kind: TextKind,
  scan: Scan,
  besides: Pick<Secret, 'value'>[] = [],
): Promise<FoundSecret[]> {
  const seen = new SeenValues(besides);
  return (await findSecretsInText(text, kind))
    .filter(({ value }) => !seen.has(value))
    .map((secret) => placed(secret, inFile(path, secret.line, ''), scan));
}

export const secretsInServerConfig = source({
  needs: { config: optional(serverConfig) },
  async collect({ config }, scan): Promise<(FoundSecret & { path?: JsonPath })[]> {
    if (!config) return [];
    const inValues = await findSecrets(config.document.value);
    return [
      ...inValues.map((secret) => ({ ...placed(secret, config.cite(secret.path, ''), scan), path: secret.path })),
      ...(await secretsInFile(config.document, 'code', scan, inValues)),
    ];
  },
});
