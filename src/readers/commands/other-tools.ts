/** What the tools of .NET and Go fetch, and the installers that are only recognised. */
import { type Arguments, readOptions, readSubcommand, valuesOf } from './options.ts';
import { hidden, inEachReading, installed, type Origin } from './origins.ts';
import { programOf } from './programs.ts';
import { namedPackage } from './specs.ts';
import { DNX, GO, NO_OPTIONS } from './tables/others.ts';

function dotnetTool({ options }: Arguments, [spec]: string[]): Origin[] {
  const version = valuesOf(options, '--version').at(-1);
  const by = { fetcher: 'nuget', options };
  return spec ? [namedPackage(version ? `${spec}@${version}` : spec, 'nuget', by)] : [];
}

function fetchedForDotnet(program: string, args: string[]): Origin[] | undefined {
  const before = program === 'dnx' ? undefined : readSubcommand(args, NO_OPTIONS, ['dnx', 'tool exec', 'tool install']);
  if (program !== 'dnx' && !before) return undefined;
  const read = readOptions(before?.operands ?? args, DNX, before);
  return before?.subcommand === 'tool install'
    ? installed(program, read, { fetcher: 'nuget', options: read.options }, dotnetTool(read, read.operands))
    : inEachReading(program, read, (operands) => dotnetTool(read, operands));
}

function fetchedForGo(args: string[]): Origin[] | undefined {
  const before = readSubcommand(args, GO, ['run', 'install', 'get']);
  const read = before && readOptions(before.operands, GO, before);
  // Without a version, it builds from the folder.
  if (!read?.operands.some((word) => word.includes('@'))) return undefined;
  const by = { fetcher: 'go', options: [] };
  const modules = (specs: string[]): Origin[] =>
    specs.filter((spec) => spec.includes('@')).map((spec) => namedPackage(spec, 'go', by));
  return before?.subcommand === 'run'
    ? inEachReading('go', read, (operands) => modules(operands.slice(0, 1)))
    : installed('go', read, by, modules(read.operands));
}

const SYSTEM_INSTALLERS = 'apk apt apt-get brew dnf microdnf yum zypper'.split(' ');
const INSTALLERS = 'bundle cargo composer conda deno gem go mamba micromamba mise pdm pipenv poetry'.split(' ');
const INSTALLING = 'add binstall create get install require sync upgrade'.split(' ');

/** Undefined if the command is of another program, or fetches nothing. */
export function fetchedByOthers([first, ...args]: string[]): Origin[] | undefined {
  const program = programOf(first);
  const fetched =
    program === 'go'
      ? fetchedForGo(args)
      : ['dnx', 'dotnet'].includes(program)
        ? fetchedForDotnet(program, args)
        : undefined;
  if (fetched) return fetched;
  const isOfSystem = SYSTEM_INSTALLERS.includes(program);
  const installs = (isOfSystem || INSTALLERS.includes(program)) && args.some((word) => INSTALLING.includes(word));
  return installs ? [hidden(`what ${program} installs is not read`, { isOfSystem })] : undefined;
}
