/** Manifests with one setting to a line: Dockerfiles and systemd units. */

import { splitWords } from '../commands/shell-words.ts';
import { isUnresolved, type Written } from './model.ts';
import { ManifestNode } from './node.ts';

/** One `Key=value` of a unit, or one instruction of a Dockerfile. */
export class Directive extends ManifestNode {
  declare readonly value: string;

  constructor(
    key: string,
    value: string,
    file: string,
    readonly line: number,
  ) {
    super({ path: file, value: { [key]: value }, lineOf: () => line }, [key]);
  }

  get words(): string[] {
    return splitWords(this.value);
  }

  /** Another value at the same place. */
  withValue(value: string): Directive {
    return new Directive(this.key, value, this.tree.path, this.line);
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

/** The names in an allow list, or in a deny list, which starts with `~`. */
export function namesIn(list: Directive): string[] {
  return splitWords(list.value.replace(/^~/, ''));
}

/** Whether a setting made of such lists lets something through. Its first line sets the default. */
export function letsThrough(lists: Directive[], isMeant: (name: string) => boolean): boolean {
  const deciding = lists.findLast((list) => namesIn(list).some((name) => isMeant(name.replace(/:.*/, ''))));
  return deciding ? !deciding.value.startsWith('~') : (lists[0]?.value.startsWith('~') ?? true);
}
