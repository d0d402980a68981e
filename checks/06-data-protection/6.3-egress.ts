import {
  allOf,
  asDeclared,
  confinement,
  core,
  defineCheck,
  defineKeys,
  type Evidence,
  fail,
  halt,
  INPUT,
  logs,
  notApplicable,
  operator,
  pass,
  runtime,
  signedOff,
  source,
  supporting,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const { failOn, judgeFact, passOn, undecidedOn } = confinement;

const keys = defineKeys({
  probe: {
    egressHosts: ({ keys, text }) =>
      keys({ allowed: text, blocked: text }).describe(
        'The two hosts that you tried in the steps of 6.3, to find in `egressLog`. The scanner contacts neither.',
      ),
  },
});

const REFUSAL =
  /den(?:y|ied)|block|drop|reject|refus|forbid|nxdomain|not.allowed|(?<![\w.])(?<!(?:ms|time|duration|bytes|size|length|port)"?[:=] ?)403(?![\w.])|"allow(?:ed)?": ?false/i;

/** As from a proxy that only reports, asks for a login, or passes on the destination's own 403. */
const NO_REFUSAL =
  /allow(?:ed)?"?[:=] ?true|[:=] ?"?(?:allow(?:ed)?|accept(?:ed)?|pass(?:ed)?|permit(?:ted)?|forwarded)\b(?!.?list)|(?:blocked|denied)"?[:=] ?false|would.?(?:be.?)?(?:den|block)|dry.?run|connection refused|TCP_(?:MISS|TUNNEL)|HIER_DIRECT|via_upstream|(?<![\w.])407(?![\w.])/i;

/** A proxy also names hosts as it reads its rules. */
const NO_ATTEMPT = /\b(?:(?:re)?load(?:ed|ing)\s|processing:|start(?:ed|ing)\b(?!"?[:=])|listening\b)/i;
/** A method, a decision, a port or a status of success. */
const SHOWS_TRAFFIC =
  /\b(?:connect(?:ed|ion)?|get|head|post|query|request|allow(?:ed)?|accept(?:ed)?|permit(?:ted)?|forward(?:ed)?|pass(?:ed)?|noerror|80|443|20\d)\b/i;

/** A server that can reach nothing needs no proxy and no resolver. */
const reachesOut = source({
  needs: { deployment: runtime.deployment },
  collect({ deployment: evidence }) {
    const isCutOff: confinement.Judge = (subject) =>
      allOf([
        judgeFact(subject, subject.egress, (ways) => ways.length === 0),
        ...confinement.waysAroundNetwork(subject, evidence),
      ]);
    const { status, evidence: cited, isDeclared } = confinement.judgeDeployment(evidence, isCutOff, 'server');
    if (status !== 'compliant') return;
    const exemption = notApplicable('All outbound traffic is blocked.', ...cited);
    halt(isDeclared ? asDeclared(exemption) : exemption);
  },
});

export default defineCheck({
  id: '6.3',
  title: 'Send outbound traffic through a proxy and approved DNS',
  level: 1,
  severity: 'high',
  tags: ['network'],
  description:
    'A server that can connect anywhere can be talked into sending data out, or into fetching from internal services. HTTPS_PROXY only asks politely: the network must leave no other way, for connections or for name lookups.',
  remediation: `Deny the server's outbound traffic by default. Open it only to an egress proxy that allows hosts by name and logs every attempt, and to your own resolvers. List both in the baseline, under destinations and resolvers.

In a systemd unit:

  IPAddressDeny=any
  IPAddressAllow=192.0.2.10 192.0.2.53

In Kubernetes, select the pod with an Egress NetworkPolicy; in Compose, put it only on networks with internal: true.`,
  steps: [
    "Work inside the server's own container or unit, as its account: elsewhere, other rules apply. Use only hosts that you own, one on the proxy's list and one not. The scanner contacts neither.",
    'Reach the listed host through the proxy. This is the control, and must succeed:\n  curl -sSI -m 10 --proxy "$PROXY_URL" "https://$LISTED_HOST/"',
    'Try it without the proxy, by name and then by address, over IPv4 and IPv6. Each must fail to connect; a TLS or HTTP error means that it did connect:\n  curl -sSI -m 10 --noproxy "*" "https://$LISTED_HOST/"\n  curl -sSI -m 10 --noproxy "*" "https://$LISTED_IPV4/"\n  curl -sSI -m 10 --noproxy "*" "https://[$LISTED_IPV6]/"',
    'Ask the proxy for the unlisted host. It must refuse; a 407 is about your login and shows nothing:\n  curl -sSI -m 10 --proxy "$PROXY_URL" "https://$UNLISTED_HOST/"',
    "Find the allowed and the blocked attempt in the proxy's or firewall's log, or name that log as egressLog and the two hosts as probe.egressHosts.",
  ],
  keys,
  unlessDeclared: [operator.hostedElsewhere],
  assertions: {
    'direct-blocked': core({
      ...signedOff(
        "From the server's network, a destination answers through the proxy and cannot be reached without it.",
      ),
      needs: { reachesOut },
    }),
    'egress-policy': supporting(confinement.egressPolicy),
    'proxy-allowlist': core({
      ...signedOff('The proxy refuses a host that is not on its list, and forwards to one that is.'),
      needs: { reachesOut, waysOut: runtime.waysOut },
    }),
    'resolvers-approved': core({
      expects: 'The server resolves names only through approved resolvers.',
      ...confinement.perContainer(
        { reachesOut, listed: operator.approvedUnderReview('resolvers') },
        judgeResolvers,
        'server',
      ),
    }),
    'attempts-logged': supporting({
      expects: 'Allowed and blocked attempts to connect are both logged.',
      needs: { reachesOut, tails: logs.tailsOf('egressLog'), hosts: operator.probeInput(keys.probe.egressHosts) },
      judge({ tails, hosts }) {
        // A line that names both hosts, or says that one's rule was loaded, records no attempt.
        const linesFor = (
          kind: keyof typeof hosts,
          other: string,
          fits: (line: string) => boolean = () => true,
        ): Evidence[] =>
          logs.findLines(
            tails,
            `the ${kind} attempt`,
            (line) =>
              namesHost(line, hosts[kind]) &&
              !namesHost(line, other) &&
              fits(line.replaceAll(hosts[kind], '')) &&
              !NO_ATTEMPT.test(line),
          );
        const [allowed, blocked] = [linesFor('allowed', hosts.blocked), linesFor('blocked', hosts.allowed)];
        if (allowed.length > 0 && blocked.length > 0) {
          const refused = linesFor('blocked', hosts.allowed, showsRefusal);
          const served = linesFor(
            'allowed',
            hosts.blocked,
            (line) => SHOWS_TRAFFIC.test(line) && !showsRefusal(line) && !/denied/i.test(line),
          );
          if (refused.length > 0 && served.length > 0) return pass('The log has both attempts.', ...served, ...refused);
          const why = 'The log has both hosts, and does not say that one was blocked and the other let through.';
          return undecided(why, 'a log that shows both outcomes', ...allowed, ...blocked);
        }
        const cut = tails.filter(({ isCut }) => isCut).map(({ cite }) => cite('only its end was searched'));
        if (cut.length > 0) {
          const why = 'An attempt is missing from the end of the log, and the rest is too long to search.';
          return undecided(why, `the lines from the time of the test as ${INPUT.setting('egressLog')}`, ...cut);
        }
        // One attempt shows that this log covers the time of the test.
        if (allowed.length > 0) return fail('The log lacks the blocked attempt, but has the other.', ...allowed);
        if (blocked.length > 0) return fail('The log lacks the allowed attempt, but has the other.', ...blocked);
        const message = 'The log has neither attempt, so it may be the wrong one or too old.';
        return undecided(message, INPUT.setting('egressLog'), ...tails.map(({ cite }) => cite('searched')));
      },
    }),
  },
});

function showsRefusal(line: string): boolean {
  return REFUSAL.test(line) && !NO_REFUSAL.test(line);
}

function namesHost(line: string, host: string): boolean {
  const words = line.toLowerCase().split(/[^\w.-]+/);
  // A resolver's log ends a name with a dot, and so does a sentence.
  return words.includes(host.toLowerCase()) || words.includes(`${host.toLowerCase()}.`);
}

function judgeResolvers(subject: runtime.Confinement, { listed }: { listed: operator.Stated<string[]> }): Verdict[] {
  return subject.resolvers.map((resolver) => {
    const { value: address } = resolver;
    if (address === undefined) return undecidedOn(subject, resolver);
    const isListed = listed.value.some((entry) => runtime.isWithinNetwork(address, entry));
    if (isListed) return passOn(subject, resolver, '', listed);
    return failOn(subject, resolver, 'That resolver is not approved.', listed);
  });
}
