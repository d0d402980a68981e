import {
  allOf,
  commands,
  confinement,
  core,
  defineCheck,
  defineKeys,
  fail,
  INPUT,
  inFile,
  listSome,
  operator,
  optional,
  pass,
  runtime,
  supporting,
  surelyOverStdio,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const keys = defineKeys({
  baseline: { helpers: 'The programs that it may start.' },
});

const { failOn, judgeFact, passOn, perContainer, undecidedOn } = confinement;

const PROFILE_KEYS = ['paths', 'destinations', 'helpers'] as const;
/** They fetch or run a program, and confine nothing. */
const BARE_LAUNCHERS =
  /^(?:npx|npm|pnpm|pnpx|yarn|bunx?|node|tsx|uvx?|pipx|poetry|py|python[\d.]*|java|dotnet|dnx|go|cargo|ruby|php)$/;

export default defineCheck({
  id: '9.3',
  title: 'Run local stdio servers in a sandbox, with few rights',
  level: 2,
  severity: 'low',
  tags: ['isolation'],
  description:
    'A stdio server is a child of the host application, and starts with all that its user has: home folder, keys, network and shell. npx, uvx and virtual environments change none of that. Only a sandbox does.',
  remediation: `Start each stdio server in a container or an operating system sandbox, as an account of its own. Write down in the baseline which paths, destinations and helper programs it needs, and allow only those.

As the command in a client config:

  docker run --rm -i --user 10001 --read-only --cap-drop ALL \\
    --security-opt no-new-privileges \\
    --security-opt seccomp=/etc/mcp/notes-seccomp.json \\
    --network none --volume /srv/notes:/data "$IMAGE"`,
  steps: [
    'Let the real host application start the server, and find that process. One that you or the scanner started proves nothing:\n  ps -o pid,user,comm --ppid "$HOST_PID"',
    'For a container, take the process inside it. Then scan with --pid:\n  docker inspect --format "{{.State.Pid}}" "$CONTAINER"',
    'For a systemd unit, first see that it is loaded and active, since defaults are printed for a unit that does not exist:\n  systemctl show "$UNIT" -p LoadState,ActiveState,User \\\n  -p NoNewPrivileges,CapabilityBoundingSet,ProtectSystem,ProtectHome \\\n  -p IPAddressDeny,IPAddressAllow,SystemCallFilter',
    "Compare the sandbox's files, destinations and programs with the server's profile. Have it attempt one thing outside the profile, and find the denial in the log.",
  ],
  keys,
  applies: [surelyOverStdio],
  assertions: {
    profile: supporting({
      expects: "The baseline states the server's paths, destinations and helper programs.",
      needs: { surelyOverStdio, baseline: operator.baselineFile },
      judge({ baseline: { entry, file, lineOf } }) {
        const missing = PROFILE_KEYS.filter((key) => ({ ...entry, ...keys.approvedIn(entry) })[key] === undefined);
        const cited = inFile(file, entry && lineOf([]), entry ? "this server's entry" : 'has no entry for this server');
        if (missing.length === 0) return pass('The baseline states its paths, destinations and helpers.', cited);
        const message = `The baseline does not state its ${missing.join(', ')}. An empty list says that it needs none.`;
        return fail(message, cited);
      },
    }),
    boundary: supporting({
      expects: 'A container, a sandbox or a profile is in force.',
      needs: { surelyOverStdio, deployment: runtime.deployment },
      judge: ({ deployment: evidence }) => judgeSandbox(evidence, (subject) => judgeBoundary(subject, evidence)),
    }),
    identity: core({
      expects: 'The server runs as its approved account, which is not root.',
      ...perContainer({ surelyOverStdio, approved: optional(operator.approvedUnderReview('account')) }, judgeIdentity),
    }),
    privileges: core({
      expects: 'The server cannot gain privileges, and has only approved capabilities.',
      ...perContainer({ surelyOverStdio, ...confinement.capabilityNeeds }, (subject, gathered) => [
        judgeFact(subject, subject.noNewPrivileges, Boolean),
        confinement.judgeCapabilities(subject, gathered),
        ...confinement.controlOfHost(subject),
      ]),
    }),
    files: core({
      expects: "The server is given only its profile's paths: no home, no root and no runtime socket.",
      needs: { surelyOverStdio, scope: runtime.fileScope },
      judge: ({ scope }) => judgeSandbox(scope.deployment, (subject) => judgeFiles(subject, scope)),
    }),
    egress: core({
      expects: 'The server has no network, or can reach only its listed destinations.',
      needs: { surelyOverStdio, ...confinement.egressNeeds },
      judge: (gathered) =>
        judgeSandbox(gathered.deployment, (subject) => confinement.judgeEgress(subject, gathered), 'server'),
    }),
    subprocesses: core({
      expects: 'The server can start no program, or only its listed helpers.',
      ...perContainer(
        { surelyOverStdio, helpers: optional(operator.approvedUnderReview(keys.baseline.helpers)) },
        judgePrograms,
      ),
    }),
    'denials-logged': supporting({
      expects: 'The kernel logs what the boundary denies.',
      needs: { surelyOverStdio, ...confinement.denialsLogged.needs },
      judge: (gathered) => confinement.denialsLogged.judge(gathered),
    }),
  },
});

/** As `judgeDeployment`, but where nothing else speaks, a command with no container does. */
function judgeSandbox(evidence: runtime.Deployment, judge: confinement.Judge, scope?: 'server'): Verdict {
  const verdict = confinement.judgeDeployment(evidence, judge, scope);
  const { plainLaunch, process, workloads } = evidence;
  const isBare = !process.value || judgeBoundary(process.value, evidence).status === 'non-compliant';
  return verdict.status === 'undecided' && plainLaunch && !workloads.value && isBare
    ? judge(confinementOf(plainLaunch))
    : verdict;
}

function confinementOf(command: runtime.Written<string[]>): runtime.Confinement {
  const words = commands.unwrap(command.value);
  const program = commands.programOf(words[0]);
  const why = runtime.restated<never>(command, undefined, 'what it confines is not known');
  const unknown = runtime.unknownConfinement('The launch command', why);
  if (!BARE_LAUNCHERS.test(program) || words.some((word) => /sandbox|^--(?:experimental-)?permission$/i.test(word)))
    return unknown;
  return {
    ...unknown,
    fileView: runtime.restated(command, 'host', `${program} is no sandbox, so the server has its user's files`),
    egress: runtime.restated(command, 'open', `${program} leaves the network open`),
    seccomp: runtime.restated(command, 'off', 'it sets no filter'),
  };
}

function judgeBoundary(subject: runtime.Confinement | runtime.RunningProcess, evidence: runtime.Deployment): Verdict {
  const { fileView, mandatoryAccess, seccomp, egress } = subject;
  const limits = [
    ...(fileView.value === 'own' || fileView.value === 'masked' ? [fileView] : []),
    ...(mandatoryAccess.value ? [mandatoryAccess] : []),
    ...(Array.isArray(egress.value) ? [egress] : []),
    ...(seccomp.value === 'custom' ? [seccomp] : []),
  ];
  if (limits.length > 0) {
    // A process's mounts may be out of the scanner's view. In a file, one that is not known may be the runtime's socket.
    const unseen = 'pid' in subject ? [] : [fileView, ...subject.mounts].filter(({ value }) => value === undefined);
    const doubts = unseen.map((fact) => undecidedOn(subject, fact));
    return allOf([passOn(subject, limits), ...doubts, ...confinement.waysAroundSandbox(subject)]);
  }
  const unknown = [fileView, seccomp].find(({ value }) => value === undefined);
  if (unknown) return undecidedOn(subject, unknown);
  if ('namespaces' in subject && subject.namespaces.value?.includes('net')) {
    return undecidedOn(subject, subject.namespaces, INPUT.attestation, 'What they limit is not shown.');
  }
  return confinement.unlessHiddenSandbox(subject, failOn(subject, [fileView, seccomp]), evidence);
}

function judgeIdentity(subject: runtime.Confinement, { approved }: { approved?: operator.Stated<string> }): Verdict {
  const { account } = subject;
  if (!account.value) return undecidedOn(subject, account);
  if (account.value.isRoot) return failOn(subject, account);
  if (!approved) return undecidedOn(subject, account, INPUT.inBaseline('account'));
  const actual = /^\d+$/.test(approved.value) ? account.value.uid?.toString() : account.value.name;
  if (actual === approved.value) return passOn(subject, account, 'That is the approved account.', approved);
  if (actual !== undefined) return failOn(subject, account, `The approved account is ${approved.value}.`, approved);
  return undecidedOn(subject, account, INPUT.pid, `It is not known whether that is ${approved.value}.`, approved);
}

function judgeFiles(subject: runtime.Confinement, scope: runtime.FileScope): Verdict {
  const { fileView } = subject;
  if (fileView.value === undefined) return undecidedOn(subject, fileView);
  if (fileView.value !== 'host') return confinement.judgeMountView(subject, scope);
  return confinement.unlessHiddenSandbox(subject, failOn(subject, fileView), scope.deployment);
}

function judgePrograms(subject: runtime.Confinement, { helpers }: { helpers?: operator.Stated<string[]> }): Verdict {
  const { programs } = subject;
  if (programs.value === undefined) return undecidedOn(subject, programs, INPUT.attestation);
  if (programs.value === 'any') return failOn(subject, programs);
  const extra = programs.value.filter((program) => !helpers?.value.includes(program));
  if (extra.length === 0) return passOn(subject, programs, '', programs.value.length > 0 ? helpers : undefined);
  const message = `${subject.label} may also start ${listSome(extra)}.`;
  if (!helpers) return undecided(message, INPUT.inBaseline('helpers'), programs);
  return fail(`${message} The baseline does not list that.`, programs, helpers);
}
