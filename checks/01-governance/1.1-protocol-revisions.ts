import {
  allOf,
  attempt,
  CLEARER_ANSWER,
  type Comparison,
  core,
  defineCheck,
  doubtful,
  type Exchange,
  everyRecord,
  fail,
  halt,
  httpServer,
  INPUT,
  isText,
  judgeEach,
  judgePart,
  judgeParts,
  judgeRefusal,
  judgeSetting,
  type LoggedRequest,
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
  recordsOfEach,
  requireAnswer,
  server,
  source,
  supporting,
  types,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const FLOOR = '2025-06-18';
/** In the future, so that a server which only checks for a minimum lets it through. */
const MADE_UP_REVISION = '2099-01-01';
const NONE_LISTED = "The config lists no revision, so the SDK's default applies.";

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

/** A server of both eras hands a request without `_meta` to another handler, whose checks are its own. */
const withoutHeaderOnLegacySide = source({
  needs: { httpServer, side: probes.legacySide },
  async collect({ httpServer: live, side }): Promise<Comparison | undefined> {
    const doubt = probes.doubtAboutLegacySide(live, side);
    if (doubt) halt(doubt);
    if (!side) return undefined;
    const { session, method, control } = side;
    const note = `on ${session.revision} without MCP-Protocol-Version`;
    return { control, probe: await session.send({ method, headers: { 'mcp-protocol-version': null }, note }) };
  },
});

/** Refusing a revision in the handshake stops nobody who skips the handshake, or names another revision after it. */
const pastHandshake = source({
  needs: { server, side: probes.legacySide, revisions: probes.servedRevisions, list: optional(approvedRevisions) },
  async collect({ server: live, side, revisions: { served }, list }): Promise<Comparison[]> {
    if (live.transport !== 'streamable-http') return [];
    const turnedDown = mcp.LEGACY_REVISIONS.filter((revision) => isUnapproved(revision, list) && !served.has(revision));
    const { method, control } = side?.control.isServed ? side : { method: live.baseMethod, control: live.base };
    let session = side?.session ?? live.session;
    if (session.era === 'modern') {
      session = Object.assign(await live.connector.open(live.transport), {
        era: 'legacy',
        revision: mcp.NEWEST_LEGACY,
      });
    }
    const inHeader = [...turnedDown, ...(side ? [MADE_UP_REVISION] : [])].map(async (revision) => {
      const note = `with ${revision} in the header alone`;
      return { control, probe: await session.send({ method, headers: { 'mcp-protocol-version': revision }, note }) };
    });
    // Those may be refused for want of `_meta`, by a server whose own list still has the revision.
    const inBoth = (live.era === 'modern' ? turnedDown : []).map(async (revision) => ({
      control: live.base,
      probe: await live.session.send({
        method: live.baseMethod,
        headers: { 'mcp-protocol-version': revision },
        meta: { [mcp.META.protocolVersion]: revision },
        note: `with ${revision} in the header and in _meta`,
      }),
    }));
    return Promise.all([...inHeader, ...inBoth]);
  },
});

function recordWith(revision: string, exchange: Exchange): logs.Sought {
  return {
    exchange,
    what: `a record with the revision ${revision}`,
    test: (record) =>
      record.has(logs.FIELD.protocolVersion)
        ? record.get(logs.FIELD.protocolVersion) === revision
        : record.holds(revision),
  };
}

const ourRecord = recordsOf(server, ({ era, transport, opening, base, session }) =>
  recordWith(session.revision, era === 'legacy' && transport === 'stdio' ? opening : base),
);

/** It tells a log of the asserted revision from one that always has the server's newest. */
const ourLegacyRecords = recordsOfEach(probes.legacySide, (side) =>
  side?.control.isServed ? [recordWith(side.session.revision, side.control)] : [],
);

const isDated = logs.remembering(mcp.isDated);

const requestRecords = everyRecord(logs.auditLog, {
  noun: 'request record',
  where: (record) => record.isRequest,
  isAboutRequests: true,
  has: { 'protocol revision': logs.FIELD.protocolVersion },
  flaw(record) {
    const logged = record.get(logs.FIELD.protocolVersion);
    // Some of our own probes name no revision, which a server may log as "unknown".
    if (logged === undefined || (typeof logged === 'string' && isDated(logged)) || record.isOurs) return undefined;
    return doubtful('a revision that is no date', 'map.log.protocolVersion');
  },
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
      judge: ({ list }) =>
        judgeEach(
          list.value,
          (revision) => {
            if (mcp.isBefore(revision, FLOOR))
              return fail(`The baseline approves ${revision}, from before ${FLOOR}.`, list);
            if (isDate(revision)) return pass(`The baseline approves ${listSome(list.value)}.`, list);
            const why = `The baseline approves ${quote(revision)}, which is no date.`;
            return undecided(why, INPUT.inBaseline('dated revisions'), list);
          },
          { noun: 'revision', unread: [], ifNone: fail('The baseline approves no revision.', list) },
        ),
    }),
    'allowlist-explicit': supporting({
      expects: 'The config lists the revisions to serve, and all are approved.',
      needs: {
        setTo: attempt(operator.mapped(operator.SHARED_SETTINGS.protocolVersion)),
        list: attempt(approvedRevisions),
      },
      judge({ setTo, list }) {
        const named = setTo.value?.value?.filter(isText) ?? [];
        const outside = named.filter((revision) => isUnapproved(revision, list.value));
        const verdict = judgeSetting(setTo, {
          isGood: (revisions) => revisions.length > 0 && outside.length === 0,
          ifGood: `The config allows only ${listSome(named)}.`,
          ifBad: named.length > 0 ? `The config allows ${describeUnapproved(outside)}.` : NONE_LISTED,
        });
        if (verdict.status !== 'compliant') return verdict;
        return list.halted ?? pass(verdict.message, ...verdict.evidence, list.value);
      },
    }),
    'served-versions': core({
      expects: `Every revision that the server serves is approved, and none is from before ${FLOOR}.`,
      needs: { revisions: probes.servedRevisions, list: attempt(approvedRevisions) },
      judge({ revisions: { served, exchanges, doubts }, list }) {
        const all = [...served.keys()];
        const outside = all.filter((revision) => isUnapproved(revision, list.value));
        const seen = `The server serves ${listSome(all.map(quote))}`;
        return judgeEach(
          [...served],
          ([revision, shownBy]) => {
            if (outside.includes(revision)) {
              return fail(`The server serves ${describeUnapproved(outside)}.`, shownBy, ...[list.value ?? []].flat());
            }
            if (list.halted) {
              return undecided(
                `${seen}. ${list.halted.message}`,
                list.halted.decidedBy ?? INPUT.baseline,
                ...exchanges,
              );
            }
            if (isDate(revision)) return pass(`${seen}, as approved.`, list.value, ...exchanges);
            const why = `The server serves ${quote(revision)}, which is no date and may be from before ${FLOOR}.`;
            return undecided(why, 'a server that names dated revisions', shownBy);
          },
          { noun: 'served revision', unread: doubts },
        );
      },
    }),
    'unapproved-version': core({
      expects: 'A request with a made-up or unapproved revision is refused in each era, with HTTP 400 and -32022.',
      needs: { madeUp: withMadeUpVersion, others: attempt(pastHandshake) },
      judge: ({ madeUp, others }) =>
        allOf([judgePart(() => judgeMadeUp(madeUp)), others.halted ?? judgePastHandshake(others.value)].flat()),
    }),
    'missing-header': core({
      expects: 'A request without MCP-Protocol-Version is refused in each era, with HTTP 400 and -32020.',
      needs: {
        missing: probes.withoutVersionHeader,
        legacy: attempt(withoutHeaderOnLegacySide),
        madeUp: withMadeUpVersion,
      },
      judge: ({ missing, legacy, madeUp }) =>
        allOf([
          judgeParts([missing, legacy.value ?? []].flat(), (sent) => judgeMissingHeader(sent, madeUp)),
          ...(legacy.halted ? [legacy.halted] : []),
        ]),
    }),
    'missing-meta-version': core({
      expects: 'A request whose _meta names no revision is refused, with HTTP 400 and -32602.',
      needs: { missing: withoutVersionInBody },
      judge: ({ missing }) => judgeAnyRefusal(missing, mcp.CODE.invalidParams),
    }),
    'version-mismatch': core({
      expects: 'A request whose header and body name different revisions is refused, with HTTP 400 and -32020.',
      needs: { mismatch: probes.withMismatchedVersion },
      judge: ({ mismatch }) => judgeAnyRefusal(mismatch, mcp.CODE.headerMismatch),
    }),
    'version-logged': core({
      expects: 'The audit log has the revision of every request.',
      needs: { all: requestRecords, ours: attempt(ourRecord), legacy: attempt(ourLegacyRecords) },
      judge: ({ all, ours, legacy }) =>
        allOf([ours.halted ?? ours.value.verdict, ...(legacy.value ?? []).map(judgeLegacyRecord), all.verdict]),
    }),
  },
});

