import { basename } from 'node:path';
import type { Evidence } from '../../model/report.ts';
import { quote } from '../../model/words.ts';
import { pathFrom } from '../commands/programs.ts';
import { splitWords } from '../commands/shell-words.ts';
import { type Account, accountOf, type Fact, unknownConfinement } from '../confinement/model.ts';
import type { TextFile } from '../files.ts';
import { splitAssignment, transportIn } from './command-line.ts';
import { filesWrittenBy, runsOf, wordsAsRun } from './dockerfile-runs.ts';
import { baseOf, lineageOf, type Stage, sourcesOf, stagesOf } from './dockerfile-stages.ts';
import { type HereDocument, type Instruction, listIn, parseDockerfile, scriptLinesOf } from './dockerfile-syntax.ts';
import { type Contents, type Entry, isUnresolved, type Workload, type Written } from './model.ts';

/** Every instruction, with the flags that it takes. ONBUILD only stands in front of one. */
const FLAGS = new Map(
  Object.entries({
    ADD: ['checksum', 'chmod', 'chown', 'exclude', 'keep-git-dir', 'link', 'unpack'],
    ARG: [],
    CMD: [],
    COPY: ['chmod', 'chown', 'exclude', 'from', 'link', 'parents'],
    ENTRYPOINT: [],
    ENV: [],
    EXPOSE: [],
    FROM: ['platform'],
    HEALTHCHECK: ['interval', 'retries', 'start-interval', 'start-period', 'timeout'],
    LABEL: [],
    MAINTAINER: [],
    RUN: ['device', 'mount', 'network', 'security'],
    SHELL: [],
    STOPSIGNAL: [],
    USER: [],
    VOLUME: [],
    WORKDIR: [],
  } as Record<string, string[]>),
);

/** Also from a mirror. Any other program may give the file another meaning. */
const STOCK_FRONTEND = /(?:^|\/)docker\/dockerfile(?:-upstream)?(?:[:@\s]|$)/;

/** The accounts that RUN lines add or change, and whether each has uid 0. */
type Accounts = Map<string, boolean | undefined>;

