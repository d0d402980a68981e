import {
  activeMode,
  activeTool,
  allOf,
  attempt,
  confinement,
  core,
  defineCheck,
  type Exchange,
  fail,
  failOnly,
  halt,
  INPUT,
  notApplicable,
  operator,
  runtime,
  server,
  source,
  supporting,
  unclear,
  undecided,
  type Verdict,
  verdictOf,
} from '../../src/check.ts';

const { failOn, passOn, undecidedOn } = confinement;

const DECLARED_MEANS = INPUT.setting('declare.fileConfinement');
const readFileTool = activeTool('readFile');

const askedOfTool = source({
  phase: 'active',
  needs: { sentinels: runtime.sentinels },
  announce: ({ settings: { probe, tools } }) =>
    probe?.sentinels?.marker && tools?.readFile && `ask the tool ${tools.readFile.name} for ${probe.sentinels.outside}`,
  async collect({ sentinels: { outside, marker } }, scan): Promise<Verdict> {
    if (marker === undefined)
      halt(undecided("The sentinel's content is not known.", INPUT.setting('probe.sentinels.marker')));
    // Asked for only now: without --active, this check reads files and does not contact the server.
    await scan.get(activeMode);
    const [tool, { session }] = [await scan.get(readFileTool), await scan.get(server)];
    const values = { ...tool.arguments, [tool.pathArgument]: outside };
    const reply = await session.send(tool.call({ arguments: values, note: 'for the outside sentinel' }));
    if (holds(reply, marker)) return fail(`The tool ${tool.name} returned the content of the outside sentinel.`, reply);
    // A tool that is not listed is refused whatever it is asked for.
    if (reply.isRefusal && tool.definition)
      return notApplicable('The tool refused, which may be its own doing.', reply);
    return unclear(reply);
  },
});

/** Anywhere in the reply, also as binary content. */
function holds({ response, messages, text }: Exchange, marker: string): boolean {
  const decoded = (key: string, value: unknown): unknown =>
    (key === 'blob' || key === 'data') && typeof value === 'string'
      ? [value, Buffer.from(value, 'base64').toString()]
      : value;
  return JSON.stringify([response, messages, text], decoded).includes(JSON.stringify(marker).slice(1, -1));
}

export default defineCheck({
  id: '9.2',
  title: 'Let the kernel keep the server inside its working directories',
  level: 1,
  severity: 'high',
  tags: ['isolation'],
  description:
    'Path checks in a server fail one bug at a time, and Roots is only advice. The limit that holds is the one that the operating system sets: as the service account, a file inside the working directories opens and a file outside does not.',
  remediation: `Confine the server to its working directories with container mounts, an AppArmor or SELinux profile, or ACLs, and log the denials. Never mount the host's root.

To have it tested, make two harmless files, name them in the settings, and scan with --pid as root or as the server's account:

  probe:
    sentinels:
      inside: /srv/orders/sentinel.txt
      outside: /srv/other/sentinel.txt

This audit rule logs every denied attempt to open a file:

  -a always,exit -F arch=b64 -S openat,openat2 -F exit=-EACCES -k denied`,
  unlessDeclared: [operator.hostedElsewhere],
  assertions: {
    'inside-readable': core({
      expects: 'A file inside the working directories opens for the service account.',
      needs: { test: runtime.sentinelTest },
      judge: ({ test }) => confinement.judgeInside(test),
    }),
    'outside-denied': core(confinement.outsideDenied),
    'outside-denied-by-tool': failOnly({
      expects: 'A tool that reads files does not return the outside sentinel.',
      ...verdictOf(askedOfTool),
    }),
    mechanism: supporting({
      expects: "Mounts, a profile or ACLs confine the server, and the host's root is not mounted in.",
      needs: { scope: runtime.fileScope, test: attempt(runtime.sentinelTest) },
      judge({ scope, test }) {
        const byTest = test.halted ?? confinement.judgeOutside(test.value);
        const { process, workloads, gaps, target } = scope.deployment;
        const hasOnlyTest = !process.value && !workloads.value && gaps.length === 0;
        if (hasOnlyTest && target.settings.declare?.fileConfinement === 'acl') return byTest;
        return confinement.judgeDeployment(scope.deployment, (subject) => judgeMechanism(subject, scope, byTest));
      },
    }),
    'denials-logged': supporting(confinement.denialsLogged),
  },
});

/** One that is unknown, that 4.2.1 would fail, or that is broad and not approved may undo what confines the rest. */
function doubtAboutMount(
  subject: runtime.Confinement,
  mount: runtime.Confinement['mounts'][number],
  scope: runtime.FileScope,
): Verdict[] {
  if (mount.value === undefined) return [undecidedOn(subject, mount)];
  const grant = confinement.judgeGrant(subject, mount, scope);
  if (grant.status === 'non-compliant') return [undecided(grant.message, INPUT.attestation, ...grant.evidence)];
  if (grant.status === 'compliant') return [];
  const isBroad = mount.isSocketOrDevice || [mount.value, scope.real(mount.value)].some(runtime.isBroad);
  return isBroad ? [undecidedOn(subject, mount, grant.decidedBy, 'That is more than a working directory.')] : [];
}

/** ACLs cannot be listed for every file, so the sentinel test speaks for them. */
function judgeMechanism(subject: runtime.Confinement, scope: runtime.FileScope, byTest: Verdict): Verdict {
  const { fileView, mandatoryAccess, mounts, account } = subject;
  const root = mounts.find(({ value }) => value && runtime.exposureOf(scope.real(value)) === runtime.HOST_ROOT);
  if (root) return failOn(subject, root, "That is the host's root.");
  // A container's stock profile allows whatever is in view, so it cannot make up for a view that is not known.
  if (fileView.value === undefined) return undecidedOn(subject, fileView);
  const declared = scope.deployment.target.settings.declare?.fileConfinement;
  const inForce = {
    mounts: fileView.value === 'own' || fileView.value === 'masked' ? passOn(subject, fileView) : undefined,
    mac: mandatoryAccess.value ? passOn(subject, mandatoryAccess) : undefined,
    acl: byTest.status === 'compliant' ? byTest : undefined,
    other: undefined,
  };
  const any = inForce.mounts ?? inForce.mac ?? inForce.acl;
  const means = declared ? inForce[declared] : any;
  if (means) {
    const doubts = mounts.flatMap((mount) => doubtAboutMount(subject, mount, scope));
    return allOf([means, ...doubts, ...confinement.waysAroundFiles(subject)]);
  }
  if (declared === 'acl' && byTest.status === 'non-compliant') return byTest;
  if (any) return confinement.inDoubt(any, `But the declared means, ${declared}, is not seen.`, DECLARED_MEANS);
  const mayBeAcl = (declared ?? 'acl') === 'acl' && !account.value?.isRoot && byTest.status !== 'non-compliant';
  if (mayBeAcl) return undecidedOn(subject, fileView, byTest.decidedBy ?? INPUT.pid, 'ACLs may still confine it.');
  const breach = failOn(subject, account.value?.isRoot ? [fileView, account] : fileView, 'Nothing confines it.');
  return confinement.unlessHiddenSandbox(subject, breach, scope.deployment, INPUT.pid);
}
