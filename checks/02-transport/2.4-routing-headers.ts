import {
  type Attempt,
  allOf,
  attempt,
  CLEARER_ANSWER,
  type Comparison,
  core,
  declaredKeys,
  defineCheck,
  describeControl,
  type Exchange,
  fail,
  failOnly,
  halt,
  httpServer,
  isText,
  judgeMarker,
  judgePart,
  judgeParts,
  judgeRefusal,
  judgeSetting,
  mcp,
  modernEra,
  notApplicable,
  observed,
  offers,
  operator,
  optional,
  overHttp,
  pass,
  probes,
  requireAnswer,
  type Server,
  server,
  source,
  target,
  undecided,
  unlessApprovedAsLegacy,
  type Verdict,
  type WeightedAssertion,
} from '../../src/check.ts';

const NAMED_METHODS = [
  { capability: 'tools', method: 'tools/call', param: 'name', prefix: '' },
  { capability: 'resources', method: 'resources/read', param: 'uri', prefix: 'tmaegis:///' },
  { capability: 'prompts', method: 'prompts/get', param: 'name', prefix: '' },
];

const configuredRevisions = operator.configured(operator.SHARED_SETTINGS.protocolVersion);

const withoutMethod = probes.baseRequestWith(
  { headers: { 'mcp-method': null }, note: 'without Mcp-Method' },
  { httpServer },
);

const withFalseMethod = probes.baseRequestWith(
  ({ baseMethod }) => ({
    headers: { 'mcp-method': baseMethod === 'server/discover' ? 'tools/list' : 'server/discover' },
    note: 'with a false Mcp-Method',
  }),
  { httpServer },
);

type NameProbes = Record<'control' | 'missing' | 'mismatch' | 'encodedMismatch' | 'encodedMatch', Exchange>;

// Headers are checked before a name is looked up, so made-up names are enough and nothing can run.
const nameProbes = source({
  needs: { httpServer, modernEra },
  collect({ httpServer: live }): Promise<NameProbes[]> {
    const offered = NAMED_METHODS.filter(({ capability }) => offers(live, capability));
    if (offered.length === 0) halt(notApplicable('The server offers no tools, resources or prompts.', live.opening));
    return Promise.all(
      offered.map(async ({ method, param, prefix }) => {
        const [name, otherName] = [prefix + mcp.madeUpName(), prefix + mcp.madeUpName()];
        const send = (header: string | null, note: string): Promise<Exchange> =>
          live.session.send({ method, params: { [param]: name }, headers: { 'mcp-name': header }, note });
        const [control, missing, mismatch, encodedMismatch, encodedMatch] = await Promise.all([
          send(name, 'of a made-up name'),
          send(null, 'without Mcp-Name'),
          // The nearest false name also finds a comparison that ignores case.
          send(name.toUpperCase(), 'with a false Mcp-Name (the name in capitals)'),
          send(mcp.base64Sentinel(otherName), 'with a false Mcp-Name in Base64'),
          send(mcp.base64Sentinel(name), 'with the true Mcp-Name in Base64'),
        ]);
        return { control, missing, mismatch, encodedMismatch, encodedMatch };
      }),
    );
  },
});

/** The handler of a named method may check the name in place of the method. */
const namedMethodProbes = source({
  needs: { httpServer },
  async collect({ httpServer: live }, scan): Promise<Record<'missing' | 'mismatch', Comparison>[]> {
    const named = NAMED_METHODS.find(({ capability }) => offers(live, capability));
    if (live.era !== 'modern' || !named) return [];
    const call = { method: named.method, params: { [named.param]: named.prefix + mcp.madeUpName() } };
    const [[first], missing, mismatch] = await Promise.all([
      scan.get(nameProbes),
      live.session.send({ ...call, headers: { 'mcp-method': null }, note: 'without Mcp-Method' }),
      live.session.send({
        ...call,
        headers: { 'mcp-method': named.method.toUpperCase() },
        note: 'with a false Mcp-Method (the method in capitals)',
      }),
    ]);
    const control = first?.control ?? live.base;
    return [{ missing: { control, probe: missing }, mismatch: { control, probe: mismatch } }];
  },
});

