/** Whether an elicitation form asks for a secret, going by the names and titles of its fields. */

import { dig, isObject, isText, logs, parseJson, secrets } from '../../../src/check.ts';

type Asking = 'plainly' | 'perhaps' | 'no';

const SECRET =
  'pass ?(?:word|phrase|code)|passwd|pwd|(?:api|secret|private|access) ?key|(?:access|auth|api|bearer|refresh|session|oauth|github|bot) ?token|(?:client|api|app|shared) secret|(?:credit|debit|payment) card(?: number)?|card (?:number|pin)|cv[vc]2?|(?:seed|recovery) phrase';
/** The secret is what the name ends in: "password hint" and "API key name" ask for something else. */
const PLAIN = new RegExp(
  `(?:^| )(?:${SECRET})(?: (?:again|confirm|confirmation|repeat|value|\\d+|(?:for|of|to) .*))?$`,
);
const MENTION = new RegExp(`password|(?:^| )(?:${SECRET})(?: |$)`);
const SOMETHING_ELSE =
  / (?:name|id|hint|length|label|type|policy|strength|expiry|expiration|lifetime|ttl|scopes?|url|path|file)$/;
const UNCLEAR = /(?:^| )(?:token|secret|credentials?|pin|otp|totp|(?:security|verification|mfa|2fa) code)$|^key$/;

const askedBy = logs.remembering((label): Asking => {
  const words = secrets.wordsOf(label.replace(/\(.*/, '')).join(' ');
  if (PLAIN.test(words))
    return /^(?:has|is|use|show|remember|reset|forgot|require) /.test(words) ? 'perhaps' : 'plainly';
  const isMentioned = MENTION.test(secrets.wordsOf(label).join(' ')) && !SOMETHING_ELSE.test(words);
  return isMentioned || UNCLEAR.test(words) ? 'perhaps' : 'no';
});

function askingIn(name: string, property: unknown): Asking {
  // A choice among given values cannot take a secret.
  if (dig(property, 'type') === 'boolean' || dig(property, 'enum') || dig(property, 'oneOf')) return 'no';
  if (dig(property, 'format') === 'password') return 'plainly';
  const title = dig(property, 'title');
  const byName = askedBy(name.slice(0, 200));
  const byTitle = isText(title) ? askedBy(title.slice(0, 200)) : 'no';
  return byName === 'plainly' || byTitle === 'no' ? byName : byTitle;
}

/** Undefined if the value is no schema with properties. */
export function asksForSecret(written: unknown): { asking: Asking; property?: string } | undefined {
  const properties = dig(typeof written === 'string' ? parseJson(written) : written, 'properties');
  if (!isObject(properties)) return undefined;
  const fields = Object.keys(properties).map((name) => ({ property: name, asking: askingIn(name, properties[name]) }));
  const plain = fields.find(({ asking }) => asking === 'plainly');
  return plain ?? fields.find(({ asking }) => asking === 'perhaps') ?? { asking: 'no' };
}
