/** The state handles of 5.2.2: how they are made, and their use by each kind of caller. */
import {
  activeTool,
  auth,
  defineKeys,
  type Evidence,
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
  setting,
  source,
  types,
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
  config: { handleLifetime: setting(types.duration('seconds'), 'How long a state handle lasts.') },
  reply: { handle: 'The state handle in a reply of `tools.createHandle`.' },
});

const SAMPLES = 4;

type Handle = string | number;

export const handlesInSettings = source({
  collect(_, { target: { settings, citeSetting } }): Evidence | undefined {
    const { tools, probe } = keys.givenIn(settings);
    const role = (['createHandle', 'useHandle'] as const).find((key) => tools[key]);
    if (role) return citeSetting(['tools', role], `tools.${role} names a tool with a handle`);
    return probe.expiredHandle ? citeSetting(['probe', 'expiredHandle'], 'a lapsed handle is given') : undefined;
  },
});

export const noHandles = operator.ruledOut(keys.declare.handles, 'no tool issues a state handle', [handlesInSettings]);

const issuer = source({
  needs: { tool: activeTool(keys.tools.createHandle), read: replyReader(keys.reply.handle) },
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
    return { handles: fresh.map(({ handle }) => handle), creations: fresh.map(({ creation }) => creation) };
  },
});

/** The owner's use of a handle: the control of every other use. */
const ownUse = source({
  needs: { freshHandles, tool: activeTool(keys.tools.useHandle), server },
  async collect({ freshHandles: { handles }, tool, server: { session } }) {
    const use = (value: Handle, note?: string): mcp.Call =>
      tool.call({ arguments: { ...tool.arguments, [tool.handleArgument]: value }, note });
    const handle = handles.at(-1) ?? '';
    const control = await session.send(use(handle, 'with our own handle'));
    requireSuccess(control);
    return { handle, control, use };
  },
});

export const useWithoutToken = source({
  needs: { ownUse, server },
  collect: async ({ ownUse: { handle, control, use }, server: { session } }) => ({
    control,
    probe: await session.send({ ...use(handle, 'with the handle and no token'), as: 'anonymous' }),
  }),
});

export const useByOther = source({
  needs: { ownUse, twoIdentities: auth.twoIdentities, create: issuer, server },
  collect: ({ ownUse: { handle, use }, create, server: live }) =>
    probes.inNewSession(live, { as: 'otherToken' }, async (other) => {
      const note = 'by the second identity';
      const own = await create(other, note);
      const probe = await other.send(use(handle, `${note}, with the first's handle`));
      // After the probe, so that it also shows that this identity was still being served.
      const control =
        own.handle === undefined ? own.creation : await other.send(use(own.handle, `${note}, with its own handle`));
      requireAnswer(control);
      if (!control.is('completed'))
        halt(undecided(`${control.description}.`, `${INPUT.otherToken} of someone who may use these tools`, control));
      return { control, probe, again: await live.session.send(use(handle, 'by the owner again')) };
    }),
});

export const useOfExpired = source({
  needs: { expired: operator.probeInput(keys.probe.expiredHandle), ownUse, server },
  async collect({ expired, ownUse: { handle, control, use }, server: { session, confirmRefusals } }, { secrets }) {
    secrets.shorten(expired);
    const lapsed = typeof handle === 'number' ? Number(expired) : expired;
    const probe = await session.send(use(lapsed, 'with a lapsed handle'));
    await confirmRefusals([probe], use(handle));
    return { control, probe };
  },
});
