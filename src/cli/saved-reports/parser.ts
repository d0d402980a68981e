/** Parses a report as its bytes arrive, and hands over one server at a time. */
import { JSONParser } from '@streamparser/json';
import { UsageError } from '../../model/errors.ts';

/** For one server, and for what stands before or after the servers. A scan writes about 0.25 MiB and 15,000 tokens. */
const MAX_PART_MIB = 32;
const MAX_PART_TOKENS = 1_000_000;

export class BadJson extends Error {}

export class OverLimit extends UsageError {}

export class ReportParser {
  /** The report as far as it has been read, with an empty list of servers. */
  outline: unknown;
  readonly #parser = new JSONParser({ paths: ['$', '$.*', '$.servers.*'], stringBufferSize: 4096 });
  #serverLists = 0;
  #bytes = 0;
  #tokens = 0;
  #offset = 0;
  #hasAllBytes = false;

  /** `take` says whether it accepted the server. One that it did not goes on counting against the limits. */
  constructor(
    private readonly path: string,
    take: (server: unknown) => boolean,
  ) {
    this.#parser.onToken = ({ offset }) => {
      this.#offset = offset;
      this.#tokens += 1;
    };
    this.#parser.onValue = ({ value, key, parent, stack }) => {
      this.outline = stack.length === 0 ? value : (stack[1]?.value ?? parent);
      if (stack.length === 1 && key === 'servers' && (this.#serverLists += 1) > 1) {
        throw UsageError.at(path, undefined, '"servers" is listed twice.');
      }
      if (stack.length !== 2 || !Array.isArray(parent)) return;
      parent.pop();
      if (take(value)) [this.#bytes, this.#tokens] = [0, 0];
    };
    this.#parser.onError = (error) => {
      if (error instanceof UsageError || error instanceof BadJson) throw error;
      // The parser's own message quotes the file.
      throw new BadJson(this.#hasAllBytes ? 'it was cut short' : `the mistake is near byte ${this.#offset}`);
    };
  }

  /** The limits are looked at between chunks, so a chunk must be small beside them. */
  write(chunk: Uint8Array): void {
    this.#bytes += chunk.length;
    this.#parser.write(chunk);
    if (this.#bytes > MAX_PART_MIB * 2 ** 20 || this.#tokens > MAX_PART_TOKENS) {
      const limit = `${MAX_PART_MIB} MiB or ${MAX_PART_TOKENS.toLocaleString('en')} JSON tokens`;
      throw new OverLimit(`${this.path}: a server, or the rest of the report, is over the limit of ${limit}.`);
    }
  }

  end(): void {
    this.#hasAllBytes = true;
    if (!this.#parser.isEnded) this.#parser.end();
  }
}
