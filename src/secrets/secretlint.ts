import { isPlaceholder, isReference } from './literals.ts';
import type { Match } from './shapes.ts';

/**
 * With `filter-comments`, a comment in the scanned text could hide a finding. The other two report placeholders
 * in URLs, which our own rule tells from passwords.
 */
const LEFT_OUT = /filter-comments|basicauth|database-connection-string/;

/** The token formats of secretlint's recommended preset. Its messages quote the secret, so only ranges are used. */
export async function matchSecretlint(content: string): Promise<Match[]> {
  const [{ lintSource }, preset] = await Promise.all([
    import('@secretlint/core'),
    import('@secretlint/secretlint-rule-preset-recommend'),
  ]);
  const rules = preset.rules.filter(({ meta }) => !LEFT_OUT.test(meta.id)).map((rule) => ({ id: rule.meta.id, rule }));
  const { messages } = await lintSource({
    source: { content, filePath: 'text', ext: '', contentType: 'text' },
    options: { config: { rules }, maskSecrets: true, noPhysicFilePath: true },
  });
  return messages
    .map(({ ruleId, range: [index, end] }) => ({
      rule: `secretlint ${ruleId.replace(/^.*-rule-/, '')}`,
      value: content.slice(index, end),
      index,
    }))
    .filter(({ value }) => !isPlaceholder(value) && !isReference(value));
}
