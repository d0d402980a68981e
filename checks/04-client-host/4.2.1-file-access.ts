import {
  allOf,
  confinement,
  core,
  defineCheck,
  fail,
  INPUT,
  operator,
  pass,
  runtime,
  signedOff,
  supporting,
  undecided,
  type Verdict,
} from '../../src/check.ts';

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
  applies: [operator.selfHosted],
  assertions: {
    'outside-denied': core(confinement.outsideDenied),
    'default-deny': supporting({
      expects: 'An enforcing profile or a limited mount view denies every path that was not granted.',
      needs: { fileScope: runtime.fileScope },
      judge: ({ fileScope: scope }) =>
        confinement.judgeDeployment(scope.deployment, (subject) => judgeDefaultDeny(subject, scope)),
    }),
    'grants-in-scope': supporting({
      expects: 'Every mount from the host and every folder argument lies inside the approved paths.',
      needs: { fileScope: runtime.fileScope },
      judge({ fileScope: scope }) {
        const mounts = confinement.judgeDeployment(scope.deployment, (subject) => judgeMounts(subject, scope));
        const folders = confinement.judgeGrants({ label: 'The command' }, scope.folderArguments, scope);
        // A bare command has no mounts to wait for.
        const isBare = scope.deployment.plainLaunch && folders.length > 0 && mounts.status === 'undecided';
        return allOf(isBare ? folders : [mounts, ...folders]);
      },
    }),
    'scope-minimal': core(signedOff("The approved paths are no more than the server's function needs.")),
  },
});

function judgeDefaultDeny(subject: runtime.Confinement, scope: runtime.FileScope): Verdict {
  const { fileView, mandatoryAccess } = subject;
  // A container's stock profile allows whatever is mounted, so there the mounts decide.
  if (fileView.value === 'own') return confinement.judgeMountView(subject, scope);
  if (fileView.value === undefined) return confinement.unknownFact(subject, fileView);
  if (mandatoryAccess.value) return pass(confinement.describeFacts(subject, mandatoryAccess), mandatoryAccess);
  const breach = fail(
    `${confinement.describeFacts(subject, fileView)} Only file modes and ACLs hold it back.`,
    fileView,
  );
  return confinement.unlessHiddenSandbox(subject, breach, scope.deployment);
}

function judgeMounts(subject: runtime.Confinement, scope: runtime.FileScope): Verdict {
  const { fileView, mounts } = subject;
  if (fileView.value === 'own') return confinement.judgeMountView(subject, scope);
  return mounts.length > 0
    ? allOf(confinement.judgeGrants(subject, mounts, scope))
    : undecided(`${subject.label} names no path that it is granted.`, INPUT.attestation, fileView);
}
