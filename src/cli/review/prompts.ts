import { PassThrough } from 'node:stream';
import * as clack from '@clack/prompts';
import { Interrupted, UsageError } from '../../model/errors.ts';
import { Page, pageOptionsFor } from '../../report/text/page.ts';
import type { Context } from '../context.ts';

/** Says what is wrong with an answer, if anything. */
type Validator = (answer: string) => string | undefined;

/**
 * Questions at the terminal, on stderr, so that stdout holds the report alone. Ctrl-C or a closed terminal
 * throws `Interrupted`.
 */
export class Prompts {
  readonly #closed = new AbortController();

  constructor(private readonly context: Context) {
    if (!context.stdin.isTTY || !context.stderr.isTTY) {
      throw new UsageError('--interactive needs a terminal. Without one, give the answers with --attestations.');
    }
    for (const event of ['end', 'error']) context.stdin.on(event, () => this.#closed.abort());
  }

  show(draw: (page: Page) => void): void {
    const { stderr, env } = this.context;
    const page = new Page(pageOptionsFor(stderr, env));
    draw(page);
    stderr.write(`\n${page.flush()}`);
  }

  /** The first of the choices is what Enter alone picks. */
  async choose<Choice extends string>(message: string, choices: Record<Choice, string>): Promise<Choice> {
    const options = Object.entries<string>(choices).map(([value, label]) => ({ value, label }));
    return (await this.#ask((streams) => clack.select({ ...streams, message, options }))) as Choice;
  }

  /** The suggestion is what Enter alone answers. */
  async text(message: string, suggestion = '', check?: Validator): Promise<string> {
    const read = (typed = ''): string => typed.trim() || suggestion;
    const validate = (typed?: string): string | undefined =>
      read(typed) === '' ? 'This needs an answer.' : check?.(read(typed));
    const defaults = { placeholder: suggestion, defaultValue: suggestion };
    return read(await this.#ask((streams) => clack.text({ ...streams, ...defaults, message, validate })));
  }

  /** Masked. Enter alone answers undefined. */
  async secret(message: string, check?: Validator): Promise<string | undefined> {
    const validate = (typed = ''): string | undefined => check?.(typed.trim());
    const typed = await this.#ask((streams) => clack.password({ ...streams, message, validate, clearOnError: true }));
    return typed.trim() || undefined;
  }

  async #ask(prompt: (streams: clack.CommonOptions) => Promise<string | symbol>): Promise<string> {
    const { stdin, stderr, interrupt } = this.context;
    const signal = AbortSignal.any([interrupt, this.#closed.signal]);
    // The prompt would rethrow the errors of a closed terminal where nothing can catch them.
    const input = Object.assign(new PassThrough(), {
      isTTY: true,
      setRawMode: (isRaw: boolean) => stdin.setRawMode?.(isRaw),
    });
    const answer = await prompt({ input: stdin.pipe(input, { end: false }), output: stderr, signal });
    stdin.unpipe(input);
    if (typeof answer === 'symbol') throw new Interrupted();
    return answer;
  }
}
