import type { Secrets } from '../secrets/secrets.ts';

/** What all the servers of a run have in common. A file that many of them name is read once. */
export class SharedInputs {
  readonly #known = new Map<string, unknown>();

  /** `secrets` are hidden in the results of every server. Those of a shared file go there, so that it is searched once. */
  constructor(readonly secrets: Secrets) {}

  /** The first result for this key, which has to name all that the result depends on. */
  once<T>(key: unknown[], make: () => T): T {
    const text = JSON.stringify(key);
    if (!this.#known.has(text)) this.#known.set(text, make());
    return this.#known.get(text) as T;
  }
}
