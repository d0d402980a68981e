/** The variables and substitutions of a launch command that may put a credential into an argument. */
import { type clients, commands, type operator, secrets } from '../../../src/check.ts';

export type Command = operator.Stated<string[]> &
  Pick<clients.Launch, 'variable' | 'clientVariable' | 'passwords'> & { env?: clients.Launch['env'] };

const CONNECTION_STRING =
  /(?:(?:database|db|postgres(?:ql)?|pg|mysql|mongo(?:db)?|redis|amqp)[-_]?ur[il]|dsn|conn(?:ection)?[-_]?str(?:ing)?|creds|auth_?header|_auth$|(?:webhook|sas|signed)[-_]?url)(?![a-z])/i;

/** The last word of a name that says what it holds. Any other variable may hold a credential. */
const HOLDS_NO_SECRET =
  /^(?:home|pwd|cwd|\w*(?:path|dir|folder|root|file|name|host|port|profile)s?|directory|basename|separator|workspace|appdata|temp|tmp|user|[ug]?id|email|url|uri|endpoint|address|addr|domain|origin|region|zone|project|org|repo|repository|branch|namespace|context|cluster|bucket|schema|env|environment|stage|mode|level|transport|version|tag|image|model|timeout|limit|size|count|config|lang|locale|tz|timezone|toolsets|\d)$/;

function saysNoSecret(name = ''): boolean {
  return HOLDS_NO_SECRET.test(secrets.wordsOf(name).at(-1) ?? '');
}

const PRINTS_NO_SECRET =
  /^(?:\$\(|`) ?(?:pwd|id|date|dirname|basename|realpath|readlink|which|command -v|uname|git rev-parse)[\s)`]/;

/** A shell's `NAME=$OTHER command` sets a variable; the value does not become an argument. */
const SHELL_ASSIGNMENTS =
  /(?:^|[;&|\n])[ \t]*(?:export +)?(?:\w+=(?:"[^"]*"|'[^']*'|\$\([^()]*\)|`[^`]*`|[^\s;&|"'`])*[ \t]*)+/g;

/** Where in their text a variable may start within these parts of it. */
function placesOf(parts: Pick<secrets.Pair, 'value' | 'index'>[]): Set<number> {
  return new Set(parts.flatMap(({ value, index }) => [...value.matchAll(/[$%`{]/g)].map((sign) => index + sign.index)));
}

/** Variables that are replaced before the start, and so put a credential in the process list. */
export function expansionsIn(
  { value: words, variable, clientVariable, passwords = [], env = {}, evidence }: Command,
  declared: string[],
): secrets.FoundSecret[] {
  if (!variable) return [];
  const inFront = words.length - commands.unwrap(words).length;
  const shellAt = words.findIndex(commands.isShell);
  return secrets.leavesOf(words).flatMap((leaf) => {
    const { text } = leaf;
    const variables = [...text.matchAll(variable)];
    if (variables.length === 0) return [];
    const at = Number(leaf.path[0]);
    // A shell reads its line, and `env` the words before the program. To any other program, `a=b` is an argument.
    const isShellLine = shellAt >= 0 && shellAt < at && /\s/.test(text);
    const isRead = at < inFront || isShellLine;
    const assignments = isRead ? [...text.matchAll(SHELL_ASSIGNMENTS)] : [];
    const assigned = placesOf(assignments.map(({ 0: value, index }) => ({ value, index })));
    const named = secrets.pairsIn(leaf).filter(({ name }) => (secrets.kindOfName(name) ?? 'hint') !== 'hint');
    // A variable within a path names a folder.
    const held = placesOf(
      named.filter(({ value }) => !/[/\\]/.test(value.replace(variable, '').replace(/^\$\(.*/, ''))),
    );
    return variables.flatMap(({ 0: written, index }): secrets.FoundSecret[] => {
      // A client puts the value into the shell's own argument.
      const isInShellLine = isShellLine && clientVariable && written.match(clientVariable);
      if ((assigned.has(index) && !isInShellLine) || PRINTS_NO_SECRET.test(written)) return [];
      const isInSecretPlace = held.has(index) || (text[index - 1] === ':' && text[index + written.length] === '@');
      const name = written.replace(/^[$%({]+(?:\w+:(?!-))?|(?::-.*)?[%)}]$/g, '');
      const isName = /^[\w.-]+$/.test(name);
      const isSecret =
        isInSecretPlace ||
        [...passwords, ...declared].includes(name) ||
        (isName && secrets.namesCredential(name)) ||
        (Object.hasOwn(env, name) &&
          secrets.secretsInLeaf({ path: [], text: env[name] ?? '' }).some(secrets.isConfirmed));
      const isUserInfo = text.startsWith('://', index - 3) && text[index + written.length] === '@';
      const isNamedSo = CONNECTION_STRING.test(name) || (text === written && CONNECTION_STRING.test(leaf.name ?? ''));
      const isInPath = /[/\\]/.test(text[index + written.length] ?? '');
      const isUnknown = isName && !isInPath && !saysNoSecret(name) && !saysNoSecret(leaf.name);
      const mayHoldPassword =
        (isNamedSo || isUserInfo || isUnknown) && (!Object.hasOwn(env, name) || env[name]?.includes('$'));
      const isUnknownOutput = /^(?:\$\(|`)/.test(written) && !isName;
      if (!isSecret && !mayHoldPassword && !isUnknownOutput) return [];
      const rule = `${isName ? `the variable ${name}` : 'a substitution'}, which expands into an argument`;
      return [{ rule, certainty: isSecret ? 'confirmed' : 'possible', evidence: { ...evidence, summary: rule } }];
    });
  });
}
