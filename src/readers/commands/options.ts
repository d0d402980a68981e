/** The one parser of options. What a tool's options are, and where they end, is in its table. */
import { oncePer } from '../../model/lookup.ts';

export interface Option {
  /** The first of its spellings in the table. */
  flag: string;
  value?: string;
}

/** White space parts the options, and `|` the spellings of one. */
export interface OptionTable {
  /** They take a value only after `=`. */
  switches: string;
  values?: string;
  /** Families of switches, and of options with a value, that are too large to list. */
  switchFamily?: RegExp;
  valueFamily?: RegExp;
  /** How many more words an option takes after its value, at most. They are passed over. */
  furtherValues?: Record<string, number>;
  /** The tool also reads options after an operand, up to `--`. */
  isInterspersed?: boolean;
  /** npm's habits: `--no-` negates, a switch takes a following `true` or `false`, and no value is joined to a letter. */
  isNpm?: boolean;
}

export interface Arguments {
  options: Option[];
  /** The names of the options that the table lacks. They hold no value, so a report may show them. */
  unknown: string[];
  operands: string[];
  /** An unknown option may take a value or not. These are the operands in the less likely case, if they differ. */
  otherOperands?: string[];
}

/** It stands in `unknown` for a variable where an option may stand. */
export const A_VARIABLE = 'a variable';

const MAX_BUNDLED = 20;

interface Definition {
  flag: string;
  takesValue: boolean;
}

const spellingsIn = oncePer(({ switches, values = '' }: OptionTable) => {
  const listed = (list: string, takesValue: boolean): [string, Definition][] =>
    (list.match(/\S+/g) ?? []).flatMap((entry) => {
      const spellings = entry.split('|');
      return spellings.map((spelling): [string, Definition] => [spelling, { flag: spellings[0] ?? '', takesValue }]);
    });
  return new Map([...listed(switches, false), ...listed(values, true)]);
});

/** For a subcommand that takes the tool's options after its operands too. */
export const interspersed = oncePer((table: OptionTable): OptionTable => ({ ...table, isInterspersed: true }));
const untilOperand = oncePer((table: OptionTable): OptionTable => ({ ...table, isInterspersed: false }));

function definitionOf(flag: string, table: OptionTable): Definition | undefined {
  const spellings = spellingsIn(table);
  const listed = spellings.get(flag);
  if (listed) return listed;
  if (table.valueFamily?.test(flag)) return { flag, takesValue: true };
  const isNegated = table.isNpm && spellings.get(flag.replace(/^--no-/, '--'))?.takesValue === false;
  return isNegated || table.switchFamily?.test(flag) ? { flag, takesValue: false } : undefined;
}

/** `--flag=value`, or the two in one word, as people write them in a list of arguments. */
export function splitOption(word: string): Option {
  const [, flag = word, value] = /^(-[^=\s]+)[=\s](.*)$/s.exec(word) ?? [];
  return { flag, value };
}

/** The options in one word: `-iv/a:/b` is `-i`, and `-v` with a value. */
function optionsInWord(word: string, table: OptionTable): Option[] {
  const whole = splitOption(word);
  if (word.startsWith('--') || definitionOf(whole.flag, table)) return [whole];
  const letters: Option[] = [];
  for (let index = 1; index < word.length; index += 1) {
    if (index > MAX_BUNDLED) return [{ flag: '-' }];
    const flag = `-${word[index]}`;
    const definition = definitionOf(flag, table);
    const rest = word.slice(index + 1);
    if (rest === '' || (definition?.takesValue === false && !rest.startsWith('='))) letters.push({ flag });
    else if (table.isNpm && !rest.startsWith('=')) return [{ flag: '-', value: whole.value }];
    else if (!definition && definitionOf(`-${rest[0]}`, table) && /^[a-z]{1,4}$/i.test(rest)) letters.push({ flag });
    else return [...letters, { flag, value: rest.replace(/^[=\s]/, '') }];
  }
  return letters;
}

/** The whole word is a variable or a substitution, which may stand for any number of words. */
export function isVariable(word: string): boolean {
  return /^(?:\$\$?(?:\w+|[@*]|\{[^}]*\}|\(.*\))|`.*`|%\w+%)$/s.test(word);
}

function nameToShow(flag: string): string {
  return /^(?:-[a-zA-Z]|--[a-z][a-z\d.-]{0,40})$/.test(flag) ? flag : 'an option';
}

function pastValues(words: string[], start: number, count = 0): number {
  let index = start;
  while (index < start + count && words[index]?.startsWith('-') === false) index += 1;
  return index;
}

