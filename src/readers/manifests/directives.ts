/** Manifests with one setting to a line: the lines themselves, and the sections of a systemd unit. */

import { splitWords } from '../commands/shell-words.ts';
import type { TextFile } from '../files.ts';
import { isUnresolved, type Written } from './model.ts';
import { ManifestNode } from './node.ts';

/** One `Key=value` of a unit, or one instruction of a Dockerfile. */
export class Directive extends ManifestNode {
  declare readonly value: string;

  constructor(key: string, value: string, file: string, line: number) {
    super({ path: file, value: { [key]: value }, lineOf: () => line }, [key]);
  }

  get words(): string[] {
    return splitWords(this.value);
  }

  /** Another value at the same place. */
  withValue(value: string): Directive {
    return new Directive(this.key, value, this.tree.path, this.tree.lineOf(this.path) ?? 1);
  }

  override get flag(): boolean | undefined {
    if (/^(?:1|yes|y|true|t|on)$/i.test(this.value)) return true;
    return /^(?:0|no|n|false|f|off)$/i.test(this.value) ? false : undefined;
  }

  override get isUnresolved(): boolean {
    return hasPlaceholder(this.value);
  }

  /** The default summary shows the value, so pass another for one that may be secret. */
  override fact<Value>(value: Value, summary = `${this.key}=${this.value}`): Written<Value> {
    return super.fact(value, summary);
  }
}

/** A variable, a specifier such as `%i`, or what an installer fills in: `@USER@`, `<user>`, `[USER]`, `__USER__`. */
export function hasPlaceholder(text: string): boolean {
  return isUnresolved(text) || /%[a-z]|@\w+@|<[\w -]+>|^\[[a-z_]+\]$|__[a-z_]+__/i.test(text.replaceAll('%%', ''));
}

/** The settings of one section, over a unit and its drop-ins. Its own place is its heading, cited for what is unset. */
export class Section extends Directive {
  readonly directives: Directive[] = [];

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
        section = sections.get(heading) ?? new Section(heading, '', path, whole.line);
        sections.set(heading, section);
      } else if (section && key) section.directives.push(directive);
      else throw directive.invalid('this line of the unit is neither a [Section] nor a Key=value inside one.');
    }
  }
  return sections;
}
