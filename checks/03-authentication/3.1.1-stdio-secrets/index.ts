import {
  allOf,
  asDeclared,
  attempt,
  clients,
  commands,
  core,
  defineCheck,
  defineKeys,
  type Evidence,
  fail,
  halt,
  INPUT,
  isObject,
  judgeEach,
  judgeSecrets,
  judgeSet,
  listSome,
  operator,
  optional,
  pass,
  runtime,
  type SecretSearch,
  secrets,
  source,
  surelyOverStdio,
  target,
  types,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { type Command, expansionsIn } from './expansions.ts';

const keys = defineKeys({
  declare: { downstreamOAuth: "`true`: a stdio server's OAuth settings are for a downstream service." },
});

const downstreamOAuth = operator.declared(keys.declare.downstreamOAuth);

const OAUTH_NAME =
  /oauth|redirect[-_]?ur[il]|authoriz(?:e|ation)[-_]?(?:url|endpoint)|browser[-_]?(?:login|auth)|externalbrowser/i;
/** The value of a flag or a variable that chooses how to sign in. */
const BROWSER_MODE = /(?:^|=)(oauth[\d.]*|externalbrowser)$/i;

/** Every definition of how the server starts, the client's and the manifests', and the secrets in them. */
const launch = source({
  needs: { surelyOverStdio, attempted: attempt(clients.launch), workloads: optional(runtime.workloadsAndImages) },
  async collect({ attempted: { value: started, halted }, workloads = [] }, scan) {
    const written = workloads.flatMap(({ command }) => (command ? { ...command, variable: clients.ANY_VARIABLE } : []));
    if (halted && written.length === 0) halt(halted);
    const all: Command[] = started ? [{ ...started, value: started.words }, ...written] : written;
    // A typed command can show a breach, but is not what the host starts.
    const typed = 'The command was typed for this scan; the host may start the server otherwise.';
    const unread = all.some(({ evidence }) => evidence.kind === 'file') ? [] : [undecided(typed, INPUT.clientConfig)];
    const declared = scan.target.settings.declare?.credentials ?? [];
    const found = [
      ...(await secrets.secretsInCommands(all, scan)),
      ...all.flatMap((command) => expansionsIn(command, declared)),
    ];
    return { all, started, unread, found, variables: workloads.flatMap(({ environment }) => environment) };
  },
});

/** A shorter value may stand in an argument by chance. */
const MIN_TELLING_LENGTH = 8;

const inProcess = source({
  needs: { surelyOverStdio, running: runtime.runningProcess },
  async collect({ running: { commandLines, environment } }, scan): Promise<SecretSearch> {
    const declared = (scan.target.settings.declare?.credentials ?? []).flatMap((name): secrets.FoundSecret[] => {
      const value = environment.value?.get(name) ?? '';
      const line =
        value.length >= MIN_TELLING_LENGTH &&
        commandLines.find((words) => words.value?.some((word) => word.includes(value)));
      const rule = `the value of ${name}`;
      return line ? [{ rule, certainty: 'confirmed', evidence: { ...line.evidence, summary: rule } }] : [];
    });
    const found = [...(await secrets.secretsInCommands(commandLines, scan, secrets.isHashOrId)), ...declared];
    if (found.length === 0) commandLines.forEach(runtime.seen);
    return { found, searched: commandLines };
  },
});

/** A variable that the server gets. */
interface Supply {
  name: string;
  evidence: Evidence;
  /** Set if it only names a file of unknown origin. */
  doubt?: Verdict;
}

/** A variable that is empty or a switch, as in `USE_API_KEY=true`, supplies no credential. */
function mayHoldCredential(value: unknown): boolean {
  return value !== '' && types.readAs(types.flag, value) === undefined;
}

function suppliesOf(started: clients.Launch, envFiles: clients.EnvFile[]): Supply[] {
  const { evidence } = started;
  const variables = Object.entries(clients.environmentOf(started)).filter(([, value]) => mayHoldCredential(value));
  const inOwnFile = variables.flatMap(([variable, value]) => {
    const name = variable.replace(/_(?:FILE|PATH)$/, '');
    const isPath = name !== variable || name.endsWith('_CREDENTIALS');
    if (!isPath || !secrets.namesCredential(name) || clients.isMountedSecret(value)) return [];
    const why = `${variable} names a file, and nothing shows that a secret store provides it.`;
    const doubt = undecided(why, 'a file that a secret store mounts, as under /run/secrets', evidence);
    return { name, evidence, doubt };
  });
  const inEnvFiles = envFiles.flatMap(clients.variablesOf).map(({ name }) => ({ name, evidence }));
  return [...inOwnFile, ...variables.map(([name]) => ({ name: name.replace(/_FILE$/, ''), evidence })), ...inEnvFiles];
}

const supplies = source({
  needs: { launch, running: optional(runtime.runningProcess), envFiles: clients.launchEnvFiles },
  collect({ launch: { started, variables }, running, envFiles }): Supply[] {
    const live = running?.environment;
    const inLive = live?.value
      ? [...live.value]
          .filter(([, value]) => mayHoldCredential(value))
          .map(([name]) => ({ name, evidence: live.evidence }))
      : [];
    const inManifests = variables.filter(({ value }) => mayHoldCredential(value));
    return [...(started ? suppliesOf(started, envFiles) : []), ...inManifests, ...inLive];
  },
});

const suppliedCredential = source({
  needs: { supplies },
  collect({ supplies: all }): Evidence | undefined {
    const given = all.find(({ name }) => secrets.namesCredential(name));
    return given && { ...given.evidence, summary: `the server gets ${given.name}` };
  },
});

export default defineCheck({
  id: '3.1.1',
  title: 'Give stdio servers their secrets through the environment or a secret store',
  level: 1,
  severity: 'high',
  tags: ['auth', 'secrets'],
  description:
    'Every account on a machine can read a command line, and shells, crash reports and monitors record it. A stdio server takes its credentials from its environment, a secret store or injected credentials, and its link to the host needs no browser sign-in.',
  remediation: [
    'Take credentials out of the arguments, pass them in the environment, and replace each one that was exposed.',
    '  "args": ["run", "-i", "-e", "ORDERS_TOKEN", "IMAGE"],\n  "env": { "ORDERS_TOKEN": "${env:ORDERS_TOKEN}" }',
  ].join('\n\n'),
  keys,
  applies: [surelyOverStdio],
  assertions: {
    'no-secret-in-launch': core({
      expects: 'The launch command holds no secret, and no variable that expands into one.',
      needs: { launch },
      judge({ launch: { all, found, unread } }) {
        return judgeSecrets(
          [{ found, searched: all, unread: [...scriptsAmong(all), ...unread] }],
          'the launch command',
        );
      },
    }),
    'no-secret-in-process': core({
      expects: 'The command lines of the running server and its launchers hold no secret.',
      needs: { search: inProcess },
      judge: ({ search }) => judgeSecrets([search], 'the process list'),
    }),
    'no-browser-flow': core({
      expects: 'No OAuth or browser sign-in is set up for the stdio link itself.',
      needs: {
        launch,
        envFiles: clients.launchEnvFiles,
        config: optional(operator.serverConfig),
        isDownstream: optional(downstreamOAuth),
      },
      judge({ launch: { all, started, variables, unread }, envFiles, config, isDownstream }) {
        if (started && signsInWithOAuth(started))
          return fail('The entry tells the client to sign in with OAuth to a stdio server.', started);
        const env = started ? clients.environmentOf(started) : {};
        const names = [
          ...all.flatMap(({ value }) => value.flatMap((word) => /^--[\w-]+/.exec(word) ?? [])),
          ...Object.keys(env),
          ...[
            ...all.flatMap(({ value }) => value),
            ...Object.values(env),
            ...variables.map(({ value }) => value),
          ].flatMap((text) => BROWSER_MODE.exec(text)?.[1] ?? []),
          ...[...variables, ...envFiles.flatMap(clients.variablesOf)].map(({ name }) => name),
          ...secrets
            .leavesOf(config?.document.value)
            .flatMap(({ path, text }) => [...path.map(String), ...(/^oauth[\d.]*$/i.test(text) ? [text] : [])]),
        ];
        const hasAuthFlag = started?.from === 'client entry' && started.block?.auth === true;
        const signs = [...new Set(names.filter((name) => OAUTH_NAME.test(name))), ...(hasAuthFlag ? ['auth'] : [])];
        const set = {
          noun: 'launch definition',
          judged: all.length,
          verdicts: [],
          unread: [...scriptsAmong(all), ...unread],
        };
        if (signs.length === 0) return judgeSet({ ...set, ifClean: pass('The launch has no OAuth settings.', ...all) });
        const message = `The server has OAuth settings (${listSome(signs)})`;
        if (!isDownstream?.value)
          return undecided(`${message}, of unknown purpose.`, INPUT.setting('declare.downstreamOAuth'), ...all);
        const ifClean = asDeclared(pass(`${message}, declared to be for a downstream service.`, isDownstream, ...all));
        return judgeSet({ ...set, ifClean });
      },
    }),
    'credential-source': core({
      expects: 'Each credential comes from the environment, a secret store or injected credentials.',
      needs: { supplies, launch, inConfig: secrets.secretsInServerConfig, target },
      unlessDeclared: [operator.ruledOut('credentials', 'the server needs no credential', [suppliedCredential])],
      judge({ supplies: all, launch: { found }, inConfig, target: { settings, config } }) {
        // The `env` block of a config that defines the command is the server's environment.
        const literals = inConfig.filter(
          ({ path = [] }) => path.at(-2) !== 'env' || !config?.at([...path.slice(0, -2), 'command']),
        );
        const breaches = [
          ...found.filter(secrets.isConfirmed).map((secret) => fail('A credential is an argument.', secret)),
          ...literals
            .filter(secrets.isConfirmed)
            .map((secret) => fail("A credential is a literal in the server's config.", secret)),
        ];
        if (breaches.length > 0) return allOf(breaches);
        const named = settings.declare?.credentials ?? [];
        const seen = all.map(({ name }) => name).filter(secrets.namesCredential);
        const names = [...new Map([...seen, ...named].map((name) => [plainName(name), name])).values()];
        const doubt = "A value in the server's config may be a credential.";
        return judgeEach(names, (name) => judgeSupply(name, all, names), {
          noun: 'credential',
          unread: literals.map((literal) => undecided(doubt, 'a reference in its place', literal)),
          ifNone: undecided('No credential was named, and none was found.', INPUT.setting('declare.credentials')),
        });
      },
    }),
  },
});

function scriptsAmong(all: Command[]): Verdict[] {
  const hidden = 'A script starts the server and hides its real arguments.';
  return all
    .filter(({ value }) => commands.isScripted(value))
    .map((command) => undecided(hidden, 'the real command in the launch definition', command));
}

function plainName(written: string): string {
  return secrets.wordsOf(written).join('');
}

function signsInWithOAuth({ from, block }: clients.Launch): boolean {
  const link = from === 'client entry' ? (block?.oauth ?? block?.auth) : undefined;
  if (!isObject(link)) return link === true && block?.oauth === true;
  return link.enabled !== false && (block?.oauth !== undefined || /oauth|client_?id/i.test(JSON.stringify(link)));
}

function judgeSupply(name: string, all: Supply[], names: string[]): Verdict {
  const given = all.find((one) => plainName(one.name) === plainName(name));
  if (given) return given.doubt ?? pass(`The environment supplies ${listSome(names)}.`, given);
  return undecided(`Nothing shows where ${name} comes from.`, `${INPUT.pid}, or a launch definition that passes it`);
}
