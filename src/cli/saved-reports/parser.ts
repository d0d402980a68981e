/** Parses a report as its bytes arrive, and hands over one server at a time. */
import { JSONParser } from '@streamparser/json';
import { UsageError } from '../../model/errors.ts';

/** For one server, and for what stands before or after the servers. A scan writes about 0.25 MiB and 15,000 tokens. */
const MAX_PART_MIB = 32;
const MAX_PART_TOKENS = 1_000_000;

export class BadJson extends Error {}

/**
 * The outline is the report as far as it was read, with an empty list of servers. `take` says whether it accepted the
 * server: one that it did not goes on counting against the limits.
 */
export async function parseReport(
  chunks: Iterable<Buffer> | AsyncIterable<Buffer>,
  path: string,
  take: (server: unknown) => boolean,
): Promise<{ outline: unknown; overLimit?: UsageError }> {
  const parser = new JSONParser({ paths: ['$', '$.*', '$.servers.*'], stringBufferSize: 4096 });
  let outline: unknown;
  let part = { bytes: 0, tokens: 0 };
  let serverLists = 0;
  let offset = 0;
  let hasAllBytes = false;
  parser.onToken = (token) => {
    offset = token.offset;
    part.tokens += 1;
  };
  parser.onValue = ({ value, key, parent, stack }) => {
    outline = stack.length === 0 ? value : (stack[1]?.value ?? parent);
    if (stack.length === 1 && key === 'servers') serverLists += 1;
    if (serverLists > 1) throw new UsageError(`${path}: "servers" is listed twice.`);
    if (stack.length !== 2 || !Array.isArray(parent)) return;
    parent.pop();
    if (take(value)) part = { bytes: 0, tokens: 0 };
  };
  parser.onError = (error) => {
    if (error instanceof UsageError || error instanceof BadJson) throw error;
    // The parser's own message quotes the file.
    throw new BadJson(hasAllBytes ? 'it was cut short' : `the mistake is near byte ${offset}`);
  };
  // The limits are looked at between chunks, so a chunk must be small beside them.
  for await (const chunk of chunks) {
    part.bytes += chunk.length;
    parser.write(chunk);
    if (part.bytes > MAX_PART_MIB * 2 ** 20 || part.tokens > MAX_PART_TOKENS) {
      const limit = `${MAX_PART_MIB} MiB or ${MAX_PART_TOKENS.toLocaleString('en')} JSON tokens`;
      const problem = `a server, or the rest of the report, is over the limit of ${limit}.`;
      return { outline, overLimit: new UsageError(`${path}: ${problem}`) };
    }
  }
  hasAllBytes = true;
  if (!parser.isEnded) parser.end();
  return { outline };
}
