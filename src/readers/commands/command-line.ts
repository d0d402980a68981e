/** Reads a launch command without running it. */
import { splitWords } from './shell-words.ts';

export interface Option {
  flag: string;
  value?: string;
}

/** `C:\tools\NPX.cmd` is `npx`. */
export function programOf(word = ''): string {
  return (word.split(/[/\\]/).at(-1) ?? '').toLowerCase().replace(/\.(?:exe|cmd)$/, '');
}

/** The options before the first operand, and the words from that operand on. */
export function readOptions(words: string[], takesValue: (flag: string) => boolean): [Option[], string[]] {
  const options: Option[] = [];
  let index = 0;
  for (let word = words[0]; word?.startsWith('-'); word = words[index]) {
    index += 1;
    if (word === '--') break;
    const [, flag = word, joined] = /^(-[^=\s]+)[=\s](.*)$/s.exec(word) ?? [];
    options.push({ flag, value: joined ?? (takesValue(flag) ? words[index++] : undefined) });
  }
  return [options, words.slice(index)];
}

export function valuesOf(options: Option[], ...flags: string[]): string[] {
  return options.flatMap(({ flag, value }) => (flags.includes(flag) && value !== undefined ? [value] : []));
}

export function isShell(word: string | undefined): boolean {
  return /^(?:(?:ba|z|da|a|fi)?sh|cmd|powershell|pwsh)$/.test(programOf(word));
}

const MAX_WRAPPERS = 20;
const ASSIGNMENT = /^\w+=/;
const SECRET_RUNNERS = /^(?:op|doppler|infisical|aws-vault|chamber|envchain|bws|dotenvx?|envmcp)$/;

/** The command that a wrapper runs. Empty for any other, and for a shell line of several commands. */
function wrappedBy(words: string[]): string[] {
  const [first = '', ...rest] = words;
  const program = programOf(first);
  if (ASSIGNMENT.test(first)) {
    const start = words.findIndex((word) => !ASSIGNMENT.test(word));
    return start < 0 ? rest : words.slice(start);
  }
  if (program === 'exec') return rest;
  if (/^(?:env|wsl|sudo|nohup)$/.test(program))
    return readOptions(rest, (flag) => /^(?:-[udC]|--(?:user|unset|distribution|cd))$/.test(flag))[1];
  if (SECRET_RUNNERS.test(program) && rest.includes('--')) return rest.slice(rest.indexOf('--') + 1);
  const start = rest.findIndex((word) => /^(?:-[a-z]?c|\/[ck]|-command)$/i.test(word));
  const [line, ...args] = isShell(first) && start >= 0 ? rest.slice(start + 1) : [];
  if (line === undefined || line.trim().includes('\n')) return [];
  const split = [...splitWords(line, { mayBeWindows: true }), ...args];
  return split.some((word) => /^(?:&&?|\|\|?)$|;$|\n/.test(word)) ? [] : split;
}

/** The command that runs in the end, past `cmd /c`, `sh -c`, `env`, `wsl` and the like. */
export function unwrap(words: string[], depth = 0): string[] {
  const inner = wrappedBy(words);
  return inner.length > 0 && depth < MAX_WRAPPERS ? unwrap(inner, depth + 1) : words;
}

/** Nearly every other option of `docker run` takes a value. */
const CONTAINER_SWITCH =
  /^(?:-[ditPq]+|--(?:rm|init|interactive|tty|detach|privileged|read-only|publish-all|quiet|no-healthcheck|oom-kill-disable|sig-proxy|replace|disable-content-trust|use-api-socket))$/;

/** The parts of `docker run`, `podman run` or `nerdctl run`; undefined for any other command. */
export function containerRun(words: string[]): { options: Option[]; image: string; args: string[] } | undefined {
  const [first, ...rest] = unwrap(words);
  if (!/^(?:docker|podman|nerdctl|finch)$/.test(programOf(first))) return undefined;
  const [, subcommand] = readOptions(rest, (flag) => /^(?:-[Hcl]|--(?:host|context|config|log-level))$/.test(flag));
  const [verb, ...after] = subcommand[0] === 'container' ? subcommand.slice(1) : subcommand;
  if (verb !== 'run') return undefined;
  const takesValue = (flag: string): boolean => /^(?:-\w|--.+)$/.test(flag) && !CONTAINER_SWITCH.test(flag);
  const [options, [image, ...args]] = readOptions(after, takesValue);
  return image === undefined ? undefined : { options, image, args };
}