const context = source({
  needs: { target, live: attempt(server), setTo: optional(configuredRevisions) },
  collect({ target: { config }, live: { value: live }, setTo }) {
    const facts = declaredKeys(config, '2.4');
    const legacySide = live?.era === 'modern' && mcp.agreedRevision(live.initialize);
    if (legacySide) facts.push(observed(`it also speaks ${legacySide}, where these headers go unchecked; see 1.1`));
    const revisions = setTo?.value?.filter(isText) ?? [];
    if (live && setTo && revisions.length > 0 && !revisions.includes(live.session.revision)) {
      const summary = `the config leaves out ${live.session.revision}, which the server speaks; the observation counts`;
      facts.push({ ...setTo.evidence, summary });
    }
    return facts;
  },
});

export default defineCheck({
  id: '2.4',
  title: 'Enforce the routing headers against the body',
  officialTitle: 'Ensure required MCP request metadata headers are present and consistent with the request body',
  level: 1,
  severity: 'high',
  description:
    'Gateways route and authorize by MCP-Protocol-Version, Mcp-Method and Mcp-Name, while the server acts on the body. Unless the server insists that they agree, a caller can show the gateway one request and have another one run.',
  remediation: `Serve revision ${mcp.MODERN}, and answer HTTP 400 with error -32020 when a routing header is missing or differs from the body. Decode =?base64?…?= values before comparing.

A gateway can also turn away requests that lack a header, which shuts out older clients too. It cannot see the body, so the server must still compare. For nginx, inside the http block:

  map "$http_mcp_protocol_version|$http_mcp_method|$http_mcp_name" $mcp_gap {
    default 0;
    "~^\\|" 1;
    "~^[^|]*\\|\\|" 1;
    "~\\|(tools/call|resources/read|prompts/get)\\|$" 1;
  }
  server {
    listen 127.0.0.1:8080;
    location /mcp {
      set $mcp_refuse $request_method$mcp_gap;
      if ($mcp_refuse = POST1) { return 400; }
      proxy_pass http://127.0.0.1:3000;
      proxy_http_version 1.1;
      proxy_buffering off;
      proxy_set_header Host $http_host;
    }
  }`,
  applies: [overHttp, unlessApprovedAsLegacy],
  context,
  assertions: {
    'missing-version-header': core({
      expects: 'A request without MCP-Protocol-Version gets HTTP 400 and -32020.',
      needs: { modernEra, missing: probes.withoutVersionHeader, mismatch: attempt(probes.withMismatchedVersion) },
      judge: ({ missing, mismatch }) => judgeMissing(missing, mismatch),
    }),
    'version-mismatch': core({
      expects: 'A request whose header and body name different revisions gets HTTP 400 and -32020.',
      needs: { mismatch: probes.withMismatchedVersion },
      judge: ({ mismatch }) => judgeMismatch(mismatch),
    }),
    'missing-method': core({
      expects: 'A request without Mcp-Method gets HTTP 400 and -32020.',
      needs: { server, missing: withoutMethod, mismatch: attempt(withFalseMethod), named: namedMethodProbes },
      judge: ({ server: live, missing, mismatch, named }) =>
        legacyOnly(live, missing) ??
        judgeParts(
          [{ missing, mismatch }, ...named.map((sent) => ({ ...sent, mismatch: { value: sent.mismatch } }))],
          (sent) => judgeMissing(sent.missing, sent.mismatch),
        ),
    }),
    'method-mismatch': core({
      expects: "A request whose Mcp-Method differs from the body's method gets HTTP 400 and -32020.",
      needs: { server, mismatch: withFalseMethod, named: namedMethodProbes },
      judge: ({ server: live, mismatch, named }) =>
        legacyOnly(live, mismatch) ?? judgeParts([mismatch, ...named.map((sent) => sent.mismatch)], judgeMismatch),
    }),
    'missing-name': forEachNamedMethod(
      'tools/call, resources/read and prompts/get without Mcp-Name get HTTP 400 and -32020.',
      ({ control, missing, mismatch }) =>
        judgeMissing({ control, probe: missing }, { value: { control, probe: mismatch } }),
    ),
    'name-mismatch': forEachNamedMethod(
      'Those methods get HTTP 400 and -32020 when Mcp-Name differs from the name or URI in the body.',
      ({ control, mismatch }) => judgeMismatch({ control, probe: mismatch }),
    ),
    'encoded-mismatch': forEachNamedMethod(
      'An Mcp-Name that is the Base64 form of another name gets HTTP 400 and -32020.',
      ({ control, encodedMismatch }) => judgeMismatch({ control, probe: encodedMismatch }),
    ),
    'encoded-match': forEachNamedMethod(
      "An Mcp-Name that is the Base64 form of the body's name is treated like the plain one.",
      judgeDecoding,
    ),
    'config-revision': failOnly({
      expects: `The config does not set cis_2_4 to false, and does not rule out ${mcp.MODERN}.`,
      needs: { config: operator.serverConfig, setTo: attempt(configuredRevisions), target },
      judge({ config, setTo, target: { endpoint } }) {
        const marker = judgeMarker(config, '2.4');
        // Where the server is probed, what it does counts.
        if (endpoint || (setTo.value && !setTo.value.value?.length)) return marker;
        const revisions = judgeSetting(setTo, {
          isGood: (listed) => !listed.every((revision) => mcp.isBefore(revision, mcp.MODERN)),
          ifBad: `The config allows only revisions before ${mcp.MODERN}, which have no routing headers.`,
        });
        return revisions.status === 'compliant' ? marker : allOf([marker, revisions]);
      },
    }),
  },
});

