import { source } from '../../define/source.ts';
import { halt, INPUT, undecided } from '../../model/verdict.ts';
import { probeInput, ruledOut } from '../operator/declarations.ts';
import { requireServed } from '../server/answers.ts';
import { connect } from '../server/connection.ts';
import { httpServer, type Server } from '../server/server.ts';
import { overHttp } from '../server/transport.ts';

export type Backend = Pick<Server, 'session' | 'baseMethod' | 'base' | 'connector'>;

export const AT_BACKEND = 'at the backend';

/** For `unlessDeclared`. Only an intermediary adds `Via`, and a second URL for the server means two ways to it. */
export const noGateway = ruledOut('gateway', 'no gateway stands before the server', [
  source({
    collect(_, { target: { settings, endpoint, citeSetting } }) {
      const named = settings.probe?.backendUrl;
      const isOther = named && endpoint?.kind === 'http' && new URL(named).href !== endpoint.url.href;
      return isOther ? citeSetting(['probe', 'backendUrl'], 'a URL past the gateway is given') : undefined;
    },
  }),
  source({
    needs: { httpServer },
    collect: ({ httpServer: { base } }) =>
      base.headers.via === undefined ? undefined : { ...base.evidence, summary: 'its replies have a Via header' },
  }),
]);

/** The same server past its gateway, once it has served a base request there; undecided if no URL names it. */
export const backend = source({
  needs: { overHttp, url: probeInput('backendUrl') },
  async collect({ url }, scan): Promise<Backend> {
    const { transport, era, baseMethod, session: front, url: scanned } = await scan.get(httpServer);
    if (new URL(url).href === scanned.href) {
      halt(undecided('The scanned URL is the backend itself, so no gateway is on the path.', INPUT.url));
    }
    const { connector } = await connect({ kind: 'http', url: new URL(url) }, scan);
    const session = await connector.open(transport);
    if (era === 'legacy') requireServed(await session.initialize(front.revision, { note: AT_BACKEND }));
    const base = await session.send({ method: baseMethod, note: AT_BACKEND });
    requireServed(base);
    session.control = { method: baseMethod };
    return { session, baseMethod, base, connector };
  },
});
