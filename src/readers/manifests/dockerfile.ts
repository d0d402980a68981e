import { basename } from 'node:path';
import { UsageError } from '../../model/errors.ts';
import { parseJson } from '../../model/json.ts';
import { splitWords } from '../commands/shell-words.ts';
import { type Account, accountOf, type Fact, unknownConfinement } from '../confinement/model.ts';
import type { TextFile } from '../files.ts';
import { splitAssignment, transportIn } from './command-line.ts';
import { Directive } from './directives.ts';
import { type Contents, type Entry, isUnresolved, type Workload, type Written } from './model.ts';

const KEYWORDS =
  /^(?:ADD|ARG|CMD|COPY|ENTRYPOINT|ENV|EXPOSE|FROM|HEALTHCHECK|LABEL|MAINTAINER|ONBUILD|RUN|SHELL|STOPSIGNAL|USER|VOLUME|WORKDIR)$/;

interface Stage {
  alias?: string;
  from: Directive;
  account: Fact<Account>;
  /** The accounts that its RUN lines add, and whether each has uid 0. */
  created: Map<string, boolean | undefined>;
  environment: Entry[];
  entryPoint?: Written<string[]>;
  command?: Written<string[]>;
}

export function isDockerfile({ path, text }: TextFile): boolean {
  const hasTheName = /^(?:docker|container)file\b|\.(?:docker|container)file$/i.test(basename(path));
  const firstLine = text.split(/\r\n?|\n/).find((line) => !/^\s*(?:#|$)/.test(line)) ?? '';
  return (hasTheName && !/\.(?:ya?ml|json)$/i.test(path)) || /^\s*(?:FROM|ARG)\s+[^\s:=]/i.test(firstLine);
}

/** The last stage is the workload. An image sets a user; the rest of its confinement is up to whatever runs it. */
export function readDockerfile(file: TextFile): Partial<Contents> {
  const commands: Written<string[]>[] = [];
  const entries: Entry[] = [];
  const stages: Stage[] = [];
  for (const instruction of instructionsOf(file)) {
    const { key, value } = instruction;
    const stage = stages.at(-1);
    if (key === 'FROM') {
      stages.push(stageFrom(instruction, stages));
    } else if (key === 'ARG' || key === 'ENV') {
      const named = entriesOf(instruction);
      entries.push(...named);
      if (key === 'ENV') stage?.environment.push(...named);
    } else if (!stage) {
      throw instruction.invalid(`${key} comes before FROM, so this is not a valid Dockerfile.`);
    } else if (key === 'USER') {
      stage.account = userOf(instruction, stage);
    } else if (['RUN', 'CMD', 'ENTRYPOINT', 'HEALTHCHECK', 'ADD'].includes(key)) {
      const list = parseJson(value);
      const words = Array.isArray(list) ? list.map(String) : instruction.words;
      const command = instruction.fact(words, `the command of ${key}`);
      commands.push(command);
      if (key === 'RUN') noteCreatedAccounts(value, stage);
      if (key === 'CMD') stage.command = command;
      if (key === 'ENTRYPOINT') stage.entryPoint = command;
    }
  }
  return { commands, entries, workloads: stages.slice(-1).map(workloadOf) };
}

function instructionsOf({ path, text }: TextFile): Directive[] {
  const continuation = /^(?:#.*\n)*?#\s*escape\s*=\s*`/i.test(text.replaceAll('\r', '')) ? '`' : '\\';
  const instructions: { key: string; value: string; line: number }[] = [];
  let isContinued = false;
  let hereDocuments: string[] = [];
  const lines = text.split(/\r\n?|\n/).map((raw) => raw.trim());
  for (const [index, line] of lines.entries()) {
    const last = instructions.at(-1);
    if (last && hereDocuments.length > 0) {
      if (line === hereDocuments[0]) hereDocuments.shift();
      else last.value += `\n${line}`;
    } else if (line !== '' && !line.startsWith('#')) {
      const body = line.endsWith(continuation) ? line.slice(0, -1) : line;
      const [, keyword = '', value = ''] = /^(\S*)\s*(.*)$/s.exec(body) ?? [];
      const current = last && isContinued ? last : { key: keyword.toUpperCase(), value, line: index + 1 };
      if (current === last) current.value += ` ${body}`;
      else instructions.push(current);
      if (!KEYWORDS.test(current.key)) throw UsageError.at(path, current.line, 'this is not a Dockerfile instruction.');
      isContinued = body !== line;
      if (!isContinued && /^(?:RUN|COPY|ADD)$/.test(current.key)) {
        hereDocuments = splitWords(current.value).flatMap((word) => /^\d*<<-?([a-z_][\w.-]*)$/i.exec(word)?.[1] ?? []);
      }
    }
  }
  return instructions.map(({ key, value, line }) => new Directive(key, value, path, line));
}

function stageFrom(from: Directive, earlier: Stage[]): Stage {
  const image = from.words.find((word) => !word.startsWith('--')) ?? '';
  const parent = earlier.find(({ alias }, index) => alias === image.toLowerCase() || `${index}` === image);
  const account =
    image === 'scratch'
      ? from.fact(accountOf('0'), 'an image from scratch with no USER runs as root')
      : from.unknown("there is no USER, and the base image's user is not known");
  const alias = /\sAS\s+(\S+)$/i.exec(from.value)?.[1]?.toLowerCase();
  const environment = [...(parent?.environment ?? [])];
  return { account, ...parent, alias, from, environment, created: new Map(parent?.created) };
}

function entriesOf(instruction: Directive): Entry[] {
  const { key, words } = instruction;
  const [first = '', ...others] = words;
  const isOldForm = key === 'ENV' && !first.includes('=');
  const pairs = isOldForm ? [[first, others.join(' ')] as const] : words.map(splitAssignment);
  return pairs.map(([name, value]) => ({
    name,
    form: value === undefined ? 'reference' : 'literal',
    ...instruction.fact(value ?? 'a build argument', `${key} ${name}`),
  }));
}

function noteCreatedAccounts(script: string, { created }: Stage): void {
  for (const [, options = ''] of script.matchAll(/\b(?:useradd|adduser)\s([^&;|\n]+)/g)) {
    const uid = /(?:^|\s)(?:-[a-z]*u|--uid)[\s=]*(\S+)/i.exec(options)?.[1];
    // Without a uid the tool picks a free one, which is never 0.
    const isRoot = uid === undefined ? false : /^\d+$/.test(uid) ? Number(uid) === 0 : undefined;
    for (const word of splitWords(options)) created.set(word, isRoot);
  }
}

function userOf(user: Directive, { created }: Stage): Fact<Account> {
  const [written = ''] = user.words;
  const account = accountOf(written);
  const { name = '', isRoot = created.get(name) } = account;
  if (isUnresolved(name)) return user.unknown(`USER is ${written}, which the file alone does not resolve`);
  return user.fact({ ...account, isRoot }, `USER is ${written}`);
}

function workloadOf({ from, account, environment, entryPoint, command: last }: Stage): Workload {
  const name = basename(from.tree.path);
  const unknown = from.unknown('an image does not say how it is run');
  const place = last ?? entryPoint;
  const command = place && { ...place, value: [...(entryPoint?.value ?? []), ...(last?.value ?? [])] };
  return {
    ...unknownConfinement(`The image of ${name}`, unknown),
    kind: 'dockerfile',
    name,
    evidence: from.cite('the last stage'),
    account,
    command,
    entryPoint,
    transport: transportIn(command),
    environment,
    environmentFiles: [],
    secretReferences: [],
    replicas: unknown,
    openings: [unknown],
  };
}
