import { source, sourcePerKey } from '../../define/source.ts';
import { UsageError } from '../../model/errors.ts';
import { canonicalJson, type JsonObject } from '../../model/json.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { doubtAbout } from '../../readers/computed-values.ts';
import { FilterError, type Jq, loadJq } from '../../readers/jq.ts';
import { givenValue, type KeyOf } from '../../settings/key-groups.ts';

/** Reads a JSON-RPC response with the operator's filter: its first output, if that comes from the server's answer. */
type ReplyReader = (exchange: Exchange) => unknown;

/** The reader for `map.reply.<key>`; undefined if the settings have no such filter. */
export const replyReader = sourcePerKey((key: KeyOf<'reply'>) =>
  source({
    async collect(_, scan): Promise<ReplyReader | undefined> {
      const filter = givenValue(scan.target, 'reply', key) as string | undefined;
      if (filter === undefined) return undefined;
      const jq = await loadJq();
      return ({ response }) => {
        if (!response) return undefined;
        try {
          // A reply of another shape is simply no match; a filter that cannot compile or end is the operator's.
          const [output] = jq.run(`try (${filter}\n)`, JSON.stringify(response));
          // "No" and "none" claim nothing, and are rightly also what an empty answer gives.
          if (!output || !isMadeUp(output, filter, response, jq)) return output;
          scan.note(`map.reply.${key} gave a value that does not come from the server's answer, so it was not used.`);
          return undefined;
        } catch (error) {
          if (!(error instanceof FilterError)) throw error;
          throw new UsageError(`The filter map.reply.${key} failed: ${error.message}.`);
        }
      };
    },
  }),
);

/** The output stays the same for an empty answer and for other values. The id is ours, so it is no part of the answer. */
function isMadeUp(output: unknown, filter: string, { jsonrpc, id, ...answer }: JsonObject, jq: Jq): boolean {
  const ofAnswer = `{jsonrpc: ${JSON.stringify(jsonrpc)}, id: ${JSON.stringify(id ?? null)}} + . | first(${filter}\n)`;
  const ifEmpty = jq.run(`try (${ofAnswer})`, '{"result": {}}');
  if (canonicalJson(ifEmpty) !== canonicalJson([output])) return false;
  return doubtAbout(ofAnswer, [output], answer, jq) === 'supplied by the filter';
}

/** `controls` were not denied, so a filter that matches one of them too tells nothing apart. */
export type DenialTest = (exchange: Exchange, ...controls: Exchange[]) => boolean;

/** Recognises a denial: HTTP 403, or a reply that `map.reply.denied` matches. MCP has no error code for one. */
export const denialTest = source({
  needs: { read: replyReader('denied') },
  collect({ read }): DenialTest {
    const matches = (exchange: Exchange): boolean => read?.(exchange) === true;
    return (exchange, ...controls) =>
      exchange.status === 403 ? !exchange.is('completed', 'started') : matches(exchange) && !controls.some(matches);
  },
});
