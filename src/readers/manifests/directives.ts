/** Manifests with one setting to a line: the lines themselves, and the sections of a systemd unit. */

import { UsageError } from '../../model/errors.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import { splitWords } from '../commands/shell-words.ts';
import type { Fact } from '../confinement/model.ts';
import type { TextFile } from '../files.ts';
import { isUnresolved } from './model.ts';

/** One `Key=value` of a unit, or one instruction of a Dockerfile. */
export class Directive {
  constructor(
    readonly key: string,
    readonly value: string,
    readonly file: string,
    readonly line: number,
  ) {}

  get words(): string[] {
    return splitWords(this.value);
  }

  get flag(): boolean | undefined {
    if (/^(?:1|yes|y|true|t|on)$/i.test(this.value)) return true;
    return /^(?:0|no|n|false|f|off)$/i.test(this.value) ? false : undefined;
  }

  get isUnresolved(): boolean {
    return hasPlaceholder(this.value);
  }

  cite(summary: string): Evidence {
    return inFile(this.file, this.line, summary);
  }

  /** The default summary shows the value, so pass another for one that may be secret. */
  fact<Value>(value: Value, summary = `${this.key}=${this.value}`): Fact<Value> & { value: Value } {
    return { value, evidence: this.cite(summary) };
  }

  unknown(summary = `${this.key} is ${quote(this.value)}, which the file alone does not resolve`): Fact<never> {
    return { value: undefined, evidence: this.cite(summary) };
  }

  invalid(problem: string): UsageError {
    return UsageError.at(this.file, this.line, problem);
  }
}

/** A variable, a specifier such as `%i`, or what an installer fills in: `@USER@`, `<user>`, `[USER]`, `__USER__`. */
export function hasPlaceholder(text: string): boolean {
  return isUnresolved(text) || /%[a-z]|@\w+@|<[\w -]+>|^\[[a-z_]+\]$|__[a-z_]+__/i.test(text.replaceAll('%%', ''));
}

/** The settings of one section, over a unit and its drop-ins. */
export class Section {
  readonly directives: Directive[] = [];

  /** `start` is its heading, to cite for what is not set. */
  constructor(readonly start: Directive) {}

  /** Assignments add up, and an empty one clears those before it. */
  all(...keys: string[]): Directive[] {
    return keys.flatMap((key) => {
      const assigned = this.directives.filter((directive) => directive.key === key);
      return assigned.slice(assigned.findLastIndex(({ value }) => value === '') + 1);
    });
  }

  last(key: string): Directive | undefined {
    return this.all(key).at(-1);
  }

  /** The directive, if it is switched on. */
  on(key: string): Directive | undefined {
    const directive = this.last(key);
    return directive?.flag ? directive : undefined;
  }

  byDefault<Value>(value: Value, summary: string): Fact<Value> {
    return { ...this.start.fact(value, summary), isDefault: true };
  }
}

/** The sections of a unit and its drop-ins, by name. */
export function sectionsOf(files: TextFile[]): Map<string, Section> {
  const sections = new Map<string, Section>();
  for (const { path, text } of files) {
    let section: Section | undefined;
    let pending: { text: string; line: number } | undefined;
    for (const [index, line] of [...text.split(/\r\n?|\n/).map((raw) => raw.trim()), ''].entries()) {
      if (/^[#;]/.test(line) || (line === '' && !pending)) continue;
      const whole = { text: (pending?.text ?? '') + line, line: pending?.line ?? index + 1 };
      pending = line.endsWith('\\') ? { ...whole, text: `${whole.text.slice(0, -1)} ` } : undefined;
      if (pending) continue;
      const heading = /^\[([\w-]+)\]$/.exec(whole.text)?.[1];
      const [, key = '', value = ''] = /^([\w.-]+)\s*=(.*)$/s.exec(whole.text) ?? [];
      const directive = new Directive(key, value.trim(), path, whole.line);
      if (heading) {
        section = sections.get(heading) ?? new Section(directive);
        sections.set(heading, section);
      } else if (section && key) section.directives.push(directive);
      else throw directive.invalid('this line of the unit is neither a [Section] nor a Key=value inside one.');
    }
  }
  return sections;
}
