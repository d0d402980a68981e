/** The calls of 5.2.2 that create and use state handles, with the operator's two tools. */

import {
  activeTool,
  auth,
  defineKeys,
  type Exchange,
  halt,
  INPUT,
  mcp,
  operator,
  probes,
  replyReader,
  requireAnswer,
  requireSuccess,
  server,
  source,
  undecided,
} from '../../../src/check.ts';

export const keys = defineKeys({
  tools: {
    createHandle: 'A harmless tool that returns a state handle; `map.reply.handle` finds it.',
    useHandle: ({ text, tool }) =>
      tool({
        handleArgument: text.describe('The argument that takes the handle.'),
      }).describe('A harmless tool that takes such a handle, and can do so more than once.'),
  },
  declare: { handles: '`false`: no tool issues a state handle.' },
  probe: { expiredHandle: 'A state handle of the first identity that has lapsed.' },
  config: { handleLifetime: 'How long a state handle lasts.' },
  reply: { handle: 'The state handle in a reply of `tools.createHandle`.' },
});

const SAMPLES = 4;

type Handle = string | number;

export const issuesHandles = operator.unlessRuledOut(keys.declare.handles, 'no tool issues a state handle');

const issuer = source({
  needs: { issuesHandles, tool: activeTool(keys.tools.createHandle), read: replyReader(keys.reply.handle) },
  announce: ({ settings }) =>
    keys.givenIn(settings).tools.createHandle &&
    `create ${SAMPLES + 1} state handles, and leave them to expire (5.2.2)`,
  collect({ tool, read }, { secrets }) {
    const mapping = INPUT.setting('map.reply.handle');
    if (!read) halt(undecided('The settings do not say where a reply holds the handle.', mapping));
    /** The handle is undefined if the call did not succeed. */
    return async (session: mcp.Session, note?: string): Promise<{ creation: Exchange; handle?: Handle }> => {
      const creation = await session.send(tool.call({ note }));
      if (!creation.is('completed')) return { creation };
      const handle = read(creation);
      if ((typeof handle !== 'string' || handle === '') && typeof handle !== 'number') {
        halt(undecided(`The filter finds no handle in the reply to ${creation.label}.`, mapping, creation));
      }
      secrets.shorten(String(handle));
      return { creation, handle };
    };
  },
});

const user = source({
  needs: { issuesHandles, tool: activeTool(keys.tools.useHandle) },
  collect:
    ({ tool }) =>
    (handle: Handle, changes?: Partial<mcp.Call>): mcp.Call =>
      tool.call({ ...changes, arguments: { ...tool.arguments, [tool.handleArgument]: handle } }),
});

/** Fresh handles of the first identity. The last is the one in use, since a new handle may end an earlier one. */
export const freshHandles = source({
  needs: { create: issuer, server },
  async collect({ create, server: { session } }) {
    const fresh: { creation: Exchange; handle: Handle }[] = [];
    while (fresh.length < SAMPLES) {
      const { creation, handle = '' } = await create(session);
      requireSuccess(creation);
      fresh.push({ creation, handle });
    }
    return fresh;
  },
});

const ownUse = source({
  needs: { freshHandles, use: user, server },
  async collect({ freshHandles: fresh, use, server: { session } }) {
    const handle = fresh.at(-1)?.handle ?? '';
    const control = await session.send(use(handle, { note: 'with our own handle' }));
    requireSuccess(control);
    return { handle, control };
  },
});

export const useWithoutToken = source({
  needs: { ownUse, use: user, server },
  collect: async ({ ownUse: { handle, control }, use, server: { session } }) => ({
    control,
    probe: await session.send(use(handle, { as: 'anonymous', note: 'with the handle and no token' })),
  }),
});

export const useByOther = source({
  needs: { issuesHandles, ownUse, twoIdentities: auth.twoIdentities, create: issuer, use: user, server },
  collect: ({ ownUse: { handle }, create, use, server: live }) =>
    probes.inOwnSession(
      live,
      async (other) => {
        const own = await create(other, 'by the second identity');
        const probe = await other.send(use(handle, { note: "by the second identity, with the first's handle" }));
        // After the probe, so that it also shows that this identity was still being served.
        const control =
          own.handle === undefined
            ? own.creation
            : await other.send(use(own.handle, { note: 'by the second identity, with its own handle' }));
        requireAnswer(control);
        if (!control.is('completed'))
          halt(undecided(`${control.description}.`, `${INPUT.otherToken} of someone who may use these tools`, control));
        return { control, probe, again: await live.session.send(use(handle, { note: 'by the owner again' })) };
      },
      { as: 'otherToken' },
    ),
});

export const useOfExpired = source({
  needs: { issuesHandles, expired: operator.probeInput(keys.probe.expiredHandle), ownUse, use: user, server },
  async collect({ expired, ownUse: { handle, control }, use, server: { session, confirmRefusals } }, { secrets }) {
    secrets.shorten(expired);
    const lapsed = typeof handle === 'number' ? Number(expired) : expired;
    const probe = await session.send(use(lapsed, { note: 'with a lapsed handle' }));
    await confirmRefusals([probe], use(handle));
    return { control, probe };
  },
});
