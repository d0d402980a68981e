/** Tells the options of a sandbox program from the command that it runs. */
import { programOf } from './programs.ts';
import { splitWords } from './shell-words.ts';

/** How many of the following words are the values of a flag. */
type Arity = (flag: string) => number;

function oneAfter(flags: RegExp): Arity {
  return (flag) => (flags.test(flag) ? 1 : 0);
}

function arityInBwrap(flag: string): number {
  if (flag === '--overlay') return 3;
  if (/-bind(?:-\w+)?$|^--(?:file|symlink|setenv|chmod)$/.test(flag)) return 2;
  return /^--(?:(?:un)?share-.+|.+-userns.*|clearenv|new-session|die-with-parent|as-pid-1)$/.test(flag) ? 0 : 1;
}

const SANDBOXES = new Map<string, Arity>([
  ['aa-exec', oneAfter(/^(?:-[pn]|--(?:profile|namespace))$/)],
  ['bwrap', arityInBwrap],
  ['firejail', () => 0],
  ['sandbox-exec', () => 1],
  [
    'setpriv',
    oneAfter(/^--(?:\w+[ug]id|groups|\w+-(?:caps|set|label|profile|filter)|landlock-\w+|securebits|pdeathsig)$/),
  ],
  ['srt', oneAfter(/^(?:-s|--settings)$/)],
  ['sudo', oneAfter(/^(?:-[a-zA-Z]*[ugDRrt]|--(?:user|group|chdir|chroot|role|type))$/)],
  [
    'systemd-run',
    oneAfter(
      /^(?:-[a-zA-Z]*[puEMH]|--(?:property|unit|setenv|[ug]id|slice|description|machine|host|nice|service-type|working-directory))$/,
    ),
  ],
  ['unshare', oneAfter(/^(?:-[a-zA-Z]*[RwSG]|--(?:root|wd|set[ug]id|setgroups|propagation|map-(?:user|group)s?))$/)],
]);

function optionsAt(words: string[], start: number, arity: Arity): string[][] {
  const options: string[][] = [];
  let index = start;
  for (let flag = words[index]; flag?.startsWith('-') && flag !== '--'; flag = words[index]) {
    const end = index + 1 + (flag.includes('=') ? 0 : arity(flag));
    options.push(words.slice(index, end));
    index = end;
  }
  return options;
}

function optionsIn(words: string[]): string[][] {
  const options: string[][] = [];
  for (let index = 0; index < words.length; index += 1) {
    const arity = SANDBOXES.get(programOf(words[index]));
    for (const option of arity ? optionsAt(words, index + 1, arity) : []) {
      options.push(option);
      index += option.length;
    }
  }
  return options;
}

/** Each flag with its values, of every known sandbox in a command or in a shell line that is one of its words. */
export function sandboxOptionsIn(words: string[]): string[][] {
  const lines = words.filter((word) => /\s/.test(word)).map((line) => splitWords(line, { mayBeWindows: true }));
  return [words, ...lines].flatMap(optionsIn);
}
