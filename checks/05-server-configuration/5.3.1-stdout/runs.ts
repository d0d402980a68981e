/** The processes that 5.3.1 starts itself, and the stdout of every process of the scan. */
import { setTimeout as sleep } from 'node:timers/promises';
import {
  activeTool,
  attempt,
  catalog,
  type Exchange,
  mcp,
  offers,
  overStdio,
  probes,
  processHook,
  requireAnswer,
  requireServed,
  requireSuccess,
  type Server,
  server,
  source,
} from '../../../src/check.ts';
import { Transcript } from './transcript.ts';

const SILENCE_MS = { least: 100, atFirst: 5000 };
const UNKNOWN_METHOD_MS = 100;
/** A server may answer before its start is over, and then print that it has reached its database. */
const LEAST_LIFE_MS = 1500;

interface Run {
  transcript: Transcript;
  opening: Exchange;
  /** What it wrote before we sent anything. */
  linesAtStart: number;
  silenceMs: number;
}

const transcripts = source({
  phase: 'start',
  needs: { hook: processHook },
  collect({ hook }): Transcript[] {
    const all: Transcript[] = [];
    hook.watchProcess = () => {
      const transcript = new Transcript(all.length + 1);
      all.push(transcript);
      return transcript;
    };
    return all;
  },
});

function pause({ connector }: Server, milliseconds: number): Promise<void> {
  return sleep(Math.max(0, milliseconds), undefined, { signal: connector.context.signal }).catch(() => {});
}

/**
 * A process of its own, with the real command and environment, from launch to exit. It is sent nothing for a while,
 * then greeted, and then handed to `talk`.
 */
function observe<T>(
  live: Server,
  silenceMs: number,
  talk: (session: mcp.Session, transcript: Transcript) => Promise<T>,
): Promise<Run & { outcome: T }> {
  const run = async ({ session, process }: mcp.Loan): Promise<Run & { outcome: T }> => {
    const transcript = process.watcher;
    if (!(transcript instanceof Transcript)) throw new Error('the process is not watched');
    try {
      await pause(live, silenceMs);
      const linesAtStart = transcript.lines;
      const opening = await (live.era === 'modern'
        ? session.send({ method: 'server/discover' })
        : session.initialize(live.session.revision));
      requireServed(opening);
      return { transcript, opening, linesAtStart, silenceMs, outcome: await talk(session, transcript) };
    } finally {
      // Buffered prints come out only at exit.
      await process.close();
    }
  };
  return probes.withProcess(live, 'new', run);
}

const conversation = source({
  needs: { overStdio, server, transcripts },
  collect({ server: live }): Promise<Run> {
    const silenceMs = Math.min(Math.max(live.connector.startMs ?? 0, SILENCE_MS.least), SILENCE_MS.atFirst);
    return observe(live, silenceMs, async (session, { startedAt, foreign }) => {
      const callOf = (method: string): mcp.Call => ({ method, needsNoControl: true });
      const lists = (['tools', 'prompts', 'resources'] as const).filter((kind) => offers(live, kind));
      const methods = new Set([live.baseMethod, ...lists.map((kind) => mcp.LIST_METHODS[kind])]);
      requireAnswer(...(await Promise.all([...methods].map((method) => session.send(callOf(method))))));
      // Some servers never answer an unknown method, and some nothing after it. To some, that of templates is one.
      const { timeoutMs } = live.connector.context;
      if (offers(live, 'resources'))
        await session.hold(callOf(mcp.LIST_METHODS.resourceTemplates)).staysOpenFor(timeoutMs);
      await session.hold(callOf(mcp.madeUpName())).staysOpenFor(UNKNOWN_METHOD_MS);
      if (foreign.length === 0) await pause(live, startedAt + LEAST_LIFE_MS - Date.now());
    });
  },
});

export const startUp = source({
  needs: { server, first: conversation },
  collect({ server: live, first }): Run | Promise<Run> {
    if (first.linesAtStart > 0 || first.transcript.linesBeforeAnswer === 0) return first;
    // Lines came between our request and its answer. A longer wait shows whether they are from a slow start.
    const answeredAfterMs = first.silenceMs + first.transcript.answeredAt - first.opening.sentAt;
    return observe(live, 2 * answeredAfterMs, async () => {});
  },
});

export const toolCall = source({
  needs: { overStdio, server, transcripts, tool: activeTool('safe'), own: attempt(conversation) },
  async collect({ server: live, tool, own }) {
    const { transcript, outcome } = await observe(live, 0, async (session, soFar) => ({
      earlier: { lines: soFar.lines, foreign: soFar.foreign.length },
      call: await session.send(tool.call({ needsNoControl: true })),
      foreignByThen: soFar.foreign.length,
    }));
    const foreign = transcript.foreign.slice(outcome.earlier.foreign);
    // A print without a line end ruins the response that follows it.
    if (foreign.length === 0) requireSuccess(outcome.call);
    // What comes after the response may be a buffered print, or what every run writes as it ends.
    const writesAnyway = own.value !== undefined && own.value.transcript.foreign.length > own.value.linesAtStart;
    const mayBeFarewell = writesAnyway && outcome.foreignByThen === outcome.earlier.foreign;
    const lines = transcript.lines - outcome.earlier.lines;
    return { call: outcome.call, lines, foreign, mayBeFarewell, gaps: transcript.gaps };
  },
});

/** They run the handlers that need no `--active`, whichever checks are selected. */
const reads = source({
  needs: { overStdio, transcripts, prompts: attempt(catalog.servedPrompts), resource: attempt(catalog.realResource) },
  collect: () => undefined,
});

/** Other checks reach code that our own requests do not, and a first run may print what later ones do not. */
export const wholeOutput = source({
  phase: 'after',
  needs: { overStdio, server, transcripts, reads, own: attempt(conversation) },
  async collect({ server: { connector, era, opening }, transcripts: runs, own }) {
    await connector.stopProcess();
    return { runs, era, opening, unfinished: own.halted };
  },
});
