/** Cuts a Dockerfile into instructions, flags and here-documents, at the places where BuildKit does. */

import { UsageError } from '../../model/errors.ts';
import { parseJson } from '../../model/json.ts';
import { splitWords } from '../commands/shell-words.ts';
import type { TextFile } from '../files.ts';
import { splitAssignment } from './command-line.ts';
import { Directive } from './directives.ts';

/** BuildKit's own limit. */
const MAX_LINE_LENGTH = 65_535;
const MAX_INSTRUCTIONS = 10_000;
const PARSER_DIRECTIVES = ['syntax', 'escape', 'check'];
const WITH_HERE_DOCUMENTS = ['RUN', 'COPY', 'ADD'];

export interface HereDocument {
  name: string;
  lines: Directive[];
}

/** The words of the form `["a", "b"]`. Any other text is a shell line. */
export function listIn(text: string): string[] | undefined {
  const list = text.startsWith('[') && parseJson(text);
  return Array.isArray(list) && list.every((word) => typeof word === 'string') ? list : undefined;
}

/** Its value is what follows the keyword and the flags. */
export class Instruction extends Directive {
  flags: [name: string, value: string | undefined][] = [];
  hereDocuments: HereDocument[] = [];
  /** It follows ONBUILD, so it runs in the stages that start from this one. */
  isTrigger = false;

  get list(): string[] | undefined {
    return listIn(this.value);
  }

  override get words(): string[] {
    return this.list ?? super.words;
  }

  valuesOf(flag: string): string[] {
    return this.flags.flatMap(([name, value]) => (name === flag ? (value ?? []) : []));
  }
}

/** A lone CR ends a line only in a file that has no LF. Elsewhere BuildKit takes it for a space. */
function linesOf({ path, text }: TextFile): string[] {
  const lines = text.split(text.includes('\n') ? /\r?\n/ : '\r');
  const tooLong = lines.findIndex(({ length }) => length > MAX_LINE_LENGTH);
  if (tooLong >= 0) throw UsageError.at(path, tooLong + 1, 'this line is over the 64 KiB that Docker allows.');
  return lines;
}

/** They count only at the very top, before any other comment or empty line. */
function parserDirectivesOf(lines: string[], path: string): Directive[] {
  const found: Directive[] = [];
  for (const [index, line] of lines.entries()) {
    const [, name = '', value = ''] = /^#\s*(\w+)\s*=(.+)$/.exec(line.trim()) ?? [];
    if (!PARSER_DIRECTIVES.includes(name.toLowerCase())) break;
    found.push(new Directive(name.toLowerCase(), value.trim(), path, index + 1));
  }
  return found;
}

function firstWordOf(text: string): [word: string, rest: string] {
  const [word = ''] = /^\S*/.exec(text) ?? [];
  return [word, text.slice(word.length).trim()];
}

function instructionOf(text: string, path: string, line: number): Instruction {
  const outer = firstWordOf(text.trim());
  const isTrigger = outer[0].toUpperCase() === 'ONBUILD';
  const [keyword, rest] = isTrigger ? firstWordOf(outer[1]) : outer;
  const written = [...rest.matchAll(/--(?:"[^"]*"|'[^']*'|\S)*\s*/gy)].map(([flag]) => flag).join('');
  const flags = splitWords(written).filter((flag) => flag !== '--');
  const instruction = new Instruction(keyword.toUpperCase(), rest.slice(written.length), path, line);
  return Object.assign(instruction, { isTrigger, flags: flags.map((flag) => splitAssignment(flag.slice(2))) });
}

/** Words with their quotes. The space after `<<` parts nothing, and a quote that stays open leaves no words at all. */
function rawWordsOf(line: string): string[] {
  const words = [''];
  for (const [token] of line.matchAll(/'[^']*'|"(?:\\.|[^"\\])*"?|\\.|<<\s*|[^]/g)) {
    if (token === "'" || (token.startsWith('"') && !/."$/s.test(token))) return [];
    if (token.trim() === '') words.push('');
    else words[words.length - 1] += token;
  }
  return words;
}

function delimitersOf({ key, value, list }: Instruction): { name: string; dropsTabs: boolean }[] {
  if (!WITH_HERE_DOCUMENTS.includes(key) || list || !value.includes('<<')) return [];
  return rawWordsOf(value).flatMap((word) => {
    const [, dash, written = ''] = /^\d*<<(-?)([^<]*)$/.exec(word) ?? [];
    const [name] = splitWords(written.replace(/^(\s*)\\(?=\w)/, '$1'));
    return name ? { name, dropsTabs: dash === '-' } : [];
  });
}

/** `frontend` is the `# syntax=` line. */
export function parseDockerfile(file: TextFile): { frontend?: Directive; instructions: Instruction[] } {
  const lines = linesOf(file);
  const directives = parserDirectivesOf(lines, file.path);
  const mark = directives.find(({ key }) => key === 'escape')?.value ?? '\\';
  let position = 0;

  const readContinued = (): string => {
    let text = '';
    while (position < lines.length) {
      const line = (lines[position++] ?? '').trimEnd();
      if (line === '' || line.trimStart().startsWith('#')) {
        if (text === '') return '';
      } else if (line.endsWith(mark) && !line.endsWith(mark + mark)) text += line.slice(0, -1);
      else return text + line;
    }
    return text;
  };
  const readBody = (instruction: Instruction, name: string, dropsTabs: boolean): HereDocument => {
    const body: Directive[] = [];
    while (position < lines.length) {
      const written = lines[position++] ?? '';
      const line = dropsTabs ? written.replace(/^\t+/, '') : written;
      if (line === name) return { name, lines: body };
      body.push(new Directive(instruction.key, line, file.path, position));
    }
    throw instruction.invalid('this here-document never ends. Its last line must be the delimiter, with no spaces.');
  };

  const instructions: Instruction[] = [];
  while (position < lines.length) {
    const line = position + 1;
    const text = readContinued();
    if (text.trim() === '') continue;
    const instruction = instructionOf(text, file.path, line);
    instruction.hereDocuments = delimitersOf(instruction).map(({ name, dropsTabs }) =>
      readBody(instruction, name, dropsTabs),
    );
    if (instructions.push(instruction) > MAX_INSTRUCTIONS)
      throw instruction.invalid(`the file is over the limit of ${MAX_INSTRUCTIONS} instructions.`);
  }
  return { frontend: directives.find(({ key }) => key === 'syntax'), instructions };
}

/** The lines of a script, with those that end in a backslash joined to the next. */
export function scriptLinesOf({ lines }: HereDocument): Directive[] {
  const script: Directive[] = [];
  let start: Directive | undefined;
  let text = '';
  for (const line of lines) {
    if (!start && /^\s*(?:#|$)/.test(line.value)) continue;
    start ??= line;
    const isContinued = line.value.endsWith('\\') && line !== lines.at(-1);
    text += isContinued ? line.value.slice(0, -1) : line.value;
    if (isContinued) continue;
    script.push(start.withValue(text));
    [start, text] = [undefined, ''];
  }
  return script;
}
