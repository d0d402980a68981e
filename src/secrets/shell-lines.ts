/** What a shell line adds to the secret rules: where a bare word ends, and the login that curl takes. */
import { isPlaceholder, isReference } from './literals.ts';

/** How far back a command or a substitution is looked for. It keeps the rules linear. */
const REACH = 1000;

function textBefore(text: string, index: number): string {
  return text.slice(Math.max(0, index - REACH), index);
}

/** A word without quotes ends where the `$(…)` around it does. */
export function withinSubstitution(word: string, text: string, index: number): string {
  if (!word.includes(')')) return word;
  const isOpen = /\$\([^()]*$/.test(textBefore(text, index).replace(/\([^()]*\)/g, ''));
  if (!isOpen) return word;
  let depth = 0;
  for (const { 0: bracket, index: at } of word.matchAll(/[()]/g)) {
    depth += bracket === '(' ? 1 : -1;
    if (depth < 0) return word.slice(0, at);
  }
  return word;
}

/** A line that was split at its spaces leaves what closes a substitution on the last word. */
export function withoutClosers(word: string): string {
  return word.replace(/(?<=[^)`])[)`]{1,4}["';]{0,2}$/, '');
}

/** `-u`, also after other letters as in `-su`, `--user`, and their forms for a proxy. */
const LOGIN_OPTION = '(?:-[A-Za-z]{0,8}[uU]|--(?:proxy-)?user)';
const IS_LOGIN_OPTION = new RegExp(`^${LOGIN_OPTION}$`);
const JOINED_LOGIN = /^(?:-[uU]|--(?:proxy-)?user=)[^\s:]{0,200}:/;
const USER = String.raw`(?:\$\{[^{}\s]{1,100}\}|\$(?!\{)|[^\s:$]){0,200}`;
/** Up to the password. The groups are the user, and a quote that opens the password. */
const LOGIN = new RegExp(String.raw`(?<=\s)${LOGIN_OPTION}[ =]{0,8}(${USER}):(\\?["'])?`, 'g');
const WHOLE_LOGIN = new RegExp(`^${USER}:(.*)$`, 's');

/** Whether this text ends within a command of curl. To docker, `--user a:b` is a user and a group. */
function endsInCurl(before: string): boolean {
  const start = [...before.matchAll(/(?<![\w.-])curl(?:\.exe)?(?=\s)/g)].at(-1)?.index;
  if (start === undefined) return false;
  const options = before.slice(start).replace(/\\\r?\n|"[^"\n]*"|'[^'\n]*'|\([^()]*\)/g, '');
  return !/[\n|;)`]|&&/.test(options);
}

/** Some services take a token as the user, and a fixed word as its password. */
export function isLoginPassword(password: string): boolean {
  return !isReference(password) && !isPlaceholder(password) && password !== 'x-oauth-basic';
}

/** The name that curl's login stands under in a list of words. */
export const LOGIN_NAME = 'the credentials of curl';

export function isLoginAt(words: unknown[], index: number): boolean {
  const [option, word] = [words[index - 1], words[index]];
  const isAfterOption = typeof option === 'string' && IS_LOGIN_OPTION.test(option);
  if (!isAfterOption && !(typeof word === 'string' && JOINED_LOGIN.test(word))) return false;
  const before = words.slice(Math.max(0, index - 50), index).map((item) => (typeof item === 'string' ? item : ''));
  // A word with spaces was in quotes, so nothing in it ends the command.
  return endsInCurl(before.map((item) => (/\s/.test(item) ? '"" ' : `${item.slice(-200)} `)).join(''));
}

/** Of `user:password`. Empty if there is none. */
export function passwordOfLogin(login: string): string {
  const [, password = ''] = WHOLE_LOGIN.exec(login) ?? [];
  return /^\$+[({]/.test(password) ? password : withoutClosers(password);
}

/** The passwords that a text hands to curl. */
export function loginsIn(text: string): { value: string; index: number }[] {
  if (!text.includes('curl')) return [];
  return [...text.matchAll(LOGIN)].flatMap(({ 0: whole, 1: user = '', 2: opening, index: start }) => {
    if (!endsInCurl(textBefore(text, start))) return [];
    const index = start + whole.length;
    const rest = text.slice(index, index + REACH);
    const quotes = (user + (opening ?? '')).match(/["']/g) ?? [];
    const quote = quotes.length % 2 === 1 ? quotes.at(-1) : undefined;
    const bare = /^[^\s"'`\\;&|]*/.exec(rest)?.[0] ?? '';
    const quoted = quote && rest.split(new RegExp(`\\\\?${quote}|\\n`), 1)[0];
    const value = quoted ?? withinSubstitution(bare, text, index);
    return isLoginPassword(value) ? [{ value, index }] : [];
  });
}
