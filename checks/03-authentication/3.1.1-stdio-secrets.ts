import {
  allOf,
  attempt,
  core,
  defineCheck,
  dig,
  fail,
  halt,
  INPUT,
  isObject,
  listSome,
  notApplicable,
  optional,
  pass,
  source,
  target,
  undecided,
  type Verdict,
} from '../../src/check.ts';
import { containerRun } from '../../src/evidence/command-line.ts';
import { serverConfig } from '../../src/evidence/config.ts';
import { isMountedSecret, launchEnvFiles, namesIn } from '../../src/evidence/env-files.ts';
import { type FoundSecret, judgeSecrets, secretsAt, secretsInServerConfig } from '../../src/evidence/found-secrets.ts';
import { environmentOf, type Launch, launch, runsOverStdio } from '../../src/evidence/launch.ts';
import { workloads } from '../../src/evidence/manifests.ts';
import { runningProcess, seen } from '../../src/evidence/process.ts';
import { originsOf } from '../../src/evidence/supply/packages.ts';
import type { Evidence } from '../../src/report/model.ts';
import { leavesOf, pairsIn } from '../../src/secrets/find.ts';
import { kindOfName, namesCredential, wordsOf } from '../../src/secrets/literals.ts';
import { ANY_VARIABLE } from '../../src/settings/clients/catalog.ts';

type Command = Pick<Launch, 'words' | 'variable' | 'evidence'>;

/** Every definition of how the server starts: the client's, and the manifests'. */
const commands = source({
  needs: { started: attempt(launch), found: optional(workloads) },
  collect({ started, found = [] }): Command[] {
    const written = found.flatMap(({ command }) => command ?? []);
    const all = [
      ...(started.value ? [started.value] : []),
      ...written.map(({ value, evidence }) => ({ words: value, variable: ANY_VARIABLE, evidence })),
    ];
    return all.length === 0 && started.halted ? halt(started.halted) : all;
  },
});

/** A command typed for this scan can show a breach, but is not what the host starts. */
function unlessOnlyTyped(all: Command[]): Verdict[] {
  if (all.some(({ evidence }) => evidence.kind === 'file')) return [];
  return [
    undecided('The command was typed for this scan; the host may start the server otherwise.', INPUT.clientConfig),
  ];
}

/** Variables that are replaced before the start, and so put a credential in the process list. */
function expansionsIn({ words, variable, evidence }: Command): FoundSecret[] {
  if (!variable) return [];
  return leavesOf(words).flatMap((leaf) =>
    (leaf.text.match(variable) ?? []).flatMap((written): FoundSecret[] => {
      // A shell's `NAME=$OTHER command` sets a variable; the value does not become an argument.
      if (
        /^(?:export +)?\w+=/.test(leaf.text) &&
        !containerRun(words) &&
        leaf.text.split(/\s+(?!\w+=)/)[0]?.includes(written)
      )
        return [];
      const name = written.replace(/^[$%({]+(?:\w+:(?!-))?|(?::-.*)?[%)}]$/g, '');
      const isWhole = (value: string): boolean => value.replace(/^(?:bearer|basic) +/i, '') === written;
      const holder = pairsIn(leaf).find((pair) => isWhole(pair.value) && (kindOfName(pair.name) ?? 'hint') !== 'hint');
      const isUrlPassword = leaf.text.includes(`:${written}@`);
      if (!holder && !isUrlPassword && !(/^[\w.-]+$/.test(name) && namesCredential(name))) return [];
      const rule = `${/^[\w.-]+$/.test(name) ? `the variable ${name}` : 'a substitution'}, which expands into an argument`;
      return [{ rule, certainty: 'confirmed', evidence: { ...evidence, summary: rule } }];
    }),
  );
}

const secretsInCommands = source({
  needs: { commands },
  async collect({ commands: all }, scan): Promise<FoundSecret[]> {
    const literals = await Promise.all(all.map(({ words, evidence }) => secretsAt(words, evidence, scan)));
    return [...literals.flat(), ...all.flatMap(expansionsIn)];
  },
});

const secretsInProcess = source({
  needs: { running: runningProcess },
  async collect({ running: { commandLines } }, scan): Promise<FoundSecret[]> {
    const found = await Promise.all(commandLines.map(({ value, evidence }) => secretsAt(value, evidence, scan)));
    return found.flat().filter(({ certainty }) => certainty === 'confirmed');
  },
});

const OAUTH_NAME = /oauth|redirect[-_]?ur[il]|authoriz(?:e|ation)[-_]?(?:url|endpoint)|browser[-_]?(?:login|auth)/i;

/** A credential and how the server gets it. */
interface Supply {
  name: string;
  verdict: Verdict;
}

