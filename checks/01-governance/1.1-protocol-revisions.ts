import {
  type Attempt,
  allOf,
  attempt,
  CLEARER_ANSWER,
  type Comparison,
  core,
  defineCheck,
  everyRecord,
  expectRefusal,
  fail,
  INPUT,
  isText,
  judgeRefusal,
  listSome,
  logs,
  mcp,
  modernEra,
  operator,
  optional,
  pass,
  probes,
  quote,
  type RefusalRule,
  recordsOf,
  server,
  source,
  supporting,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const FLOOR = '2025-06-18';
/** In the future, so that a server which only checks for a minimum lets it through. */
const MADE_UP_REVISION = '2099-01-01';

const approvedRevisions = operator.approved('revisions');

const withMadeUpVersion = source({
  needs: { server, offer: probes.handshakeProbe },
  async collect({ server: live, offer }): Promise<Comparison> {
    const { era, transport, session, baseMethod, base, opening } = live;
    if (era === 'legacy' && transport === 'stdio') {
      // The handshake is the only place where such a client names a revision.
      return { control: opening, probe: await offer(MADE_UP_REVISION) };
    }
    const probe = await session.probe({
      method: baseMethod,
      headers: { 'mcp-protocol-version': MADE_UP_REVISION },
      meta: era === 'modern' ? { [mcp.META.protocolVersion]: MADE_UP_REVISION } : {},
      note: `with the made-up revision ${MADE_UP_REVISION}`,
    });
    return { control: base, probe };
  },
});

const withoutVersionInBody = probes.baseRequestWith(
  { meta: { [mcp.META.protocolVersion]: null }, note: 'without a revision in _meta' },
  { modernEra },
);

const ourRecord = recordsOf(server, ({ era, transport, opening, base, session: { revision } }) => ({
  exchange: era === 'legacy' && transport === 'stdio' ? opening : base,
  what: `a record with the revision ${revision}`,
  test: (record) =>
    record.has(logs.FIELD.protocolVersion)
      ? record.get(logs.FIELD.protocolVersion) === revision
      : record.holds(revision),
}));

const requestRecords = everyRecord(logs.auditLog, {
  noun: 'request record',
  where: (record) => record.isRequest,
  has: { 'protocol revision': logs.FIELD.protocolVersion },
  passes: 'names a protocol revision',
});

export default defineCheck({
  id: '1.1',
  title: 'Serve only approved protocol revisions and log the one asserted',
  level: 1,
  severity: 'medium',
  description:
    'Each protocol revision adds safeguards. A server that also speaks an old one, or guesses when a request names none, lets a caller pick the weakest rules on offer.',
  remediation: `Set an explicit list of revisions, none before ${FLOOR}, and record it in the baseline. Refuse a request whose revision is not on the list, is missing, or differs between header and body. Log each request's revision.

SDKs serve old revisions unless told not to. With the TypeScript SDK 2:

  createMcpHandler(createServer, { legacy: 'reject' })`,
  assertions: {
    'allowlist-floor': supporting({
      expects: `The baseline approves at least one revision, and none before ${FLOOR}.`,
      needs: { list: approvedRevisions },
      judge({ list }) {
        if (list.value.length === 0) return fail('The baseline approves no revision.', list);
        const old = list.value.filter(isBelowFloor);
        if (old.length > 0) return fail(`The baseline approves ${listSome(old)}, from before ${FLOOR}.`, list);
        const odd = list.value.find((revision) => !isDated(revision));
        return odd === undefined
          ? pass(`The baseline approves ${listSome(list.value)}.`, list)
          : undecided(
              `The baseline approves ${quote(odd)}, which is no date.`,
              INPUT.inBaseline('dated revisions'),
              list,
            );
      },
    }),
    'allowlist-explicit': supporting({
      expects: 'The config lists the revisions to serve, and all are approved.',
      needs: { setTo: operator.mapped('protocolVersion'), list: attempt(approvedRevisions) },
      judge({ setTo, list }) {
        const revisions = [setTo.value].flat().filter((value) => value !== undefined && value !== null);
        if (revisions.length === 0) return fail("The config lists no revision, so the SDK's default applies.", setTo);
        if (!revisions.every(isText)) {
          return undecided(
            'The filter selects something other than revisions.',
            INPUT.setting('map.config.protocolVersion'),
            setTo,
          );
        }
        const outside = revisions.filter((revision) => isUnapproved(revision, list.value));
        if (outside.length > 0) return fail(`The config allows ${describeUnapproved(outside)}.`, setTo);
        return list.halted ?? pass(`The config allows only ${listSome(revisions)}.`, setTo, list.value);
      },
    }),
    'served-versions': core({
      expects: `Every revision that the server serves is approved, and none is from before ${FLOOR}.`,
      needs: { servedRevisions: probes.servedRevisions, list: attempt(approvedRevisions) },
      judge: (seen) => judgeServed(seen.servedRevisions, seen.list),
    }),
    'unapproved-version': core({
      expects: 'A request with a made-up revision is refused, with HTTP 400 and -32022.',
      needs: { madeUp: withMadeUpVersion },
      judge({ madeUp }) {
        const { control, probe } = madeUp;
        const countered = probe.request?.method === 'initialize' && mcp.agreedRevision(probe);
        return countered && countered !== MADE_UP_REVISION
          ? pass(`${probe.label} got the counter-offer ${quote(countered)}.`, control, probe)
          : judgeRefusal(madeUp, anyRefusal(mcp.CODE.unsupportedVersion));
      },
    }),
    'missing-header': core({
      expects: 'A request without MCP-Protocol-Version is refused, with HTTP 400 and -32020.',
      needs: { missing: probes.withoutVersionHeader, madeUp: optional(withMadeUpVersion) },
      judge({ missing, madeUp }) {
        const { control, probe } = missing;
        // This is the presence check that 2.4 recommends for gateways.
        return probe.status === 400 && !probe.response && madeUp?.probe.error
          ? pass(
              `${probe.label} got a bare HTTP 400, as from a gateway; the server itself refuses a false revision.`,
              control,
              probe,
              madeUp.probe,
            )
          : judgeRefusal(missing, anyRefusal(mcp.CODE.headerMismatch));
      },
    }),
    'missing-meta-version': core(
      expectRefusal({
        expects: 'A request whose _meta names no revision is refused, with HTTP 400 and -32602.',
        probe: withoutVersionInBody,
        ...anyRefusal(mcp.CODE.invalidParams),
      }),
    ),
    'version-mismatch': core(
      expectRefusal({
        expects: 'A request whose header and body name different revisions is refused, with HTTP 400 and -32020.',
        probe: probes.withMismatchedVersion,
        ...anyRefusal(mcp.CODE.headerMismatch),
      }),
    ),
    'version-logged': core({
      expects: 'The audit log has the revision of every request.',
      needs: { all: requestRecords, ours: attempt(ourRecord) },
      judge: ({ all, ours }) => allOf([ours.halted ?? ours.value.verdict, all.verdict]),
    }),
  },
});

function isDated(revision: string): boolean {
  return /^\d{4}-\d\d-\d\d$/.test(revision);
}

function isBelowFloor(revision: string): boolean {
  return isDated(revision) && revision < FLOOR;
}

function isUnapproved(revision: string, list: operator.Stated<string[]> | undefined): boolean {
  return isBelowFloor(revision) || list?.value.includes(revision) === false;
}

function describeUnapproved(revisions: string[]): string {
  const reasonFor = (revision: string): string => (isBelowFloor(revision) ? `before ${FLOOR}` : 'not approved');
  return listSome(revisions.map((revision) => `${quote(revision)} (${reasonFor(revision)})`));
}

function judgeServed(
  { served, exchanges, doubts }: probes.ServedRevisions,
  list: Attempt<operator.Stated<string[]>>,
): Verdict {
  const breaches = [...served].filter(([revision]) => isUnapproved(revision, list.value));
  if (breaches.length > 0) {
    const shownBy = breaches.map(([, exchange]) => exchange);
    const message = `The server serves ${describeUnapproved(breaches.map(([revision]) => revision))}.`;
    return fail(message, ...shownBy, ...(list.value ? [list.value] : []));
  }
  const seen = `The server serves ${listSome([...served.keys()].map(quote))}`;
  const verdict = list.halted
    ? undecided(`${seen}. ${list.halted.message}`, list.halted.decidedBy ?? INPUT.baseline, ...exchanges)
    : pass(`${seen}, as approved.`, list.value, ...exchanges);
  return allOf([...doubts, verdict]);
}

/** Any refusal by the server counts here; the exact code is a matter for 2.4. */
function anyRefusal(usualCode: number): RefusalRule {
  return {
    passesIf: (probe) => probe.is('rpc-error', 'envelope-error'),
    failsIf: ({ isServed }) => isServed,
    remark({ error, status = 400 }, verdict) {
      if (verdict === 'undecided') return '. That does not show whether the revision is checked.';
      const isUnusual = verdict === 'compliant' && (error?.code !== usualCode || status !== 400);
      return isUnusual ? `: a refusal, though the benchmark names error ${usualCode}.` : undefined;
    },
    decidedBy: CLEARER_ANSWER,
  };
}
