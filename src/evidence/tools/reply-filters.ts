import { source, sourcePerKey } from '../../define/source.ts';
import { UsageError } from '../../model/errors.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { FilterError, loadJq } from '../../readers/jq.ts';
import { givenValue, type KeyOf } from '../../settings/key-groups.ts';

/** Reads a JSON-RPC response with the operator's filter: its first output, or undefined. */
type ReplyReader = (exchange: Exchange) => unknown;

/** The reader for `map.reply.<key>`; undefined if the settings have no such filter. */
export const replyReader = sourcePerKey((key: KeyOf<'reply'>) =>
  source({
    async collect(_, { target }): Promise<ReplyReader | undefined> {
      const filter = givenValue(target, 'reply', key) as string | undefined;
      if (filter === undefined) return undefined;
      const jq = await loadJq();
      return ({ response }) => {
        try {
          // A reply of another shape is simply no match; a filter that cannot compile or end is the operator's.
          return response && jq.run(`try (${filter}\n)`, JSON.stringify(response))[0];
        } catch (error) {
          if (!(error instanceof FilterError)) throw error;
          throw new UsageError(`The filter map.reply.${key} failed: ${error.message}.`);
        }
      };
    },
  }),
);

export type DenialTest = (exchange: Exchange) => boolean;

/** Recognises a denial: HTTP 403, or a reply that `map.reply.denied` matches. MCP has no error code for one. */
export const denialTest = source({
  needs: { read: replyReader('denied') },
  collect({ read }): DenialTest {
    return (exchange) => exchange.status === 403 || read?.(exchange) === true;
  },
});
