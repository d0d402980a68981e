import { setTimeout as sleep } from 'node:timers/promises';
import {
  activeTool,
  core,
  count,
  defineCheck,
  defineKeys,
  type Exchange,
  fail,
  INPUT,
  isObject,
  isText,
  listSome,
  mcp,
  observed,
  offers,
  oldJudgeEach,
  operator,
  overStdio,
  pass,
  probes,
  quote,
  requireAnswer,
  requireServed,
  requireSuccess,
  type Server,
  server,
  source,
  supporting,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { Transcript } from './transcript.ts';

const keys = defineKeys({
  config: { logDestination: "Where a stdio server's logger writes: one output or a list." },
});

const SILENCE_MS = { least: 100, atFirst: 5000 };
const UNKNOWN_METHOD_MS = 100;
const STDOUT =
  /\b(?:sys|system|process|os)\.(?:std)?out$|(?<![\w./\\-])stdout(?![\w.-])|\/dev\/stdout\b|\/(?:dev|proc\/\w+)\/fd\/1\b|^php:\/\/(?:stdout|output)$|^[-1]$/i;
const ELSEWHERE = /stderr|system\.err|[\\/]|\.(?:log|jsonl?|txt)$|^(?:2|file|syslog|journald?)$/i;

interface Run {
  transcript: Transcript;
  opening: Exchange;
  /** What it wrote before we sent anything. */
  linesAtStart: number;
  silenceMs: number;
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
  const transcript = new Transcript(live.era, live.session.revision);
  const run = async ({ session, process }: mcp.Loan): Promise<Run & { outcome: T }> => {
    try {
      await sleep(silenceMs, undefined, { signal: live.connector.context.signal }).catch(() => {});
      const linesAtStart = transcript.lines;
      const id = transcript.expect();
      const opening = await (live.era === 'modern'
        ? session.send({ method: 'server/discover', id })
        : session.initialize(live.session.revision, { id }));
      requireServed(opening);
      return { transcript, opening, linesAtStart, silenceMs, outcome: await talk(session, transcript) };
    } finally {
      // Buffered prints come out only at exit.
      await process.close();
    }
  };
  return probes.withProcess(live, 'new', run, { onLine: transcript.take });
}

const conversation = source({
  needs: { overStdio, server },
  collect({ server: live }): Promise<Run> {
    const silenceMs = Math.min(Math.max(live.connector.startMs ?? 0, SILENCE_MS.least), SILENCE_MS.atFirst);
    return observe(live, silenceMs, async (session, transcript) => {
      const callOf = (method: string): mcp.Call => ({ method, id: transcript.expect(), needsNoControl: true });
      const lists = (['tools', 'prompts', 'resources'] as const).filter((kind) => offers(live, kind));
      const methods = new Set([live.baseMethod, ...lists.map((kind) => mcp.LIST_METHODS[kind])]);
      requireAnswer(...(await Promise.all([...methods].map((method) => session.send(callOf(method))))));
      // Some servers never answer an unknown method, and some nothing after it.
      await session.hold(callOf(mcp.madeUpName())).staysOpenFor(UNKNOWN_METHOD_MS);
    });
  },
});

const startUp = source({
  needs: { server, first: conversation },
  collect({ server: live, first }): Run | Promise<Run> {
    if (first.linesAtStart > 0 || first.transcript.linesBeforeAnswer === 0) return first;
    // Lines came between our request and its answer. A longer wait shows whether they are from a slow start.
    const answeredAfterMs = first.silenceMs + first.transcript.answeredAt - first.opening.sentAt;
    return observe(live, 2 * answeredAfterMs, async () => {});
  },
});

const toolCall = source({
  needs: { overStdio, server, tool: activeTool('safe') },
  async collect({ server: live, tool }) {
    const { transcript, outcome } = await observe(live, 0, async (session, soFar) => ({
      earlier: soFar.foreign.length,
      call: await session.send(tool.call({ id: soFar.expect(), needsNoControl: true })),
    }));
    const foreign = transcript.foreign.slice(outcome.earlier);
    // A print without a line end ruins the response that follows it.
    if (foreign.length === 0) requireSuccess(outcome.call);
    return { call: outcome.call, foreign };
  },
});

export default defineCheck({
  id: '5.3.1',
  title: 'Keep stdout for protocol messages',
  level: 1,
  severity: 'low',
  tags: ['logging'],
  description:
    'On stdio, stdout is the protocol. A banner or a log line there breaks strict clients, and text that an attacker can get logged may be read as a message from the server.',
  remediation: `Send logs and prints to stderr or to a file, in the server, its libraries and any wrapper script. Write nothing to stdout but JSON-RPC messages, one a line.

To see what the server writes there when it starts:

  sleep 3 | your-server-command 2>/dev/null`,
  keys,
  applies: [overStdio],
  assertions: {
    'quiet-start': core({
      expects: 'The server writes nothing to stdout before it is asked, and then answers.',
      needs: { startUp },
      judge({ startUp: { linesAtStart, silenceMs, opening } }) {
        const lines = count(linesAtStart, 'line');
        const seen = observed(`${lines} on stdout in the ${silenceMs} ms before the first request`);
        return linesAtStart > 0
          ? fail(`The server wrote ${lines} to stdout before it was sent anything.`, seen, opening)
          : pass('stdout stayed empty until the first request, which was answered.', seen, opening);
      },
    }),
    'only-jsonrpc': core({
      expects: 'Each line on stdout, from launch to exit, is one JSON-RPC 2.0 message.',
      needs: { conversation },
      judge: ({ conversation: run }) => judgeLines(run, run.transcript.foreign, 'is one JSON-RPC message'),
    }),
    'messages-correlate': supporting({
      expects: 'Each message on stdout answers a request, or belongs to one.',
      needs: { conversation },
      judge: ({ conversation: run }) => judgeLines(run, run.transcript.stray, 'that is a message has its place'),
    }),
    'clean-tool-call': supporting({
      expects: 'A tool call puts nothing but JSON-RPC messages on stdout.',
      needs: { toolCall },
      judge: ({ toolCall: { call, foreign } }) =>
        foreign.length > 0
          ? fail(`After ${call.label}, stdout ${listSome(foreign)}.`, call)
          : pass(`From ${call.label} to the exit, stdout held only JSON-RPC messages.`, call),
    }),
    'log-destination': core({
      expects: "The server's logger writes to stderr or to files.",
      needs: { destination: operator.oldMapped(keys.config.logDestination) },
      attestable: true,
      judge({ destination }) {
        const outputs = [destination.value].flat().flatMap((entry) => (isText(entry) ? entry.split(/[,;|]/) : [entry]));
        const clearer = `${INPUT.attestation}, or a map.config.logDestination that gives stderr or a path`;
        return oldJudgeEach(outputs.length > 0 ? outputs : [undefined], (output) => {
          const name = isText(output) || typeof output === 'number' ? String(output).trim() : '';
          if (STDOUT.test(name)) return fail(`The logger writes to ${quote(name)}, which is stdout.`, destination);
          if (ELSEWHERE.test(name)) return pass('The logger writes to stderr or to files.', destination);
          const shown = isObject(output) ? 'a block' : output === undefined ? 'not set' : quote(output);
          return undecided(`The logger's output is ${shown}, which may or may not mean stdout.`, clearer, destination);
        });
      },
    }),
  },
});

function judgeLines({ transcript, opening }: Run, flaws: string[], quality: string): Verdict {
  const read = observed(`read ${count(transcript.lines, 'line')} of stdout, from launch to exit`);
  return flaws.length > 0
    ? fail(`On stdout, ${listSome(flaws)}.`, read, opening)
    : pass(`Each line of stdout ${quality}.`, read, opening);
}
