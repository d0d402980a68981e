/** The literals that a file's text gives to a secret name, in any syntax, whether or not a parser would keep them. */
import { type Assignment, assignmentsIn } from './assignments.ts';
import type { Secret } from './find.ts';
import { isSentence, kindOfName, looksRandom, NAME_CUE, namesCredential, wordsOf } from './literals.ts';
import { BESIDE_KEY_IN_SECRET, isEngineOptionAt, isObjectName, namesStoredSecret } from './look-alikes.ts';
import { hasOwnDigit } from './near-names.ts';
import { type Certainty, certaintyUnder, type Match, NAMED_RULE } from './shapes.ts';

interface Written extends Assignment {
  value: string;
  /** The rest of its line, from the closing quote on. */
  after: string;
  isInBraces: boolean;
}

const COMMENT = /(?:^|\s)(?:#|\/\/|\/\*|<!--)|^\s*(?:;|\*|--|REM) ?/;
/** Nothing but indentation, a comment's mark or the opening of a block stands before the name. */
const STARTS_SETTING = /(?:^[\s#/;*-]*(?:ENV |ARG )?|[{,]\s*|\s#\s*)["']?$/;
const ENDS_SETTING = /^["']?(?:\s*$|\s*[,;}\]]|\s+(?:#|\/\/))/;
/** As a shell, an env file or a connection string sets it. In a call, that is a keyword argument. */
const SETS_VARIABLE = /(?:^[\s#/]*|\b(?:export|set|setx|local|readonly|declare -x|env|ENV|ARG) +|-e |\$env:|["'`;])$/;
/** A template, a variable, a YAML tag or alias, a block, or a stand-in. */
const OPENS_NO_LITERAL = /^[-${}<[(%*&!|>@`\\#=]/;
const CALL = /[([{]|^f["']/;
const MEMBER = /^[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+!?$/;
const ABOUT_A_HASH = /(?:checksum|hash|sha\d*|digest)[\w./-]*$/i;

/** A digit or a sign among letters, as people choose a password. A format, a path or a field's id is none. */
function looksChosen(value: string): boolean {
  const isField = /^[a-z]+(?:[A-Z][a-z]+)+\d?$/.test(value) && NAME_CUE.test(value);
  if (value.length < 6 || isField || /[\s/\\{}()<>[\]=:|,]|%[a-z]|^[#.^]/.test(value)) return false;
  return /[a-z]{2}/i.test(value) && (hasOwnDigit(value) || /[a-z\d][!@#$%^&*]/i.test(value));
}

/** Words before `password`, `secret` or `token` that say what it opens. A parser's or a form's have other names. */
const OWNER =
  /(?:^| )(?:api|access|auth|bearer|bot|client|app|jwt|session|signing|encryption|webhook|secret|master|admin|root|service|db|database|pg|postgres|mysql|mongo|redis|smtp|mail|ldap|ftp|proxy|github|gitlab|slack) ?(?:key|token|secret|pass|passwd|password|pwd)$/;

/** As `DB_PASSWORD = "db.password"`, which names a setting. */
function repeatsName(name: string, value: string): boolean {
  const [named = '', written = ''] = [name, value].map((text) => wordsOf(text).join(''));
  return named.includes(written) || written.includes(named);
}

/** In a program, `token = "word"` is mostly a parser's business, so the literal must also look like a secret. */
function certaintyInCode(written: Written, certainty: Certainty): Certainty | undefined {
  const { name, value, joint } = written;
  const kind = kindOfName(name);
  if (value.length >= 16 && looksRandom(value) && !/\s/.test(value)) {
    if (kind !== 'hint' || /token|secret|passw|api_?key/i.test(name)) return certainty;
    return namesCredential(name) ? 'possible' : undefined;
  }
  const isOwned = OWNER.test(wordsOf(name).join(' '));
  if (kind === 'hint') return undefined;
  if (kind === 'credential' && !isOwned) return looksChosen(value) && value.length >= 12 ? 'possible' : undefined;
  if (looksChosen(value)) return certainty;
  if (joint.includes('==') || repeatsName(name, value)) return undefined;
  if (/^[a-z][\w -]{5,}$/i.test(value)) return certaintyOfWords(written, certainty, isOwned);
  // Digits alone, or signs that a path or a pattern has too.
  return /^\S{6,}$/.test(value) && (hasOwnDigit(value) || isOwned) && !/\\|%[sd(]|\{\w*\}/.test(value)
    ? 'possible'
    : undefined;
}

/** Plain words may be a password, a label or a message. */
function certaintyOfWords(
  { name, value, joint }: Written,
  certainty: Certainty,
  isOwned: boolean,
): Certainty | undefined {
  const isLabel = /pass|pwd|token|secret|key/i.test(value);
  if (isSentence(value) && (isLabel || /[A-Z]/.test(value))) return undefined;
  if (isOwned) return kindOfName(name) === 'password' && !isLabel && !value.includes(' ') ? certainty : 'possible';
  return !isLabel && joint.includes('=') && /^[a-z][a-z-]+$/i.test(value) ? 'possible' : undefined;
}

/** Without quotes, a word may also be a variable, or the next word of a sentence. */
function certaintyOfBare(written: Written, certainty: Certainty, isCode: boolean): Certainty | undefined {
  const { name, value, spelling, joint, before, after } = written;
  if (OPENS_NO_LITERAL.test(value) || CALL.test(value) || /^(?:[([]|\.{3})/.test(after)) return undefined;
  const isCapitalised = joint === '=' && !/[a-z]/.test(name);
  if (MEMBER.test(value) && (isCode || !isCapitalised)) return undefined;
  const isComment = COMMENT.test(before);
  const isWhole = ENDS_SETTING.test(after);
  const isTelling = looksChosen(value) || looksRandom(value);
  const isVariable = joint === '=' && SETS_VARIABLE.test(before);
  const isInConnectionString = /^[A-Z]/.test(name) && before.endsWith(';');
  if (joint.endsWith('>') || (isVariable && isCode && (isComment || isCapitalised || isInConnectionString)))
    return isTelling || !/^\s*$/.test(before) ? certaintyInCode(written, certainty) : undefined;
  if (isCode && !isComment && spelling !== 'flag') return undefined;
  const isSetting = isWhole && STARTS_SETTING.test(before);
  if (spelling === 'prose' && !isSetting) {
    // In a command, the next word is just the next argument.
    return isComment && isTelling && certaintyInCode(written, certainty) ? 'possible' : undefined;
  }
  if (isCode || spelling === 'prose') return isTelling ? certaintyInCode(written, certainty) : undefined;
  if (/value/i.test(joint)) return certainty;
  if (joint === '=' && !/[(,] ?$/.test(before)) return isWhole || isTelling || !isComment ? certainty : undefined;
  const isArgument = spelling === 'flag' && (isTelling || (!isComment && (isWhole || value.length >= 12)));
  if (!isSetting && !isArgument) return isTelling ? (certaintyInCode(written, certainty) ?? 'possible') : undefined;
  if (isTelling || /^\d+$/.test(value)) return certainty;
  return certainty === 'confirmed' ? 'possible' : undefined;
}

/** As in `"Password: " + given`, where the quote after the name closes a text. */
function isBetweenTexts({ value, joint, before, after }: Written): boolean {
  const quote = after.charAt(0);
  return !/["']/.test(joint) && /^[\s,;)+|]/.test(value) && (quote === '' || before.split(quote).length % 2 === 0);
}

function certaintyOf(written: Written, isCode: boolean): Certainty | undefined {
  const { name, value, spelling, joint, isQuoted, before, after } = written;
  // `db-secret:/run/db` is a mount, and `token-service:8080` an address.
  if (spelling === 'labelled' && joint.endsWith(':') && !isQuoted) return undefined;
  if (ABOUT_A_HASH.test(before) || (isQuoted && /^\\?["']:/.test(after))) return undefined;
  if ((isQuoted && isBetweenTexts(written)) || namesStoredSecret(name, value + after.trim()) === 'yes')
    return undefined;
  // Braces quote a value in ODBC. Elsewhere they hold a variable, or the kind of a hash.
  if (written.isInBraces && !after.startsWith('};')) return undefined;
  const certainty = certaintyUnder(name, value);
  // `{{ name }}-secret` only ends like a flag.
  if (!certainty || (spelling === 'flag' && (value.startsWith('-') || before.endsWith('}')))) return undefined;
  // The key of an annotation, or the end of a path.
  if (/\w\/$/.test(before)) return looksChosen(value) ? certaintyInCode(written, certainty) : undefined;
  if (spelling === 'listed') {
    const isDefault = isQuoted && (!joint.includes(',') || /\w\(\s*["']$/.test(before)) && !joint.includes('- ');
    return isDefault ? certaintyInCode(written, certainty) : undefined;
  }
  if (!isQuoted) return certaintyOfBare(written, certainty, isCode);
  if (spelling === 'prose') return looksChosen(value) && certaintyInCode(written, certainty) ? 'possible' : undefined;
  return isCode || joint.includes('==') ? certaintyInCode(written, certainty) : certainty;
}

function isStoredName(text: string, { name, nameStart }: Assignment, value: string): boolean {
  if (name === '--secret') return isEngineOptionAt(text, nameStart);
  const around = text.slice(Math.max(0, nameStart - 200), nameStart + 200);
  return name === 'secretKey' && isObjectName(value) && BESIDE_KEY_IN_SECRET.test(around);
}

/** `isCode`: the text is a program, whose bare words are variables. */
export function writtenSecretsIn(text: string, isCode: boolean): (Match & Secret)[] {
  return [...assignmentsIn(text, false)].flatMap((assignment) => {
    const { name, span } = assignment;
    const value = text.slice(span.start, span.end);
    const [after = ''] = text.slice(span.end, span.end + 100).split('\n', 1);
    const before = assignment.before.slice(assignment.before.lastIndexOf('\n') + 1);
    const certainty = certaintyOf(
      { ...assignment, value, before, after, isInBraces: text[span.start - 1] === '{' },
      isCode,
    );
    if (!certainty || isStoredName(text, assignment, value)) return [];
    // Comments among the words of a command can keep the engine's option from being seen as such.
    const mayBeStored = name === '--secret' && isObjectName(value);
    return [{ rule: NAMED_RULE, certainty: mayBeStored ? 'possible' : certainty, name, value, index: span.start }];
  });
}
