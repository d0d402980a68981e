/** What kind of program a word names. */
import { posix } from 'node:path';

/** `C:\tools\NPX.cmd` is `npx`. */
export function programOf(word = ''): string {
  return (word.split(/[/\\]/).at(-1) ?? '').toLowerCase().replace(/\.(?:exe|cmd)$/, '');
}

/** Where a path leads from a directory, both as written. */
export function pathFrom(directory: string | undefined, path: string): string {
  return !directory || /^(?:[/\\~$%]|[a-z]:)/i.test(path) ? path : posix.join(directory, path);
}

/** A version at the end of a name does not count, as in `python3.12` and `pip3`. */
export function plainNameOf(word?: string): string {
  return programOf(word).replace(/^(python|pip)[\d.]+$/, '$1');
}

function anyOf(names: string): (word: string | undefined) => boolean {
  const known = new Set(names.split(/\s+/));
  return (word) => known.has(plainNameOf(word));
}

export const isShell = anyOf('sh bash zsh dash ash ksh fish cmd powershell pwsh');
export const isNodeInterpreter = anyOf('node nodejs bun deno tsx ts-node vite-node');
export const isPython = anyOf('python py');
export const isDownloader = anyOf('curl wget iwr irm invoke-webrequest invoke-restmethod');
export const isContainerTool = anyOf('docker podman nerdctl finch');
/** It fetches a package and runs it. */
export const isPackageRunner = anyOf('npx pnpx pnx bunx uvx pipx dnx');
export const isPackageManager = anyOf('npm pnpm yarn bun uv pip');

/** It neither fetches nor starts anything, and writes no code unless its output is redirected. */
export const isInert = anyOf(`: [ basename cat chmod chown command date dirname echo exit false grep head hostname id jq
  ls mkdir printenv printf pwd read return set sleep tail test touch tr true ulimit umask uname wait which whoami`);

export function isInterpreter(word: string | undefined): boolean {
  return isNodeInterpreter(word) || isPython(word) || ['java', 'perl', 'php', 'ruby'].includes(programOf(word));
}

export function isLauncher(word: string): boolean {
  return [isShell, isInterpreter, isContainerTool, isPackageRunner, isPackageManager].some((is) => is(word));
}

export function isScriptFile(word = ''): boolean {
  return /\.(?:sh|bat|cmd|ps1)$/i.test(word) && !isLauncher(word);
}