function forEachNamedMethod(expects: string, judge: (sent: NameProbes) => Verdict): WeightedAssertion {
  return core({ expects, needs: { nameProbes }, judge: (seen) => judgeParts(seen.nameProbes, judge) });
}

function legacyOnly(live: Server, { control, probe }: Comparison): Verdict | undefined {
  if (live.era === 'modern') return undefined;
  const upgrade = `The server speaks ${live.revisions.join(', ')} but not ${mcp.MODERN}, so it has no routing headers: upgrade it.`;
  return fail(`${probe.description}. ${upgrade}`, control, probe, live.discover);
}

/** The server itself answered, and not about the revision, so the request reached its check of the headers. */
function reachedHeaderCheck(exchange: Exchange): boolean {
  const { response, error } = exchange;
  return response !== undefined && !mcp.hasUnrelatedStatus(exchange) && error?.code !== mcp.CODE.unsupportedVersion;
}

/** The control of a made-up name is itself an error; all that matters is that it got past the header check. */
function requirePassedControl({ control, probe }: Comparison): void {
  requireAnswer(control, probe);
  if (reachedHeaderCheck(control) && control.error?.code !== mcp.CODE.headerMismatch) return;
  halt(undecided(describeControl(control), CLEARER_ANSWER, control));
}

function judgeMismatch(comparison: Comparison): Verdict {
  requirePassedControl(comparison);
  return judgeRefusal(comparison, {
    passesIf: ({ status, error }) => status === 400 && error?.code === mcp.CODE.headerMismatch,
    failsIf: reachedHeaderCheck,
    remark: (_, verdict) => (verdict === 'undecided' ? '. That does not show whether the server compares it.' : '.'),
    decidedBy: CLEARER_ANSWER,
  });
}

/** A gateway may refuse a missing header with a bare 400, provided that the server behind it does the comparing. */
function judgeMissing(missing: Comparison, { value: mismatch, halted }: Attempt<Comparison>): Verdict {
  requirePassedControl(missing);
  const { control, probe } = missing;
  if (probe.status !== 400 || probe.response) return judgeMismatch(missing);
  const compared = halted ?? judgePart(() => judgeMismatch(mismatch));
  if (compared.status === 'error') return compared;
  if (!mismatch || compared.status !== 'compliant') return judgeMismatch(missing);
  const seen = `${probe.label} got a bare HTTP 400, as from a gateway; the server itself refuses a mismatch.`;
  return pass(seen, control, probe, mismatch.probe);
}

function judgeDecoding({ control, encodedMatch: probe, encodedMismatch }: NameProbes): Verdict {
  requirePassedControl({ control, probe });
  if (judgeMismatch({ control, probe: encodedMismatch }).status !== 'compliant') {
    const why = 'A false encoded name was not properly refused, so accepting a true one shows nothing.';
    return undecided(why, 'a pass of encoded-mismatch', encodedMismatch);
  }
  const seen = probe.description;
  if (probe.error?.code === mcp.CODE.headerMismatch) return fail(`${seen}: the header is not decoded.`, control, probe);
  return probe.outcome === control.outcome
    ? pass(`${seen}, as the plain name did.`, control, probe)
    : undecided(`${seen}, unlike the plain name.`, CLEARER_ANSWER, control, probe);
}
