/** What uv, pip and pipx fetch. */
import { pythonModuleIn, runByInterpreter } from './interpreters.ts';
import {
  type Arguments,
  interspersed,
  isGiven,
  type OptionTable,
  readOptions,
  readSubcommand,
  valuesOf,
} from './options.ts';
import { hidden, inEachReading, installed, type Origin } from './origins.ts';
import { isPython, pathFrom, plainNameOf } from './programs.ts';
import { splitWords } from './shell-words.ts';
import { namedPackage, scriptAt } from './specs.ts';
import { PIP, PIPX, UV, UV_PIP_INSTALL, UV_PROJECT, UV_RUN, UV_TOOL_INSTALL, UV_TOOL_RUN } from './tables/python.ts';

type Reader = (program: string, read: Arguments) => Origin[];

function fetcherOf(program: string, { options }: Arguments): { fetcher: string; options: Arguments['options'] } {
  return { fetcher: program.startsWith('uv') ? 'uv' : 'pip', options };
}

/** A comma parts two names, but not the extras or the bounds of one. */
function librariesIn({ options }: Arguments): string[] {
  return valuesOf(options, '--with').flatMap((list) => (/[[:]/.test(list) ? list : list.split(/,(?=\s*[a-z])/i)));
}

function hasLibraryFiles({ options }: Arguments): boolean {
  return isGiven(options, '--with-requirements', '--with-editable', '--overrides');
}

/** A library from a URL has a source of its own. */
function besideServer(program: string, read: Arguments): Origin[] {
  const by = fetcherOf(program, read);
  const libraries = librariesIn(read);
  const direct = libraries.filter((spec) => spec.includes('://'));
  const hasOthers = hasLibraryFiles(read) || direct.length < libraries.length;
  return [
    ...direct.map((spec) => namedPackage(spec, 'pypi', by)),
    ...(hasOthers ? [hidden('--with fetches libraries at start', by)] : []),
  ];
}

const runTool: Reader = (program, read) => {
  const by = fetcherOf(program, read);
  const from = valuesOf(read.options, '--from').at(-1);
  const directory = valuesOf(read.options, '--directory').at(-1);
  const origins = inEachReading(program, read, ([command, ...args]) => {
    if (from !== undefined) return [namedPackage(from, 'pypi', by)];
    if (command === undefined) return [];
    // `uvx python` starts an interpreter, and fetches no package of that name.
    if (/^python[\d.]*(?:@|$)/.test(command))
      return runByInterpreter(['python', ...args]).map((origin) =>
        origin.kind === 'local' ? { ...origin, ...by } : origin,
      );
    if (isGiven(read.options, '--path')) return [{ kind: 'local', path: command, ...by }];
    return [/^https?:.*\.py$/.test(command) ? scriptAt(command, program) : namedPackage(command, 'pypi', by)];
  });
  return [
    ...origins.map((origin) =>
      origin.kind === 'local' ? { ...origin, path: pathFrom(directory, origin.path) } : origin,
    ),
    ...besideServer(program, read),
  ];
};

/** Where a path leads from the command's start. Nothing if it stays within the directory that it is relative to. */
function outside(directory: string | undefined, path: string | undefined): string[] {
  if (path === undefined) return [];
  return path.includes('..') || pathFrom(directory, path) === path ? [pathFrom(directory, path)] : [];
}

const runInProject: Reader = (program, read) => {
  const by = fetcherOf(program, read);
  const [directory, project] = ['--directory', '--project'].map((flag) => valuesOf(read.options, flag).at(-1));
  const folder = directory ?? project;
  return inEachReading(program, read, (command) => {
    const [first = ''] = command;
    if (/^https?:\/\//.test(first)) return [scriptAt(first, 'uv run'), ...besideServer(program, read)];
    const script = isGiven(read.options, '--script') ? first : command.find((word) => /\.pyw?$/.test(word));
    const path = folder ?? script;
    const named = librariesIn(read).map((spec) => namedPackage(spec, 'pypi', by));
    // Beside a local project, `--with` brings its libraries; without one, it brings the server.
    if (path === undefined && named.length > 0)
      return hasLibraryFiles(read) ? [...named, ...besideServer(program, read)] : named;
    // Python imports from the `--directory`, so that always counts. The project and what is run may lie outside it.
    const started = script ?? (/[/\\]/.test(first) && !isPython(first) ? first : undefined);
    const beside = [directory && project, (folder ?? !script) ? started : undefined].flatMap((place) =>
      outside(directory, place),
    );
    const own = [path ?? '.', ...beside].map((place): Origin => ({ kind: 'local', path: place, ...by }));
    return [...own, ...besideServer(program, read)];
  });
};

const install: Reader = (program, read) => {
  const by = fetcherOf(program, read);
  const specs = [...read.operands, ...valuesOf(read.options, '--editable', '--from'), ...librariesIn(read)];
  // A file of constraints may name an index, too.
  const hasList = hasLibraryFiles(read) || isGiven(read.options, '--requirement', '--constraints', '--group');
  const isHashChecked = isGiven(read.options, '--require-hashes');
  const named = specs
    .map((spec) => namedPackage(spec, 'pypi', by))
    .map((origin) => (origin.kind === 'package' ? { ...origin, isHashChecked } : origin));
  return installed(program, read, by, named, hasList);
};

const installProject: Reader = (program, read) => installed(program, read, fetcherOf(program, read), []);

/** pipx hands these on to pip. */
function withPipArguments(read: Arguments): Arguments {
  const words = valuesOf(read.options, '--pip-args').flatMap((line) => splitWords(line));
  const { options, unknown, operands } = readOptions(words, PIP, read);
  return { ...read, options, unknown: operands.length > 0 ? [...unknown, 'a package in --pip-args'] : unknown };
}

interface Tool {
  /** The options that may stand before a subcommand. */
  table: OptionTable;
  subcommands: Record<string, [OptionTable, Reader]>;
}

const TOOLS = new Map<string, Tool>([
  [
    'uv',
    {
      table: UV,
      subcommands: {
        run: [UV_RUN, runInProject],
        'tool run': [UV_TOOL_RUN, runTool],
        'tool install': [UV_TOOL_INSTALL, install],
        'tool upgrade': [UV_TOOL_INSTALL, install],
        'pip install': [UV_PIP_INSTALL, install],
        'pip sync': [UV_PIP_INSTALL, installProject],
        add: [UV_PROJECT, install],
        sync: [UV_PROJECT, installProject],
      },
    },
  ],
  ['pip', { table: PIP, subcommands: { install: [PIP, install], download: [PIP, install], wheel: [PIP, install] } }],
  [
    'pipx',
    {
      table: PIPX,
      subcommands: {
        run: [PIPX, runTool],
        install: [interspersed(PIPX), install],
        inject: [interspersed(PIPX), install],
        reinstall: [interspersed(PIPX), install],
        upgrade: [interspersed(PIPX), install],
        'upgrade-all': [PIPX, installProject],
      },
    },
  ],
]);

/** Undefined if the command is of another program, or fetches nothing. */
export function fetchedForPython(words: string[]): Origin[] | undefined {
  const [first, ...rest] = pythonModuleIn(words) ?? words;
  const program = plainNameOf(first);
  if (program === 'uvx') return runTool(program, readOptions(rest, UV_TOOL_RUN));
  const tool = TOOLS.get(program);
  const before = tool && readSubcommand(rest, tool.table, Object.keys(tool.subcommands));
  const [table, reader] = tool?.subcommands[before?.subcommand ?? ''] ?? [];
  return table && reader?.(program, withPipArguments(readOptions(before?.operands ?? [], table, before)));
}
