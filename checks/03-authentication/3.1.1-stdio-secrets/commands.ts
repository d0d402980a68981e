/** The commands that start a stdio server, and the secrets in them. */
import {
  attempt,
  clients,
  commands,
  halt,
  INPUT,
  optional,
  runtime,
  secrets,
  source,
  surelyOverStdio,
  undecided,
  type Verdict,
} from '../../../src/check.ts';

type Command = Pick<clients.Launch, 'words' | 'variable' | 'evidence'>;

/** Every definition of how the server starts: the client's, and the manifests'. */
export const launchCommands = source({
  needs: { surelyOverStdio, started: attempt(clients.launch), found: optional(runtime.workloads) },
  collect({ started, found = [] }): Command[] {
    const written = found.flatMap(({ command }) => command ?? []);
    const all = [
      ...(started.value ? [started.value] : []),
      ...written.map(({ value, evidence }) => ({ words: value, variable: clients.ANY_VARIABLE, evidence })),
    ];
    return all.length === 0 && started.halted ? halt(started.halted) : all;
  },
});

/** A command typed for this scan can show a breach, but is not what the host starts. */
export function unlessOnlyTyped(all: Command[]): Verdict[] {
  if (all.some(({ evidence }) => evidence.kind === 'file')) return [];
  return [
    undecided('The command was typed for this scan; the host may start the server otherwise.', INPUT.clientConfig),
  ];
}

/** Variables that are replaced before the start, and so put a credential in the process list. */
function expansionsIn({ words, variable, evidence }: Command): secrets.FoundSecret[] {
  if (!variable) return [];
  const isContainer = Boolean(commands.containerRun(words));
  return secrets.leavesOf(words).flatMap((leaf) => {
    const variables = new Set(leaf.text.match(variable));
    if (variables.size === 0) return [];
    // A shell's `NAME=$OTHER command` sets a variable; the value does not become an argument.
    const assignments = /^(?:export +)?\w+=/.test(leaf.text) && !isContainer ? leaf.text.split(/\s+(?!\w+=)/)[0] : '';
    const assigned = new Set(assignments?.match(variable));
    const held = secrets.pairsIn(leaf).filter(({ name }) => (secrets.kindOfName(name) ?? 'hint') !== 'hint');
    const urlPasswords = [...leaf.text.matchAll(variable)].filter(
      ({ 0: written, index }) => leaf.text[index - 1] === ':' && leaf.text[index + written.length] === '@',
    );
    const inSecretPlace = new Set([
      ...held.map(({ value }) => value.replace(/^(?:bearer|basic) +/i, '')),
      ...urlPasswords.map(([written]) => written),
    ]);
    return [...variables].flatMap((written): secrets.FoundSecret[] => {
      const name = written.replace(/^[$%({]+(?:\w+:(?!-))?|(?::-.*)?[%)}]$/g, '');
      const isName = /^[\w.-]+$/.test(name);
      if (assigned.has(written) || !(inSecretPlace.has(written) || (isName && secrets.namesCredential(name))))
        return [];
      const rule = `${isName ? `the variable ${name}` : 'a substitution'}, which expands into an argument`;
      return [{ rule, certainty: 'confirmed', evidence: { ...evidence, summary: rule } }];
    });
  });
}

export const secretsInCommands = source({
  needs: { commands: launchCommands },
  async collect({ commands: all }, scan): Promise<secrets.FoundSecret[]> {
    const literals = await Promise.all(all.map(({ words, evidence }) => secrets.secretsAt(words, evidence, scan)));
    return [...literals.flat(), ...all.flatMap(expansionsIn)];
  },
});

export const secretsInProcess = source({
  needs: { running: runtime.runningProcess },
  async collect({ running: { commandLines } }, scan): Promise<secrets.FoundSecret[]> {
    const found = await Promise.all(
      commandLines.map(({ value, evidence }) => secrets.secretsAt(value, evidence, scan)),
    );
    return found.flat().filter(({ certainty }) => certainty === 'confirmed');
  },
});