export function isDockerfile({ path, text }: TextFile): boolean {
  const hasTheName = /^(?:docker|container)file\b|\.(?:docker|container)file$/i.test(basename(path));
  const firstLine = text.split(/\r\n?|\n/).find((line) => !/^\s*(?:#|$)/.test(line)) ?? '';
  return (hasTheName && !/\.(?:ya?ml|json)$/i.test(path)) || /^\s*(?:FROM|ARG)\s+[^\s:=]/i.test(firstLine);
}

/** The last stage is the workload. An image sets a user; the rest of its confinement is up to whatever runs it. */
export function readDockerfile(file: TextFile): Partial<Contents> {
  const { frontend, instructions } = parseDockerfile(file);
  const foreign = frontend && !STOCK_FRONTEND.test(frontend.value) ? frontend : undefined;
  const stranger = instructions.find(({ key }) => !FLAGS.has(key));
  if (stranger && !foreign) throw stranger.invalid('this is not a Dockerfile instruction.');
  const stages = stagesOf(instructions.filter(({ key }) => FLAGS.has(key)));
  const buildWith: Workload['buildWith'] = (target, contexts) => {
    const stage = target ? stages.findLast(({ alias }) => alias === target.toLowerCase()) : stages.at(-1);
    if (!stage) return undefined;
    const names = new Set(contexts.map((name) => name.toLowerCase()));
    // A context with the name of a stage takes its place.
    const lineage = lineageOf(stage);
    const own = lineage.slice(lineage.findLastIndex(({ alias = '' }) => names.has(alias)) + 1);
    const { sources, needed } = sourcesOf(stage, stages, names);
    return {
      ...workloadOf(stage, own),
      buildSources: sources,
      buildSteps: () => runsOf(needed, variablesOf),
      buildWith,
    };
  };
  return {
    workloads: [buildWith(undefined, []) ?? []].flat(),
    commands: instructions.flatMap(commandsOf),
    entries: instructions.flatMap((instruction) => [...variablesOf(instruction), ...filesOf(instruction)]),
    gaps: [
      ...(foreign ? [foreign.cite("the syntax line names another builder than Docker's own")] : []),
      ...instructions.flatMap(unknownFlagsOf),
    ],
  };
}

function unknownFlagsOf(instruction: Instruction): Evidence[] {
  const { key, flags } = instruction;
  return flags
    .filter(([name]) => FLAGS.get(key)?.includes(name) === false)
    .map(([name]) => instruction.cite(`the flag ${quote(`--${name}`)} of ${key} is not known`));
}

function commandOf(instruction: Instruction): Written<string[]> {
  return instruction.fact(instruction.words, `the command of ${instruction.key}`);
}

function commandsOf(instruction: Instruction): Written<string[]>[] {
  const { key, hereDocuments } = instruction;
  const isScript = ({ lines: [first] }: HereDocument): boolean =>
    key === 'RUN' || /^#!.*\b(?:ba|da|a|z)?sh\b/.test(first?.value ?? '');
  const scripted = hereDocuments
    .filter(isScript)
    .flatMap(scriptLinesOf)
    .map((line) => line.fact(line.words, `a line of the here-document of ${key}`));
  if (key === 'HEALTHCHECK') {
    const test = instruction.value.replace(/^CMD\s*/i, '');
    return [instruction.fact(listIn(test) ?? splitWords(test), 'the command of HEALTHCHECK')];
  }
  return ['RUN', 'CMD', 'ENTRYPOINT', 'ADD'].includes(key) ? [commandOf(instruction), ...scripted] : scripted;
}

function variablesOf(instruction: Instruction): Entry[] {
  const { key } = instruction;
  if (key !== 'ARG' && key !== 'ENV') return [];
  const { words } = instruction;
  const [first = '', ...others] = words;
  const isOldForm = key === 'ENV' && !first.includes('=');
  const pairs = isOldForm ? [[first, others.join(' ')] as const] : words.map(splitAssignment);
  return pairs.map(([name, value]) => ({
    name,
    form: value === undefined ? 'reference' : 'literal',
    ...instruction.fact(value ?? 'a build argument', `${key} ${name}`),
  }));
}

/** What an instruction writes from a here-document. */
function filesOf(instruction: Instruction): Entry[] {
  const isRun = instruction.key === 'RUN';
  return (isRun ? filesWrittenBy(instruction) : instruction.hereDocuments).map(({ name, lines }) => ({
    name: basename(isRun ? name : (instruction.words.at(-1) ?? name)),
    form: 'literal',
    isAlsoScript: isRun,
    ...instruction.fact(lines.map(({ value }) => `${value}\n`).join(''), `a here-document of ${instruction.key}`),
  }));
}

/** One that is echoed into a script makes no account. */
const ACCOUNT_COMMAND = /\b(useradd|adduser|usermod)(?<!\b(?:echo|printf) [^&;|\n]{0,200})[ \t]([^&;|\n]+)/g;

function noteAccounts(run: Instruction, accounts: Accounts): void {
  const script = [
    run.list?.join(' ') ?? run.value,
    ...run.hereDocuments.flatMap(scriptLinesOf).map(({ value }) => value),
  ];
  for (const [, tool, options = ''] of script.join('\n').matchAll(ACCOUNT_COMMAND)) {
    const words = splitWords(options);
    const uid = /(?:^| )(?:-[a-zA-Z]*u|--uid)[ =]?(\S+)/.exec(words.join(' '))?.[1];
    // Without a uid, an account that exists keeps its own, and a new one gets a free one, which is never 0.
    const isRoot = uid === undefined ? false : /^\d+$/.test(uid) ? Number(uid) === 0 : undefined;
    for (const word of words) {
      if (uid !== undefined || (tool !== 'usermod' && !accounts.has(word))) accounts.set(word, isRoot);
    }
  }
}

function userOf(user: Instruction, accounts: Accounts): Fact<Account> {
  const [written = ''] = user.words;
  const account = accountOf(written);
  const { name = '' } = account;
  if (isUnresolved(name)) return user.unknown(`USER is ${written}, which the file alone does not resolve`);
  const isRoot = account.isRoot || accounts.get(name) || (account.isRoot ?? accounts.get(name));
  return user.fact({ ...account, isRoot }, `USER is ${written}`);
}

function launchOf(lineage: Stage[]): Pick<Workload, 'command' | 'entryPoint'> {
  let [entry, last]: (Instruction | undefined)[] = [];
  for (const { steps } of lineage) {
    const [ownEntry, ownLast] = ['ENTRYPOINT', 'CMD'].map((keyword) => steps.findLast(({ key }) => key === keyword));
    // An ENTRYPOINT drops the CMD of the stages before.
    last = ownLast ?? (ownEntry ? undefined : last);
    entry = ownEntry ?? entry;
  }
  // As a shell line, it takes no arguments.
  const parts = [entry, entry && !entry.list ? undefined : last].filter((part) => part !== undefined);
  const place = parts.at(-1);
  return {
    command: place && {
      ...commandOf(place),
      value: parts.flatMap(({ words }) => words),
      asRun: parts.flatMap(wordsAsRun),
    },
    entryPoint: entry && commandOf(entry),
  };
}

function accountIn({ from }: Stage, lineage: Stage[]): Fact<Account> {
  const steps = lineage.flatMap((stage) => stage.steps);
  const accounts: Accounts = new Map();
  for (const step of steps) if (step.key === 'RUN') noteAccounts(step, accounts);
  const user = steps.findLast(({ key }) => key === 'USER');
  if (user) return userOf(user, accounts);
  const [first] = lineage;
  return first && baseOf(first) === 'scratch'
    ? first.from.fact(accountOf('0'), 'an image from scratch with no USER runs as root')
    : (first?.from ?? from).unknown("there is no USER, and the base image's user is not known");
}

function workloadOf(stage: Stage, lineage: Stage[]): Workload {
  const { from } = stage;
  const name = basename(from.tree.path);
  const unknown = from.unknown('an image does not say how it is run');
  const launch = launchOf(lineage);
  return {
    ...unknownConfinement(`The image of ${name}`, unknown),
    ...launch,
    kind: 'dockerfile',
    name,
    evidence: from.cite('the last stage'),
    account: accountIn(stage, lineage),
    workingDir: lineage
      .flatMap(({ steps }) => steps.flatMap(({ key, words }) => (key === 'WORKDIR' ? words.join(' ') : [])))
      .reduce<string | undefined>(pathFrom, undefined),
    transport: transportIn(launch.command),
    environment: lineage.flatMap(({ steps }) => steps.filter(({ key }) => key === 'ENV').flatMap(variablesOf)),
    environmentFiles: [],
    secretReferences: [],
    replicas: unknown,
    openings: [unknown],
  };
}
