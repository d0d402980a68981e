import {
  allOf,
  clients,
  core,
  defineCheck,
  defineKeys,
  dig,
  fail,
  INPUT,
  isObject,
  judgeSecrets,
  listSome,
  notApplicable,
  operator,
  optional,
  pass,
  runtime,
  secrets,
  supply,
  surelyOverStdio,
  target,
  undecided,
} from '../../../src/check.ts';
import { launchCommands, secretsInCommands, secretsInProcess, unlessOnlyTyped } from './commands.ts';
import { supplies } from './supplies.ts';

const keys = defineKeys({
  declare: { downstreamOAuth: "`true`: a stdio server's OAuth settings are for a downstream service." },
});

const OAUTH_NAME = /oauth|redirect[-_]?ur[il]|authoriz(?:e|ation)[-_]?(?:url|endpoint)|browser[-_]?(?:login|auth)/i;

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
      needs: { commands: launchCommands, found: secretsInCommands },
      judge({ commands: all, found }) {
        const wrappers = all
          .filter(({ words }) => supply.originsOf(words).some((origin) => origin.kind === 'hidden' && origin.isScript))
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
      needs: { surelyOverStdio, running: runtime.runningProcess, found: secretsInProcess },
      judge({ running: { commandLines }, found }) {
        if (found.length === 0) commandLines.forEach(runtime.seen);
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
        commands: launchCommands,
        started: optional(clients.launch),
        config: optional(operator.serverConfig),
        found: optional(runtime.workloads),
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
          ...Object.keys(started ? clients.environmentOf(started) : {}),
          ...found.flatMap(({ environment }) => environment.map(({ name }) => name)),
          ...secrets
            .leavesOf(config?.document.value)
            .flatMap(({ path, text }) => [...path.map(String), ...(/^oauth[\d.]*$/i.test(text) ? [text] : [])]),
        ];
        const signs = [...new Set(names.filter((name) => OAUTH_NAME.test(name)))];
        if (signs.length === 0)
          return allOf([...unlessOnlyTyped(all), pass('The launch has no OAuth settings.', ...all)]);
        const message = `The server has OAuth settings (${listSome(signs)})`;
        return keys.givenIn(settings).declare.downstreamOAuth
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
      needs: { commands: launchCommands, supplies, target },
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
        const names = declared ?? [...new Set(all.map(({ name }) => name).filter(secrets.namesCredential))];
        if (names.length === 0)
          return undecided('No credential was named, and none was found.', INPUT.setting('declare.credentials'));
        const plain = (name: string): string => secrets.wordsOf(name).join('');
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
