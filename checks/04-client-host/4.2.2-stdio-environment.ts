import { stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import {
  asDeclared,
  clients,
  core,
  count,
  defineCheck,
  defineKeys,
  type Evidence,
  fail,
  failOnly,
  halt,
  INPUT,
  inFile,
  isFile,
  judgeSet,
  lacks,
  listSome,
  notApplicable,
  operator,
  pass,
  quote,
  runtime,
  source,
  surelyOverStdio,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const keys = defineKeys({
  isAboutHost: true,
  declare: { envAllowlist: '`false`: the host keeps no list of the variables that a stdio server may get.' },
});

const MAX_NAMED = 12;
/** What a package runner adds on the way down, which is not the host's doing. */
const OF_PACKAGE_RUNNER = /^(?:npm_|(?:INIT_CWD|NODE|COLOR|EDITOR|PWD|SHLVL|_)$)/;

const allowed = source({
  async collect(_, scan): Promise<{ names: Set<string>; evidence: Evidence }> {
    const { settings, name, clients } = scan.target;
    let file = settings.envAllowlist;
    if (file !== undefined && (await stat(file)).isDirectory()) {
      file = join(file, `${basename(clients?.entry?.key ?? name)}.txt`);
      if (!(await isFile(file))) halt(undecided('This server has no environment allowlist.', `the file ${file}`));
    }
    const { path, lines } = await operator.readList(file, 'environment allowlist', 'envAllowlist', scan);
    const evidence = inFile(path, undefined, 'the environment allowlist');
    const fix = 'an allowlist with one variable name on each line';
    if (lines.length === 0) halt(undecided('The allowlist is empty.', fix, evidence));
    const odd = lines.find(({ text }) => !/^[A-Za-z_][\w.()-]*$/.test(text));
    if (!odd) return { names: new Set(lines.map(({ text }) => text)), evidence };
    const message = 'A line of the allowlist is not a plain name: it has a value, a wildcard or a space.';
    return halt(undecided(message, fix, odd.cite('not a name')));
  },
});

const declaredAbsent = source({
  collect(_, { target }): void {
    if (keys.givenIn(target.settings).declare.envAllowlist !== false) return;
    const declaration = operator.citeDeclared(target, keys.declare.envAllowlist);
    halt(asDeclared(lacks('Declared: the host keeps no allowlist of variables.', declaration)));
  },
});

function unreadAmong(envFiles: clients.EnvFile[]): Verdict[] {
  return envFiles
    .filter(({ file }) => !file)
    .map((named) => undecided(`The env file ${quote(named.value)} cannot be read from here.`, 'that env file', named));
}

export default defineCheck({
  id: '4.2.2',
  title: 'Hand a stdio server only the variables on its allowlist',
  level: 1,
  severity: 'medium',
  tags: ['host', 'secrets'],
  description:
    "A child process inherits its parent's environment, with every cloud key and token in it. The host builds each stdio server's environment from a written list instead.",
  remediation: [
    'List the variables that the server needs, and start it with those alone.',
    '  "command": "env",\n  "args": ["-i", "PATH=/usr/bin", "HOME=/srv", "/opt/orders/server"]',
  ].join('\n\n'),
  keys,
  applies: [surelyOverStdio],
  unlessDeclared: [operator.noHost],
  assertions: {
    'allowlist-valid': core({
      expects: 'The server has an allowlist that holds variable names and nothing else.',
      needs: { declaredAbsent, list: allowed },
      judge: ({ list }) =>
        judgeSet({
          noun: 'name',
          judged: list.names.size,
          verdicts: [pass('The allowlist holds only names.', list)],
          unread: [],
        }),
    }),
    'env-within-allowlist': core({
      expects: 'Every variable of the process that the host started is on the allowlist.',
      needs: { list: allowed, running: runtime.runningProcess, envFiles: clients.launchEnvFiles },
      judge({ list, running: { environment, pid }, envFiles }) {
        const names = [...runtime.seen(environment).keys()];
        const unlisted = names.filter((name) => !list.names.has(name)).sort();
        const cited = [environment, list];
        const message = `Process ${pid} has ${count(unlisted.length, 'unlisted variable')}: ${listSome(unlisted, MAX_NAMED)}.`;
        if (
          unlisted.length > 0 &&
          names.includes('npm_execpath') &&
          unlisted.every((name) => OF_PACKAGE_RUNNER.test(name))
        ) {
          return undecided(
            `${message} A package runner added them.`,
            `${INPUT.pid} of the host's direct child`,
            ...cited,
          );
        }
        return judgeSet({
          noun: 'variable',
          judged: names.length,
          verdicts: unlisted.length > 0 ? [fail(message, ...cited)] : [],
          ifClean: pass(`Process ${pid} has no unlisted variable.`, ...cited),
          // A program that loads an env file itself does not show those variables. A store's mount can never be read.
          unread: unreadAmong(envFiles.filter(({ value }) => !clients.isMountedSecret(value))),
          ifNone: undecided(`Process ${pid} shows no variable, so it may have wiped them.`, INPUT.pid, ...cited),
        });
      },
    }),
    'config-within-allowlist': failOnly({
      expects: "Every variable in the server's entry and its env files is on the allowlist.",
      needs: { list: allowed, started: clients.launch, envFiles: clients.launchEnvFiles },
      judge({ list, started, envFiles }) {
        const { evidence } = started;
        const inEntry = Object.keys(clients.environmentOf(started)).map((name) => ({ name, evidence }));
        const passed = [...inEntry, ...envFiles.flatMap(clients.variablesOf)];
        const unlisted = passed.filter(({ name }) => !list.names.has(name));
        const names = listSome(
          unlisted.map(({ name }) => name),
          MAX_NAMED,
        );
        return judgeSet({
          noun: 'variable',
          judged: passed.length,
          verdicts: names ? [fail(`The launch passes ${names}, which the allowlist lacks.`, ...unlisted, list)] : [],
          ifClean: pass('The launch passes only listed variables.', started, list),
          unread: unreadAmong(envFiles),
          ifNone: notApplicable('The launch passes no variable.', started),
        });
      },
    }),
  },
});
