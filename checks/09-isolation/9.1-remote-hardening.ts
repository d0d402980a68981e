import {
  asDeclared,
  confinement,
  core,
  defineCheck,
  defineKeys,
  expectSettings,
  INPUT,
  membersOf,
  operator,
  overHttp,
  runtime,
  setting,
  supporting,
  types,
  type Verdict,
} from '../../src/check.ts';

const scheme = types.flagOr('flag or scheme', {
  on: /^(?:required?|enforced?|enforcing|strict|oauth(?:2(?:\.[01])?)?|oidc|openidconnect|jwt|bearer|mtls|rbac|abac|opa|cedar|extauthz|forwardauth)$/,
  off: /^(?:anonymous|noauth|allowall|permitall|public|open|optional|permissive)$/,
});

/** As `mode: optional` or `allowAnonymous: true` beside a scheme. */
function liftsScheme(name: string, value: unknown): boolean {
  if (/^(?:mode|required?)$/i.test(name)) return types.readAs(scheme, value) === false;
  return /optional|anonymous|allow_?missing/i.test(name) && types.readAs(types.flag, value) === true;
}

const authorization: types.SettingType<boolean> = {
  ...scheme,
  read(value, key, _, [block] = []) {
    const isOn = types.readAs(scheme, value);
    return isOn && membersOf(block).some(([name, other]) => name !== key && liftsScheme(name, other))
      ? undefined
      : isOn;
  },
};

const rateLimit: types.SettingType<boolean> = {
  kind: 'flag or rate',
  read(value, key) {
    const rate = types.readAs(types.amount, value, key);
    return rate === undefined ? types.readAs(types.flag, value) : types.isLimit(rate);
  },
};

const detection = types.flagOr('flag or mode', {
  on: /^(?:enforced?|enforcing|block(?:ing)?|prevent(?:ion)?|detect(?:ion)?|alert)$/,
});

const keys = defineKeys({
  config: {
    gatewayAuthorization: setting(authorization, 'Whether the gateway authorizes requests, or how: `oauth2`, `jwt`.'),
    gatewayRateLimit: setting(rateLimit, "The gateway's rate limit, or whether it has one."),
    gatewayAnomalyDetection: setting(detection, 'Whether the gateway detects anomalies.'),
    gatewayKillSwitch: setting(types.flag, 'Whether the gateway can cut the server off; not whether it does so now.'),
  },
});

const { judgeFact, perContainer } = confinement;

export default defineCheck({
  id: '9.1',
  title: 'Run remote servers hardened, behind a gateway',
  level: 2,
  severity: 'medium',
  tags: ['isolation'],
  description:
    'A remote server takes input from many callers, so assume that one of them will get to run code in it. What they then hold should be an ordinary account that can change nothing, gain nothing and reach nothing, behind a gateway that can cut them off.',
  remediation: `Run the server as a user other than root, on a read-only root, with no capabilities and no way to gain any. Keep seccomp and AppArmor or SELinux on, publish only the gateway, and confine outbound traffic.

For each container of a pod:

  securityContext:
    runAsNonRoot: true
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: { drop: [ALL] }
    seccompProfile: { type: RuntimeDefault }
    appArmorProfile: { type: RuntimeDefault }`,
  steps: [
    'On the machine that runs the server, read its user, capabilities, seccomp mode, profile and root mount. Scanning with --pid does the same:\n  grep -E "^(Uid|CapBnd|NoNewPrivs|Seccomp):" "/proc/$SERVER_PID/status"\n  cat "/proc/$SERVER_PID/attr/current"\n  findmnt --task "$SERVER_PID" /',
    'Do that for every container of the deployment, or give its manifests to --manifest.',
    "From a machine other than the gateway, try the server's own address and port. It must not answer.",
    "In the gateway's settings, find authorization, rate limits, anomaly detection and a way to cut the server off at once.",
  ],
  keys,
  applies: [overHttp],
  unlessDeclared: [operator.hostedElsewhere],
  assertions: {
    'non-root': core({
      expects: 'The server runs as a user other than root.',
      ...perContainer({ approved: confinement.approvedAccount }, judgeNonRoot),
    }),
    'read-only-root': core({
      expects: 'The root file system is read-only.',
      ...perContainer({}, (subject) => judgeFact(subject, subject.readOnlyRoot, Boolean)),
    }),
    capabilities: core({
      expects: 'All capabilities are dropped, and only approved ones are added.',
      ...perContainer(confinement.capabilityNeeds, confinement.judgeCapabilities),
    }),
    'no-new-privileges': core({
      expects: 'The server cannot gain privileges.',
      ...perContainer({}, (subject) => [
        judgeFact(subject, subject.noNewPrivileges, Boolean),
        ...confinement.controlOfHost(subject),
      ]),
    }),
    'kernel-profiles': core({
      expects: 'A seccomp filter and an AppArmor or SELinux profile are enforced.',
      ...perContainer({}, (subject) => [
        judgeFact(subject, subject.seccomp, (mode) => mode !== 'off'),
        judgeFact(subject, subject.mandatoryAccess, Boolean),
      ]),
    }),
    'gateway-only': core(confinement.standsBehindGateway),
    'gateway-controls': supporting(
      expectSettings({
        expects: 'The gateway handles authorization, rate limits, anomaly detection and a kill switch.',
        keys: Object.values(keys.config),
        isGood: (isOn) => isOn,
      }),
    ),
    'egress-confined': supporting({
      ...confinement.egressPolicy,
      expects: 'Outbound traffic is confined at the host or the network.',
    }),
  },
});

function judgeNonRoot(subject: runtime.Confinement, { approved }: { approved?: operator.Stated<string> }): Verdict {
  const { account } = subject;
  const isOnlyNamed = account.value && account.value.isRoot === undefined;
  if (!isOnlyNamed) return judgeFact(subject, account, ({ isRoot }) => !isRoot);
  if (approved && approved.value === account.value?.name) {
    // Approving a name does not show its uid.
    return asDeclared(confinement.passOn(subject, account, 'That is the approved account.', approved));
  }
  const decidedBy = `${INPUT.pid}, or ${INPUT.inBaseline('account')}`;
  return confinement.undecidedOn(subject, account, decidedBy, 'Which uid that name has is not known.');
}
