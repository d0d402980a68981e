/** Passwords that no name marks: after a short flag, beside a user, or alone among the words of a command. */
import { isPlaceholder, isReference, looksRandom, NAME_CUE } from './literals.ts';
import { isKeyLike } from './near-names.ts';
import { type Certainty, certaintyUnder } from './shapes.ts';

export interface ArgumentSecret {
  rule: string;
  certainty: Certainty;
  value: string;
}

export const PASSWORD_LIKE_RULE = 'word that looks like a password';

/** How far back the start of a command is looked for. It keeps the rule linear. */
const REACH = 40;

/** The programs to which a flag means the password. To MySQL's own clients, `-p word` names a database. */
const TAKES_PASSWORD: Record<string, RegExp> = {
  '-p': /^(?:mongo(?:sh|dump|restore)?|cypher-shell|sshpass|cqlsh|login)$/,
  '-pjoined': /^(?:mysql|mariadb)(?:-?(?:admin|dump|check))?$/,
  '-P': /^(?:sqlcmd|bcp|mosquitto_[ps]ub)$/,
  '-a': /^(?:redis|valkey|keydb)-cli$/,
  '-w': /^ldap[a-z]+$/,
};
const USER_FLAG = /^(?:-[uU]|--?(?:[a-z-]{1,30}-)?(?:user(?:name)?|login|basic|creds?|account))$/;
const SIGNS_IN = /^(?:-[uU]|--user(?:name)?(?:=.*)?)$|mysql|mariadb|redis|valkey|mongo|neo4j/;
const SETS_A_VALUE = /^(?:set|setx|config|configure)$/;
const IS_ABOUT_LOGIN = /auth|login|basic|passw|user|credential|alias/;
/** As in `docker run --name mongo -p 27017:27017`. */
const PORTS = /^(?:[\d.]+:){1,2}\d+(?:\/\w+)?$|^\d{2,5}$/;
const ENDS_COMMAND = /^(?:&&|\|\|?)$|;$/;
/** Letters in both cases and a digit, with nothing that a path, a version or a package has. */
const MIXED = /^(?=[A-Za-z\d]{8,19}$)(?=.*\d)(?=.*[a-z])(?=.*[A-Z])/;
/** As people choose one to satisfy a password policy. No setting, name or id is written so. */
const WITH_SIGN = /^(?=[A-Za-z][\w!@#%^&*+-]{7,63}$)(?=.*\d)(?=.*[a-z]{2})(?=.*(?:[!#^]|[A-Z].*[@%&*]))/;
const MIXED_WORDS = /^(?=[\w+/=-]{8,200}$)(?=.*\d)(?=.*[a-z])(?=.*[A-Z])/;
const LETTERS_AND_DIGITS = /^(?=[^\s:/]{6,200}$)(?=.*\d)(?=.*[a-z]{2})/i;

function isLiteral(value: string): boolean {
  return value !== '' && !isReference(value) && !isPlaceholder(value);
}

/** The words of the same command before this one, without their folders. */
function commandBefore(words: string[], index: number): string[] {
  const before = words.slice(Math.max(0, index - REACH), index);
  return before
    .slice(before.findLastIndex((word) => ENDS_COMMAND.test(word)) + 1)
    .map((word) => word.slice(word.lastIndexOf('/') + 1));
}

function certaintyAfter(flag: string, value: string, before: string[]): Certainty | undefined {
  const program = PORTS.test(value) ? undefined : TAKES_PASSWORD[flag];
  if (!program) return MIXED.test(value) ? 'possible' : undefined;
  if (before.some((word) => program.test(word))) return 'confirmed';
  const maySignIn = LETTERS_AND_DIGITS.test(value) && !/[@=]/.test(value) && before.some((word) => SIGNS_IN.test(word));
  return maySignIn || MIXED.test(value) ? 'possible' : undefined;
}

/** As in `aws configure set aws_secret_access_key …`, or `rabbitmqctl add_user app …`. */
function certaintyAlone(
  value: string,
  previous: string,
  before: () => string[],
  isCommand: boolean,
): Certainty | undefined {
  const named = NAME_CUE.test(previous) && !previous.includes('=') && certaintyUnder(previous, value);
  if (named && before().some((word) => SETS_A_VALUE.test(word))) return named;
  if (!MIXED_WORDS.test(value) && !(/^[\da-f]{20,200}$/.test(value) && looksRandom(value))) return undefined;
  return isCommand && (MIXED.test(value) || before().some((word) => IS_ABOUT_LOGIN.test(word)))
    ? 'possible'
    : undefined;
}

function found(value: string, certainty: Certainty | undefined): ArgumentSecret | undefined {
  const rule = certainty === 'confirmed' ? 'credential in an argument' : PASSWORD_LIKE_RULE;
  return certainty && isLiteral(value) ? { rule, certainty, value } : undefined;
}

/** `isCommand`: a word that follows no flag is an argument too, and not an item of some other list. */
export function passwordAt(words: string[], index: number, isCommand: boolean): ArgumentSecret | undefined {
  const [previous = '', word = ''] = [words[index - 1], words[index]];
  const before = (): string[] => commandBefore(words, index);
  if (/^-p[^-=]/.test(word)) return found(word.slice(2), certaintyAfter('-pjoined', word.slice(2), before()));
  const [, joinedFlag, joinedValue] = /^(--?[\w-]+)=(.*)$/s.exec(word) ?? [];
  const [flag, value = word] = joinedFlag ? [joinedFlag, joinedValue] : [previous];
  if (value.startsWith('-')) return undefined;
  const [, password = ''] = /^[\w.@-]+:(.+)$/.exec(value) ?? [];
  if (flag.startsWith('-') && hasPasswordForm(password)) return found(password, 'possible');
  if (USER_FLAG.test(flag)) {
    // To docker, that is a user and a group.
    return found(password, password.length >= 8 && !/^(?:[a-z_-]+|\d+)$/.test(password) ? 'possible' : undefined);
  }
  const afterFlag = /^-[A-Za-z]$/.test(flag) ? certaintyAfter(flag, value, before()) : undefined;
  const alone = index > 0 && !flag.startsWith('-') ? certaintyAlone(value, flag, before, isCommand) : undefined;
  return found(value, afterFlag ?? alone ?? (WITH_SIGN.test(value) ? 'possible' : undefined));
}

/** For a word that follows a user's name, as in `app:…` or `connect("app", "…")`. */
export function hasPasswordForm(literal: string): boolean {
  return isLiteral(literal) && (WITH_SIGN.test(literal) || (MIXED.test(literal) && isKeyLike(literal)));
}

/** In a value, which may be a line for a shell. */
export function passwordsInText(text: string): ArgumentSecret[] {
  const isLine = /(?:^|\s)-[A-Za-z-]| (?:set|config|&&) /.test(text) && /\s/.test(text);
  if (!isLine) return [found(text, WITH_SIGN.test(text) ? 'possible' : undefined) ?? []].flat();
  return text.split(/(?<!\\\r?)\n/).flatMap((line) => {
    const words = line
      .trim()
      .split(/\s+/)
      .map((word) => word.replace(/["']/g, ''));
    return words.flatMap((_, index) => passwordAt(words, index, true) ?? []);
  });
}