function isDate(revision: string): boolean {
  return types.readAs(types.revision, revision) === revision;
}

function isUnapproved(revision: string, list: operator.Stated<string[]> | undefined): boolean {
  return mcp.isBefore(revision, FLOOR) || list?.value.includes(revision) === false;
}

function describeUnapproved(revisions: string[]): string {
  const reasonFor = (revision: string): string => (mcp.isBefore(revision, FLOOR) ? `before ${FLOOR}` : 'not approved');
  return listSome(revisions.map((revision) => `${quote(revision)} (${reasonFor(revision)})`));
}

function isRefusedByServer(probe: Exchange): boolean {
  return probe.is('rpc-error', 'envelope-error');
}

/** Any refusal by the server counts here; the exact code is a matter for 2.4. */
function judgeAnyRefusal(sent: Comparison, usualCode: number): Verdict {
  return judgeRefusal(sent, {
    passesIf: isRefusedByServer,
    failsIf: ({ isServed }) => isServed,
    remark({ error, status = 400 }, verdict) {
      if (verdict === 'undecided') return '. That does not show whether the revision is checked.';
      const isUnusual = verdict === 'compliant' && (error?.code !== usualCode || status !== 400);
      return isUnusual ? `: a refusal, though the benchmark names error ${usualCode}.` : undefined;
    },
    decidedBy: CLEARER_ANSWER,
  });
}

