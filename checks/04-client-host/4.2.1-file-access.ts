import {
  allOf,
  confinement,
  core,
  defineCheck,
  INPUT,
  judgeEach,
  operator,
  runtime,
  signedOff,
  supporting,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const approvedPaths = operator.approvedUnderReview('paths');

export default defineCheck({
  id: '4.2.1',
  title: 'Keep file access minimal, and let the operating system enforce it',
  level: 1,
  severity: 'high',
  tags: ['isolation'],
  description:
    'Roots, tool arguments and resource URIs only tell a server where it should look. A bug or an injected prompt can send it anywhere that its account can read, unless the kernel denies every path that was not granted.',
  remediation: `Give the server a view of its own, with only the folders that it needs: a container, a mount namespace, or an enforcing AppArmor or SELinux profile. List those folders under paths in the baseline.

In a systemd unit, ProtectSystem=strict stops writes but not reads. This starts from an empty root:

  TemporaryFileSystem=/:ro
  BindReadOnlyPaths=/usr /lib /lib64 /opt/orders
  BindPaths=/srv/orders`,
  steps: [
    "List the folders that the server's tools need, and compare them with paths in the baseline. Strike out any that it can do without.",
    'See what the running server has mounted, and whether a profile confines it:\n  findmnt --task "$SERVER_PID"\n  cat "/proc/$SERVER_PID/attr/current"',
    'Make a harmless, world-readable file outside those folders, and one inside. Name both under probe.sentinels and scan with --pid: only the inside one may open.',
  ],
  unlessDeclared: [operator.hostedElsewhere],
  assertions: {
    'outside-denied': core(confinement.outsideDenied),
    'default-deny': core({
      expects: 'An enforcing profile or a limited mount view denies every path that was not granted.',
      ...confinement.perContainer({ scope: runtime.fileScope }, (subject, { scope }) => {
        const { fileView, mandatoryAccess } = subject;
        // A container's stock profile allows whatever is mounted, so there the mounts decide.
        if (fileView.value === 'own') return confinement.judgeMountView(subject, scope);
        if (fileView.value === undefined) return confinement.undecidedOn(subject, fileView);
        if (mandatoryAccess.value)
          return allOf([confinement.passOn(subject, mandatoryAccess), ...confinement.waysAroundSandbox(subject)]);
        const breach = confinement.failOn(subject, fileView, 'Only file modes and ACLs hold it back.');
        return confinement.unlessHiddenSandbox(subject, breach, scope.deployment);
      }),
    }),
    'grants-in-scope': supporting({
      expects: 'Every mount from the host and every folder argument lies inside the approved paths.',
      needs: { scope: runtime.fileScope },
      judge({ scope }) {
        const mounts = confinement.judgeDeployment(scope.deployment, (subject) => judgeMounts(subject, scope));
        if (scope.folderArguments.length === 0) return mounts;
        const folders = judgeEach(
          scope.folderArguments,
          (path) => confinement.judgeGrant({ label: 'The command' }, path, scope),
          { noun: 'folder argument', unread: [] },
        );
        // A bare command has no mounts to wait for.
        const { plainLaunch, gaps, workloads } = scope.deployment;
        const isAllRead = gaps.length === 0 && !workloads.value?.some(({ unread }) => unread?.length);
        return plainLaunch && isAllRead && mounts.status === 'undecided' ? folders : allOf([mounts, folders]);
      },
    }),
    'scope-minimal': core(signedOff("The approved paths are no more than the server's function needs.", approvedPaths)),
  },
});

function judgeMounts(subject: runtime.Confinement, scope: runtime.FileScope): Verdict {
  const { fileView, mounts } = subject;
  if (fileView.value === 'own') return confinement.judgeMountView(subject, scope);
  const ifNone = undecided(`${subject.label} names no path that it is granted.`, INPUT.attestation, fileView);
  const listed = judgeEach(mounts, (mount) => confinement.judgeGrant(subject, mount, scope), {
    noun: 'mount',
    unread: [],
    ifNone,
  });
  // A privileged container, or one among the host's processes, is given more than its mounts.
  return listed.status === 'compliant' ? allOf([listed, ...confinement.waysAroundSandbox(subject)]) : listed;
}
