/** No rule can tell a short password from any other argument, so a report shows only those that cannot be one. */
import { unwrap } from '../readers/commands/command-line.ts';
import { originsOf } from '../readers/commands/packages.ts';
import { parseHttpUrl, showUrl } from '../readers/urls.ts';
import { kindOfName, looksRandom } from '../secrets/literals.ts';

const LEFT_OUT = '…';
const FLAG = /^(?:-[a-zA-Z]|--[a-z]+(?:-[a-z]+)*)(?:=|$)/;
const PATH = /^(?:~|\.\.?|[A-Za-z]:)?[/\\][\w./\\-]*$/;

/** The program, what it runs, the names of flags, paths and URLs. */
export function showCommand(program: string, args: string[]): string {
  const words = [program, ...args];
  const names = originsOf(words).flatMap((origin) =>
    origin.kind === 'package' ? [origin.locator] : origin.kind === 'local' ? [origin.path] : [],
  );
  const plain = ['run', 'exec', 'dlx', unwrap(words)[0], ...names];
  const shown = args.map((word, index) => {
    const url = parseHttpUrl(word);
    if (url) return showUrl(url);
    if (plain.includes(word) || names.some((name) => word.startsWith(name) && /^[@:=]/.test(word.slice(name.length))))
      return word;
    const flag = FLAG.exec(word)?.[0];
    if (flag) return flag.replace('=', `=${LEFT_OUT}`);
    const previous = args[index - 1] ?? '';
    const isUnderSecretName = previous.startsWith('-') && kindOfName(previous) !== undefined;
    return PATH.test(word) && !isUnderSecretName && !looksRandom(word) ? word : LEFT_OUT;
  });
  // Some clients take a whole command line where the program belongs.
  return [program.replace(/(?<!\s)\s+-.*/s, ` ${LEFT_OUT}`), ...shown].join(' ').replace(/( …)+/g, '$1');
}
