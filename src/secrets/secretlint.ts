import type { rules as presetRules } from '@secretlint/secretlint-rule-preset-recommend';
import { isPlaceholder, isReference } from './literals.ts';
import type { Match } from './shapes.ts';

/**
 * With `filter-comments`, a comment in the scanned text could hide a finding. The other two report placeholders
 * in URLs, which our own rule tells from passwords.
 */
const LEFT_OUT = /filter-comments|basicauth|database-connection-string/;

/**
 * How the preset's formats start, where none of ours starts the same way. Hiding goes by these, since loading the
 * preset would slow every scan's start.
 */
export const SECRETLINT_PREFIXES = ['xoxo-', 'xapp-', 'lin_api_', 'SG\\.', 'shp(?:pa|ca|at|ss)_', 'ops_'];

/** A range may start at the name before a secret, and end too soon by as much. */
const MAX_NAME_LENGTH = 1000;

interface Finding {
  message: { data?: Record<string, string> };
  range: readonly [number, number];
}

/**
 * The token formats of secretlint's recommended preset. Its rules are called directly: its own runner keeps a
 * profile of every call and searches it on the next, which takes minutes over an install folder.
 */
export async function loadSecretlint(): Promise<(content: string) => Match[]> {
  const { rules } = await import('@secretlint/secretlint-rule-preset-recommend');
  return (content) => matchRules(rules, content);
}

function matchRules(rules: typeof presetRules, content: string): Match[] {
  const matches: Match[] = [];
  for (const rule of rules.filter(({ meta }) => !LEFT_OUT.test(meta.id))) {
    const context = {
      createTranslator: () => (_id: string, data: Finding['message']['data']) => ({ data }),
      // Some rules get the end of the range wrong, but each names the secret in its message's data.
      report({ message: { data = {} }, range: [start, end] }: Finding): void {
        const near = content.slice(start, end + MAX_NAME_LENGTH);
        const value = Object.values(data).findLast((text) => near.includes(text)) ?? content.slice(start, end);
        const index = start + near.indexOf(value);
        matches.push({ rule: `secretlint ${rule.meta.id.replace(/^.*-rule-/, '')}`, value, index });
      },
    };
    // None of the preset's rules waits for anything.
    void rule.create(context as never, {}).file?.({ content, filePath: 'text', ext: '' } as never);
  }
  return matches.filter(({ value }) => !isPlaceholder(value) && !isReference(value));
}
