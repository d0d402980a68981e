import { basename } from 'node:path';
import { UsageError } from '../../model/errors.ts';
import { parseJson } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import { splitWords } from '../commands/shell-words.ts';
import { type Account, accountOf, type Fact, unknownConfinement } from '../confinement/model.ts';
import type { TextFile } from '../files.ts';
import { splitAssignment, transportIn } from './command-line.ts';
import { type Contents, type Entry, isUnresolved, noContents, type Workload, type Written } from './model.ts';

const KEYWORDS =
  /^(?:ADD|ARG|CMD|COPY|ENTRYPOINT|ENV|EXPOSE|FROM|HEALTHCHECK|LABEL|MAINTAINER|ONBUILD|RUN|SHELL|STOPSIGNAL|USER|VOLUME|WORKDIR)$/;

interface Instruction {
  keyword: string;
  rest: string;
  line: number;
}

interface Stage {
  alias?: string;
  from: Evidence;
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
export function readDockerfile(file: TextFile): Contents {
  const contents = noContents();
  const stages: Stage[] = [];
  const stageNamed = (name: string): Stage | undefined =>
    stages.find(({ alias }, index) => alias === name.toLowerCase() || `${index}` === name);
  for (const { keyword, rest, line } of instructionsOf(file)) {
    const cite = (summary: string): Evidence => inFile(file.path, line, summary);
    const words = splitWords(rest);
    const stage = stages.at(-1);
    if (keyword === 'FROM') {
      const image = words.find((word) => !word.startsWith('--'));
      const alias = /\sAS\s+(\S+)$/i.exec(rest)?.[1]?.toLowerCase();
      stages.push({ ...startOf(image, stageNamed(image ?? ''), cite), alias, from: cite('the last stage') });
    } else if (keyword === 'ARG' || keyword === 'ENV') {
      const entries = entriesOf(keyword, words, cite);
      contents.entries.push(...entries);
      if (keyword === 'ENV') stage?.environment.push(...entries);
    } else if (!stage) {
      throw UsageError.at(file.path, line, `${keyword} comes before FROM, so this is not a valid Dockerfile.`);
    } else if (keyword === 'USER') {
      stage.account = userOf(words[0] ?? '', stage, cite);
    } else if (['RUN', 'CMD', 'ENTRYPOINT', 'HEALTHCHECK', 'ADD'].includes(keyword)) {
      const list = parseJson(rest);
      const command = {
        value: Array.isArray(list) ? list.map(String) : words,
        evidence: cite(`the command of ${keyword}`),
      };
      contents.commands.push(command);
      if (keyword === 'RUN') noteCreatedAccounts(rest, stage);
      if (keyword === 'CMD') stage.command = command;
      if (keyword === 'ENTRYPOINT') stage.entryPoint = command;
    }
  }
  const last = stages.at(-1);
  return { ...contents, workloads: last ? [workloadOf(last, file.path)] : [] };
}

function instructionsOf({ path, text }: TextFile): Instruction[] {
  const continuation = /^(?:#.*\n)*?#\s*escape\s*=\s*`/i.test(text.replaceAll('\r', '')) ? '`' : '\\';
  const instructions: Instruction[] = [];
  let open: Instruction | undefined;
  let hereDocuments: string[] = [];
  for (const [index, line] of text
    .split(/\r\n?|\n/)
    .map((raw) => raw.trim())
    .entries()) {
    const last = instructions.at(-1);
    if (last && hereDocuments.length > 0) {
      if (line === hereDocuments[0]) hereDocuments.shift();
      else last.rest += `\n${line}`;
    } else if (line !== '' && !line.startsWith('#')) {
      const goesOn = line.endsWith(continuation);
      const body = goesOn ? line.slice(0, -1) : line;
      const [, keyword = '', rest = ''] = /^(\S*)\s*(.*)$/s.exec(body) ?? [];
      const current = open ?? { keyword: keyword.toUpperCase(), rest, line: index + 1 };
      if (open) open.rest += ` ${body}`;
      else instructions.push(current);
      if (!KEYWORDS.test(current.keyword))
        throw UsageError.at(path, current.line, 'this is not a Dockerfile instruction.');
      open = goesOn ? current : undefined;
      if (!goesOn && /^(?:RUN|COPY|ADD)$/.test(current.keyword)) {
        hereDocuments = splitWords(current.rest).flatMap((word) => /^\d*<<-?([a-z_][\w.-]*)$/i.exec(word)?.[1] ?? []);
      }
    }
  }
  return instructions;
}

function startOf(
  image: string | undefined,
  parent: Stage | undefined,
  cite: (summary: string) => Evidence,
): Omit<Stage, 'from'> {
  if (parent) return { ...parent, created: new Map(parent.created), environment: [...parent.environment] };
  const account =
    image === 'scratch'
      ? { value: accountOf('0'), evidence: cite('an image from scratch with no USER runs as root') }
      : { value: undefined, evidence: cite("there is no USER, and the base image's user is not known") };
  return { account, created: new Map(), environment: [] };
}

function entriesOf(keyword: string, words: string[], cite: (summary: string) => Evidence): Entry[] {
  const [first = '', ...others] = words;
  const isOldForm = keyword === 'ENV' && !first.includes('=');
  const pairs = isOldForm ? [[first, others.join(' ')] as const] : words.map(splitAssignment);
  return pairs.map(([name, value]) => ({
    name,
    form: value === undefined ? 'reference' : 'literal',
    value: value ?? 'a build argument',
    evidence: cite(`${keyword} ${name}`),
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

function userOf(written: string, { created }: Stage, cite: (summary: string) => Evidence): Fact<Account> {
  const account = accountOf(written);
  if (isUnresolved(account.name ?? '')) {
    return { value: undefined, evidence: cite(`USER is ${written}, which the file alone does not resolve`) };
  }
  return {
    value: { ...account, isRoot: account.isRoot ?? created.get(account.name ?? '') },
    evidence: cite(`USER is ${written}`),
  };
}

function workloadOf({ from, account, environment, entryPoint, command: last }: Stage, path: string): Workload {
  const unknown = { value: undefined, evidence: { ...from, summary: 'an image does not say how it is run' } };
  const value = [...(entryPoint?.value ?? []), ...(last?.value ?? [])];
  const place = last ?? entryPoint;
  const command = place && { value, evidence: place.evidence };
  return {
    ...unknownConfinement(`The image of ${basename(path)}`, unknown.evidence),
    kind: 'dockerfile',
    name: basename(path),
    evidence: from,
    account,
    command,
    transport: transportIn(command),
    environment,
    environmentFiles: [],
    secretReferences: [],
    replicas: unknown,
    openings: [unknown],
  };
}