/** `isGreedy`: an unknown option takes the next word, and a variable stands for options. */
function scan(words: string[], table: OptionTable, isGreedy: boolean): Arguments {
  const read: Arguments = { options: [], unknown: [], operands: [] };
  let index = 0;
  for (let word = words[0]; word !== undefined; word = words[index]) {
    const isOption = word.startsWith('-') && word !== '-';
    const mayBeOptions = isGreedy && !table.isInterspersed && isVariable(word) && !/image|package/i.test(word);
    if (!isOption && !mayBeOptions && !table.isInterspersed) break;
    index += 1;
    if (word === '--') break;
    if (mayBeOptions) read.unknown.push(A_VARIABLE);
    else if (!isOption) read.operands.push(word);
    const inWord = isOption ? optionsInWord(word, table) : [];
    for (const written of inWord) {
      const definition = definitionOf(written.flag, table);
      const next = written.value === undefined && written === inWord.at(-1) ? words[index] : undefined;
      const takesNext = definition
        ? definition.takesValue || (table.isNpm && isTruthValue(next))
        : isGreedy && !next?.startsWith('-');
      if (takesNext && next !== undefined) index += 1;
      if (definition) index = pastValues(words, index, table.furtherValues?.[definition.flag]);
      const value = takesNext ? (written.value ?? next) : written.value;
      // To npm, any other value of a switch is an operand.
      const isMisused = table.isNpm && !definition?.takesValue && value !== undefined && !isTruthValue(value);
      if (definition && !isMisused) read.options.push({ flag: definition.flag, value });
      else read.unknown.push(nameToShow(written.flag));
    }
  }
  return { ...read, operands: [...read.operands, ...words.slice(index)] };
}

function isTruthValue(word = ''): boolean {
  return ['true', 'false', 'always'].includes(word);
}

/** It has a scope, a version, a digest or an owner, as `@a/b`, `a==1`, `a@1` and `a/b` do. */
function isReference(word = ''): boolean {
  return /^@?\w[\w.-]*(?::\d+)?(?:\/\w|==|@(?:\d|latest$|sha256:))/.test(word);
}

/** `earlier` is what stood before a subcommand. */
export function readOptions(words: string[], table: OptionTable, earlier?: Arguments): Arguments {
  const greedy = scan(words, table, true);
  const modest = greedy.unknown.length > 0 ? scan(words, table, false) : greedy;
  // The words after a package or an image are the server's own, and must not be blamed on the tool.
  const endsAtReference = !table.isInterspersed && isReference(modest.operands[0]) && !isReference(greedy.operands[0]);
  // A reading that leaves nothing to run is not the one that was meant.
  const [read, other] =
    greedy.operands.length === 0 ? [modest, modest] : endsAtReference ? [modest, greedy] : [greedy, modest];
  return {
    options: [...(earlier?.options ?? []), ...read.options],
    unknown: [...new Set([...(earlier?.unknown ?? []), ...read.unknown])],
    operands: read.operands,
    otherOperands: read.operands.length === other.operands.length ? undefined : other.operands,
  };
}

/** The first of these subcommands that the words hold, such as `tool run`. Its operands are the words after it. */
export function readSubcommand(
  words: string[],
  table: OptionTable,
  subcommands: string[],
  earlier?: Arguments,
): (Arguments & { subcommand: string }) | undefined {
  const read = readOptions(words, untilOperand(table), earlier);
  for (const [verb = '', ...operands] of [read.operands, read.otherOperands ?? read.operands]) {
    const before = { ...read, operands, otherOperands: undefined };
    if (subcommands.includes(verb)) return { ...before, subcommand: verb };
    const deeper = subcommands.flatMap((name) => (name.startsWith(`${verb} `) ? name.slice(verb.length + 1) : []));
    const inner = deeper.length > 0 ? readSubcommand(operands, table, deeper, before) : undefined;
    if (inner) return { ...inner, subcommand: `${verb} ${inner.subcommand}` };
  }
  return undefined;
}

export function valuesOf(options: Option[], ...flags: string[]): string[] {
  return options.flatMap(({ flag, value }) => (flags.includes(flag) && value !== undefined ? [value] : []));
}

/** Whether one of these options is given, and not switched off by its value. */
export function isGiven(options: Option[], ...flags: string[]): boolean {
  return flags.some((wanted) => {
    const last = options.findLast(({ flag }) => flag === wanted);
    return last !== undefined && !/^(?:false|f|0)$/i.test(last.value ?? '');
  });
}

/** Why a command with these unknown options is unread, as a clause. None if there are none. */
export function unreadOptions(program: string, { unknown }: Pick<Arguments, 'unknown'>): string[] {
  return unknown.map((name) =>
    name === A_VARIABLE ? `a variable may add options to ${program}` : `${program} has ${name}, which is not known`,
  );
}
