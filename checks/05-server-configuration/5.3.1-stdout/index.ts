import {
  attempt,
  core,
  count,
  defineCheck,
  defineKeys,
  errored,
  fail,
  type Gathered,
  judgeSet,
  judgeSetting,
  listSome,
  observed,
  operator,
  overStdio,
  pass,
  setting,
  supporting,
  types,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { startUp, toolCall, wholeOutput } from './runs.ts';

const STDOUT =
  /^(?:(?:ext:\/\/)?_*(?:(?:sys|system|process|os|console)\.(?:std)?out|std_?out)_*|php:\/\/(?:stdout|output)|(?:file:\/*)?\/(?:dev\/stdout|(?:dev|proc\/\w+)\/fd\/1)|[-1])$/i;
const STDERR =
  /^(?:(?:ext:\/\/)?_*(?:(?:sys|system|process|os|console)\.(?:std)?err(?:or)?|std_?err)_*|php:\/\/stderr|(?:file:\/*)?\/(?:dev\/(?:stderr|null|log)|(?:dev|proc\/\w+)\/fd\/2)|2)$/i;
const FILE =
  /^(?:file:|[a-z]:[\\/]|(?:~|\.{0,2})[\\/]+[\w.]|logs?[\\/])|^\S+\.(?:log|jsonl?|txt)$|^(?:file|syslog|journald?)$/i;
/** Such as /dev/tty and /dev/console, which may lead anywhere. */
const DEVICE = /^(?:file:\/*)?\/(?:dev|proc)\/(?!shm\/)/i;

/** "console" is stdout to one library and stderr to the next, so it is not read. */
const logOutput: types.SettingType<'stdout' | 'elsewhere'> = {
  kind: 'stream or file',
  read(value) {
    if (typeof value !== 'string' && typeof value !== 'number') return undefined;
    const names = String(value)
      .split(/[,;|]/)
      .map((name) => name.trim());
    if (names.some((name) => STDOUT.test(name))) return 'stdout';
    return names.every((name) => STDERR.test(name) || (FILE.test(name) && !DEVICE.test(name)))
      ? 'elsewhere'
      : undefined;
  },
};

const keys = defineKeys({
  config: {
    logDestination: setting(types.listOf(logOutput), "Where a stdio server's logger writes: one output or a list."),
  },
});

type Output = Gathered<{ output: typeof wholeOutput }>['output'];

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
      expects: 'Each line on stdout, from launch to exit and for any request of the scan, is one JSON-RPC 2.0 message.',
      needs: { output: wholeOutput },
      judge: ({ output }) =>
        judgeLines(
          output,
          output.runs.flatMap(({ foreign }) => foreign),
          'Each line of stdout is one JSON-RPC message.',
        ),
    }),
    'messages-correlate': supporting({
      expects: 'Each message on stdout answers a request, or belongs to one.',
      needs: { output: wholeOutput },
      judge({ output }) {
        const stray = output.runs.flatMap((run) => run.strayIn(output.era));
        const others = output.runs.reduce((sum, { foreign }) => sum + foreign.length, 0);
        return judgeLines(output, stray, 'Each message on stdout has its place.', others);
      },
    }),
    'clean-tool-call': supporting({
      expects: 'A tool call puts nothing but JSON-RPC messages on stdout.',
      needs: { toolCall },
      judge({ toolCall: { call, lines, foreign, mayBeFarewell, gaps } }) {
        const seen = `After ${call.label}, stdout ${listSome(foreign)}`;
        const finding = mayBeFarewell
          ? undecided(`${seen}, as in a run with no call.`, 'a pass of only-jsonrpc', call)
          : fail(`${seen}.`, call);
        return judgeSet({
          noun: 'line',
          judged: lines,
          verdicts: foreign.length > 0 ? [finding] : [],
          ifClean: pass(`From ${call.label} to the exit, stdout held only JSON-RPC messages.`, call),
          unread: gaps.map((gap) => errored(gap, call)),
        });
      },
    }),
    'log-destination': core({
      expects: "The server's logger writes to stderr or to files.",
      needs: { destination: attempt(operator.mapped(keys.config.logDestination)) },
      attestable: true,
      judge: ({ destination }) =>
        judgeSetting(destination, {
          isGood: (outputs) => (outputs.length > 0 ? !outputs.includes('stdout') : undefined),
          ifGood: 'The logger writes to stderr or to files.',
          ifBad: ({ shown }) => `The logger writes to stdout: its output is ${shown}.`,
          mayHaveSafeDefault: true,
        }),
    }),
  },
});

function judgeLines({ runs, opening, unfinished }: Output, flaws: string[], allIsWell: string, exempt = 0): Verdict {
  const lines = runs.reduce((sum, run) => sum + run.lines, 0);
  const read = observed(`read ${count(lines, 'line')} of stdout in ${count(runs.length, 'run')}, from launch to exit`);
  return judgeSet({
    noun: 'line',
    judged: lines - exempt,
    verdicts: flaws.length > 0 ? [fail(`On stdout, ${listSome(flaws, 3)}.`, read, opening)] : [],
    ifClean: pass(allIsWell, read, opening),
    exempt: [{ reason: 'no JSON-RPC message', count: exempt }],
    unread: [unfinished ?? [], ...runs.map(({ gaps }) => gaps.map((gap) => errored(gap, read)))].flat(),
  });
}
