import { type Source, source, sourcePerKey } from '../../define/source.ts';
import type { JsonObject } from '../../model/json.ts';
import { halt, INPUT, undecided } from '../../model/verdict.ts';
import { type Call, parameterHeaders } from '../../protocol/call.ts';
import { givenValue, type OwnKey, type ValueOf } from '../../settings/key-groups.ts';
import type { Tools } from '../../settings/schema.ts';
import { listSoFar } from '../catalog/lists.ts';
import { server } from '../server/server.ts';

type ToolRole = keyof Tools | OwnKey<'tools', ValueOf<'tools', 'safe'>>;

/** A tool that the operator named, with the rest of what the settings say about it. */
export type ActiveTool<Role extends ToolRole = ToolRole> = ValueOf<'tools', Role> & {
  /** As `tools/list` gives it, if it does. */
  definition?: JsonObject;
  /** A correct call with the operator's arguments, or with others. Further headers and params are added. */
  call(this: void, changes?: Partial<Call> & { arguments?: unknown }): Call;
};

/** For probes that need `--active` and call no tool. */
export const activeMode = source({
  phase: 'active',
  collect(_, { target }) {
    if (!target.active) halt(undecided('This probe has side effects, so it was not sent.', INPUT.active));
  },
});

const toolInRole = sourcePerKey((role: ToolRole) =>
  source({
    phase: 'active',
    needs: { server },
    announce(target) {
      const named = givenValue(target, 'tools', role);
      return named && `call the tool ${named.name} (tools.${role})`;
    },
    async collect(_, scan): Promise<ActiveTool> {
      const named = givenValue(scan.target, 'tools', role);
      if (!named) halt(undecided('This needs a tool to call, and none is named.', INPUT.tool(role)));
      await scan.get(activeMode);
      const definition = (await scan.get(listSoFar('tools'))).items.find(({ name }) => name === named.name);
      return {
        ...named,
        definition,
        call: ({ arguments: values = named.arguments ?? {}, ...changes } = {}) => ({
          method: 'tools/call',
          ...changes,
          params: { ...changes.params, name: named.name, arguments: values },
          headers: { ...parameterHeaders(definition?.inputSchema, values), ...changes.headers },
          note: `of ${named.name}${changes.note ? ` ${changes.note}` : ''}`,
        }),
      };
    },
  }),
);

/** The only way to a real tool: undecided unless the settings name one for the role and `--active` is on. */
export function activeTool<Role extends ToolRole>(role: Role): Source<ActiveTool<Role>> {
  return toolInRole(role) as Source<unknown> as Source<ActiveTool<Role>>;
}