const supplies = source({
  needs: {
    started: optional(launch),
    found: optional(workloads),
    running: optional(runningProcess),
    inCommands: optional(secretsInCommands),
    inConfig: secretsInServerConfig,
    envFiles: launchEnvFiles,
  },
  collect({ started, found = [], running, inCommands = [], inConfig, envFiles }): Supply[] {
    const injected = (name: string, evidence: Evidence): Supply => ({ name, verdict: pass('', evidence) });
    const misplaced = (secrets: FoundSecret[], how: string): Supply[] =>
      secrets
        .filter(({ certainty }) => certainty === 'confirmed')
        .map((secret) => ({ name: secret.name ?? '', verdict: fail(`A credential is ${how}.`, secret) }));
    const inOwnFile = Object.entries(started ? environmentOf(started) : {})
      .filter(
        ([name, value]) =>
          /_(?:FILE|PATH)$|_CREDENTIALS$/.test(name) &&
          namesCredential(name.replace(/_(?:FILE|PATH)$/, '')) &&
          !isMountedSecret(value),
      )
      .map(([name]) => name);
    return [
      ...misplaced(inCommands, 'an argument'),
      // The `env` block of a config that defines the command is the server's environment.
      ...misplaced(
        inConfig.filter(({ path }) => !path?.includes('env')),
        "a literal in the server's config",
      ),
      ...(started
        ? inOwnFile.map((name) => ({
            name: name.replace(/_(?:FILE|PATH)$/, ''),
            verdict: undecided(
              `${name} names a file, and nothing shows that a secret store provides it.`,
              'a file that a secret store mounts, as under /run/secrets',
              started,
            ),
          }))
        : []),
      ...(started
        ? Object.keys(environmentOf(started)).map((name) => injected(name.replace(/_FILE$/, ''), started.evidence))
        : []),
      ...envFiles.flatMap(({ file, evidence }) =>
        file ? namesIn(file).map(({ name }) => injected(name, evidence)) : [],
      ),
      ...found.flatMap(({ environment }) => environment.map(({ name, evidence }) => injected(name, evidence))),
      ...(running
        ? [...(running.environment.value?.keys() ?? [])].map((name) => injected(name, running.environment.evidence))
        : []),
    ];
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
    '  "args": ["run", "-i", "-e", "ORDERS_TOKEN", "IMAGE"], "env": { "ORDERS_TOKEN": "${env:ORDERS_TOKEN}" }',
  ].join('\n\n'),
  applies: [runsOverStdio],
  assertions: {
    'no-secret-in-launch': core({
      expects: 'The launch command holds no secret, and no variable that expands into one.',
      needs: { commands, found: secretsInCommands },
      judge({ commands: all, found }) {
        const wrappers = all
          .filter(({ words }) => originsOf(words).some((origin) => origin.kind === 'hidden' && origin.isScript))
          .map((command) =>
            undecided(
              'A script starts the server and hides its real arguments.',
              'the real command in the launch definition',
              command,
            ),
          );
        return judgeSecrets(
          found,
          'the launch command',
          all.map(({ evidence }) => evidence),
          [...wrappers, ...unlessOnlyTyped(all)],
        );
      },
    }),
    'no-secret-in-process': core({
      expects: 'The command lines of the running server and its launchers hold no secret.',
      needs: { running: runningProcess, found: secretsInProcess },
      judge({ running: { commandLines }, found }) {
        if (found.length === 0) commandLines.forEach(seen);
        return judgeSecrets(
          found,
          'the process list',
          commandLines.map(({ evidence }) => evidence),
        );
      },
    }),
    'no-browser-flow': core({
      expects: 'No OAuth or browser sign-in is set up for the stdio link itself.',
      needs: {
        commands,
        started: optional(launch),
        config: optional(serverConfig),
        found: optional(workloads),
        target,
      },
      judge({ commands: all, started, config, found = [], target: { settings, citeSetting } }) {
        const block = started?.from === 'client entry' ? started.block : undefined;
        const link = dig(block, 'oauth') ?? dig(block, 'auth');
        const isLinkOn =
          link === true ||
          (isObject(link) &&
            link.enabled !== false &&
            (block?.oauth !== undefined || /oauth|client_?id/i.test(JSON.stringify(link))));
        if (started && isLinkOn)
          return fail('The entry tells the client to sign in with OAuth to a stdio server.', started);

        const names = [
          ...all.flatMap(({ words }) => words.flatMap((word) => /^--[\w-]+/.exec(word) ?? [])),
          ...Object.keys(started ? environmentOf(started) : {}),
          ...found.flatMap(({ environment }) => environment.map(({ name }) => name)),
          ...leavesOf(config?.document.value).flatMap(({ path, text }) => [
            ...path.map(String),
            ...(/^oauth[\d.]*$/i.test(text) ? [text] : []),
          ]),
        ];
        const signs = [...new Set(names.filter((name) => OAUTH_NAME.test(name)))];
        if (signs.length === 0)
          return allOf([...unlessOnlyTyped(all), pass('The launch has no OAuth settings.', ...all)]);
        const message = `The server has OAuth settings (${listSome(signs)})`;
        return settings.declare?.downstreamOAuth
          ? pass(
              `${message}, declared to be for a downstream service.`,
              citeSetting(['declare', 'downstreamOAuth'], 'declare.downstreamOAuth is true'),
              ...all,
            )
          : undecided(`${message}, of unknown purpose.`, INPUT.setting('declare.downstreamOAuth'), ...all);
      },
    }),
    'credential-source': core({
      expects: 'Each credential comes from the environment, a secret store or injected credentials.',
      needs: { commands, supplies, target },
      judge({ supplies: all, target: { settings, citeSetting } }) {
        const breaches = all.filter(({ verdict }) => verdict.status === 'non-compliant');
        if (breaches.length > 0) return allOf(breaches.map(({ verdict }) => verdict));
        const declared = settings.declare?.credentials;
        if (declared?.length === 0) {
          return notApplicable(
            'Declared: the server needs no credential.',
            citeSetting(['declare', 'credentials'], 'declare.credentials is empty'),
          );
        }
        const names = declared ?? [...new Set(all.map(({ name }) => name).filter(namesCredential))];
        if (names.length === 0)
          return undecided('No credential was named, and none was found.', INPUT.setting('declare.credentials'));
        const plain = (name: string): string => wordsOf(name).join('');
        const verdict = allOf(
          names.map(
            (name) =>
              all.find((supply) => plain(supply.name) === plain(name))?.verdict ??
              undecided(
                `Nothing shows where ${name} comes from.`,
                `${INPUT.pid}, or a launch definition that passes it`,
              ),
          ),
        );
        return verdict.status === 'compliant'
          ? pass(`The environment supplies ${listSome(names)}.`, ...verdict.evidence)
          : verdict;
      },
    }),
  },
});
