/** Names that differ in more than their letter case. */
export class UniqueNames {
  readonly #taken = new Set<string>();
  readonly #lastNumbers = new Map<string, number>();

  /** False if it was taken already. */
  reserve(name: string): boolean {
    const isFree = !this.#taken.has(name.toLowerCase());
    this.#taken.add(name.toLowerCase());
    return isFree;
  }

  /** The name itself if it is free; else with the qualifier, or a number, in brackets. */
  take(name: string, qualifier: string | undefined): string {
    if (this.reserve(name)) return name;
    if (qualifier !== undefined && this.reserve(`${name} (${qualifier})`)) return `${name} (${qualifier})`;
    let number = (this.#lastNumbers.get(name.toLowerCase()) ?? 1) + 1;
    while (!this.reserve(`${name} (${number})`)) number += 1;
    this.#lastNumbers.set(name.toLowerCase(), number);
    return `${name} (${number})`;
  }
}
