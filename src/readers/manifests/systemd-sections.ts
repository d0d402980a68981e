/** The sections of a unit and its drop-ins, with only the assignments that systemd accepts. */

import type { Evidence } from '../../model/report.ts';
import type { TextFile } from '../files.ts';
import { Directive } from './directives.ts';
import { CLEARED_TOGETHER, isKnownIn, RENAMED, SECTIONS, SWITCHES } from './systemd-keys.ts';

/** The settings of one section, over a unit and its drop-ins. Its own place is its heading, cited for what is unset. */
export class Section extends Directive {
  constructor(
    readonly heading: Directive,
    readonly directives: Directive[] = [],
  ) {
    super(heading.key, '', heading.tree.path, heading.line);
  }

  /** Assignments add up, and an empty one clears those before it. */
  all(...keys: string[]): Directive[] {
    return keys.flatMap((key) => {
      const group = CLEARED_TOGETHER.find((members) => members.includes(key)) ?? [key];
      const assigned = this.directives.filter((directive) => group.includes(directive.key));
      const inForce = assigned.slice(assigned.findLastIndex(({ value }) => value === '') + 1);
      return inForce.filter((directive) => directive.key === key);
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

  without(keys: string[]): Section {
    return new Section(
      this.heading,
      this.directives.filter(({ key }) => !keys.includes(key)),
    );
  }
}

export interface UnitText {
  sections: Map<string, Section>;
  /** Directives and sections that no reader knows. */
  unread: Evidence[];
  /** What looks like a setting, and has no effect. */
  ignored: Evidence[];
}

/** A backslash continues a line only as its very last character, and only if it is not itself escaped. */
function isContinued(line: string): boolean {
  let start = line.length;
  while (line[start - 1] === '\\') start -= 1;
  return (line.length - start) % 2 === 1;
}

function linesOf({ text }: TextFile): { text: string; line: number }[] {
  const lines: { text: string; line: number }[] = [];
  let isOpen = false;
  for (const [index, written] of text.split(/\r\n?|\n/).entries()) {
    if (/^\s*[#;]/.test(written)) continue;
    if (!isOpen) lines.push({ text: '', line: index + 1 });
    isOpen = isContinued(written);
    const last = lines.at(-1);
    if (last) last.text += isOpen ? `${written.slice(0, -1)} ` : written;
  }
  return lines.map((line) => ({ ...line, text: line.text.trim() })).filter((line) => line.text !== '');
}

function isAccepted({ key, value, flag, isUnresolved }: Directive): boolean {
  if (isUnresolved) return true;
  if (key === 'TasksMax') return /^(?:[1-9]\d*|[\d.]+%|infinity|)$/.test(value);
  const words = SWITCHES.get(key);
  return !words || flag !== undefined || words.includes(value);
}

export function readUnitText(files: TextFile[]): UnitText {
  const unit: UnitText = { sections: new Map(), unread: [], ignored: [] };
  const add = (directive: Directive, section: Section | undefined): void => {
    const { key } = directive;
    if (key.startsWith('X-') || section?.key.startsWith('X-')) return;
    const isKnown = (name: string): boolean => isKnownIn(name, key);
    if (section && isKnown(section.key)) {
      if (isAccepted(directive)) section.directives.push(directive);
      else unit.ignored.push(directive.cite(`this value of ${key}`));
    } else if (SECTIONS.some(isKnown)) {
      unit.ignored.push(directive.cite(`${key} outside its section`));
    } else {
      // What stands before the = of a broken line may be a secret.
      const name = /^[A-Za-z]{1,40}$/.test(key) ? `the directive ${key}` : `line ${directive.line}`;
      unit.unread.push(directive.cite(`${name} is not judged`));
    }
  };
  for (const file of files) {
    let section: Section | undefined;
    for (const { text, line } of linesOf(file)) {
      const [heading, at] = [/^\[([^\]]*)\]$/.exec(text)?.[1], text.indexOf('=')];
      const key = text.slice(0, at).trim();
      const directive = new Directive(RENAMED.get(key) ?? key, text.slice(at + 1).trim(), file.path, line);
      if (heading !== undefined) {
        section = unit.sections.get(heading) ?? new Section(new Directive(heading, '', file.path, line));
        unit.sections.set(heading, section);
      } else if (at > 0) add(directive, section);
      else throw directive.invalid('this line of the unit is neither a [Section] nor a Key=value inside one.');
    }
  }
  return unit;
}