function judgeMadeUp(madeUp: Comparison): Verdict {
  const { control, probe } = madeUp;
  const countered = probe.request?.method === 'initialize' && mcp.agreedRevision(probe);
  return countered && countered !== MADE_UP_REVISION
    ? pass(`${probe.label} got the counter-offer ${quote(countered)}.`, control, probe)
    : judgeAnyRefusal(madeUp, mcp.CODE.unsupportedVersion);
}

/** Such a request may also be refused for want of a session or of `_meta`. All that matters is that it is. */
function judgePastHandshake(sent: Comparison[]): Verdict[] {
  const rule: RefusalRule = {
    passesIf: (probe) => isRefusedByServer(probe) || (probe.is('no-response') && (probe.status ?? 0) >= 400),
    failsIf: ({ isServed }) => isServed,
    message: (_, status) => (status === 'compliant' ? 'Each other revision in the header was refused.' : undefined),
    decidedBy: CLEARER_ANSWER,
  };
  return sent.map((comparison) => judgePart(() => judgeRefusal(comparison, rule)));
}

function judgeMissingHeader(missing: Comparison, madeUp: Comparison): Verdict {
  const { control, probe } = missing;
  if (probe.status !== 400 || probe.response) return judgeAnyRefusal(missing, mcp.CODE.headerMismatch);
  // This is the presence check that 2.4 recommends for gateways.
  requireAnswer(madeUp.probe);
  if (!isRefusedByServer(madeUp.probe)) return judgeAnyRefusal(missing, mcp.CODE.headerMismatch);
  const seen = `${probe.label} got a bare HTTP 400, as from a gateway; the server itself refuses a false revision.`;
  return pass(seen, control, probe, madeUp.probe);
}

/** A legacy request carries no client version, which may be all by which this log shows ours. */
function judgeLegacyRecord({ records, verdict }: LoggedRequest): Verdict {
  if (records.length > 0 || verdict.status !== 'non-compliant') return verdict;
  return undecided(verdict.message, `${INPUT.auditLog} with request ids or traces`, ...verdict.evidence);
}
