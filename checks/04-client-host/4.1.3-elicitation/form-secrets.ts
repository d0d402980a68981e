/** Whether an elicitation form asks for a secret, going by the names and titles of its fields, and by its message. */

import { dig, isObject, isText, logs, parseJson, secrets } from '../../../src/check.ts';

type Asking = 'plainly' | 'perhaps' | 'no';

const SECRET =
  'pass ?(?:word|phrase|code)|passwd|(?:api|secret|private|access) ?key|(?:access|auth|api|bearer|refresh|session|oauth|github|bot) ?token|(?:client|api|app|shared) ?secret|(?:credit|debit|payment) card(?: number)?|card (?:number|pin)|cv[vcn]2?|(?:seed|recovery) phrase';
/** The secret is what the name ends in: "password hint" and "API key name" ask for something else. */
const PLAIN = new RegExp(
  `(?:^| )(?:${SECRET})(?: (?:again|confirm|confirmation|repeat|value|\\d+|(?:for|of|to) .*))?$`,
);
const MENTION = new RegExp(`password|(?:^| )(?:${SECRET})(?: |$)`);
const SOMETHING_ELSE =
  / (?:name|(?<!secret )id|hint|length|label|type|policy|strength|expiry|expiration|lifetime|ttl|scopes?|(?<!(?:database|db) )url|path|file|count|limit|budget)$/;
/** Before a secret's name: "forgot password" and "name for the access token" may ask for something else. */
const ONLY_ABOUT_IT =
  /^(?:has|is|use|show|remember|reset|forgot|require|why|when|who|where|which|how|do|did|have|are|should|will) | (?:for|of|to|on|with|about) /;
const UNCLEAR =
  /(?:^| )(?:[a-z]*(?:token|secret|credentials?)|pin|pan|pwd?|pswd?|passw?|pat|csc|card|jwt|auth(?:orization)?(?: header| code)?|creds?|bearer|cookie|mnemonic|connection string|dsn|(?:database|db) ur[il]|otp|totp|authenticator|(?:security|verification|recovery|mfa|2fa) code|(?:cc|card|routing|bank account) ?(?:number|num|no)|iban|sort code|service account|(?<!(?:project|issue|ticket|sort|cache|primary|foreign|partition|object|public|idempotency) )key)(?: |$)/;
/** A card may be asked for without the word. */
const ABOUT_A_CARD =
  /\b(?:visa|master ?card|amex|american express|maestro|cardholder|mm ?\/ ?yy|on the back|(?:payment|billing) (?:details|info))|\{(?:1[3-6],)?1[5-9]\}/i;
/** A password in some other languages, and any word in a script that the rules cannot read. */
const FOREIGN = /passwort|kennwort|mot.de.passe|contrase[nñ]a|senha|wachtwoord|(?!\p{Script=Latin})\p{L}/iu;

/** Tokens that are counted are a model's. */
function singular(text: string): string {
  const words = secrets.wordsOf(text).join(' ');
  return words.replace(
    /(?<!(?:max|min|maximum|num|of|many|input|output|total) )\b(token|key|secret|password|card)s\b/g,
    '$1',
  );
}

const askedBy = logs.remembering((label): Asking => {
  const words = singular(label.replace(/\(.*/, ''));
  const plain = PLAIN.exec(words);
  if (plain) return ONLY_ABOUT_IT.test(`${words.slice(0, plain.index)} `) ? 'perhaps' : 'plainly';
  const isMentioned = MENTION.test(singular(label)) || UNCLEAR.test(words);
  return (isMentioned && !SOMETHING_ELSE.test(words)) || FOREIGN.test(label) ? 'perhaps' : 'no';
});

/** A choice among given values cannot take a secret. */
function isChoice(property: unknown): boolean {
  const item = dig(property, 'items') ?? property;
  const [listed, titled] = [dig(item, 'enum'), dig(item, 'oneOf') ?? dig(item, 'anyOf')];
  const isTitled = Array.isArray(titled) && titled.length > 0 && titled.every((one) => dig(one, 'const') !== undefined);
  return dig(property, 'type') === 'boolean' || (Array.isArray(listed) && listed.length > 0) || isTitled;
}

function mentionsCard(text: unknown): boolean {
  return isText(text) && ABOUT_A_CARD.test(text.slice(0, 400));
}

function mentionsSecret(message: unknown): boolean {
  const words = isText(message) ? singular(message.slice(0, 400)) : '';
  return MENTION.test(words) || UNCLEAR.test(words) || mentionsCard(message);
}

function askingIn(name: string, property: unknown): Asking {
  if (isChoice(property)) return 'no';
  if (dig(property, 'format') === 'password') return 'plainly';
  const title = dig(property, 'title');
  const byName = askedBy(name.slice(0, 200));
  const byTitle = isText(title) ? askedBy(title.slice(0, 200)) : 'no';
  if (byName === 'plainly' || byTitle === 'plainly') return 'plainly';
  // A description may as well warn against a secret, and a nested form is not read.
  const description = dig(property, 'description');
  const isHinted = mentionsSecret(description) || [title, dig(property, 'pattern')].some(mentionsCard);
  return isHinted || dig(property, 'properties') || byName !== 'no' || byTitle !== 'no' ? 'perhaps' : 'no';
}

/** Undefined if the value is no schema with properties. */
export function asksForSecret(written: unknown, message?: unknown): { asking: Asking; property?: string } | undefined {
  const schema = typeof written === 'string' ? parseJson(written) : written;
  const properties = dig(schema, 'properties');
  if (!isObject(properties)) return undefined;
  const fields = Object.keys(properties).map((name) => ({ property: name, asking: askingIn(name, properties[name]) }));
  const plain = fields.find(({ asking }) => asking === 'plainly');
  const hinted = plain ?? fields.find(({ asking }) => asking === 'perhaps');
  if (hinted) return hinted;
  // A field may be called `value` or `number`, and leave the question to the words around the form.
  const open = Object.keys(properties).filter((name) => !isChoice(properties[name]));
  const isAsked = [message, dig(schema, 'title'), dig(schema, 'description')].some(mentionsSecret);
  return open.length > 0 && isAsked ? { asking: 'perhaps', property: open[0] } : { asking: 'no' };
}
