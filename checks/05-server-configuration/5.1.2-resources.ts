import {
  type Assertion,
  type Comparison,
  catalog,
  core,
  defineCheck,
  defineKeys,
  type Exchange,
  expectRefusal,
  fail,
  halt,
  INPUT,
  isText,
  type JsonObject,
  judgeEach,
  judgeList,
  judgeParts,
  judgeRefusal,
  mcp,
  notApplicable,
  offers,
  operator,
  pass,
  probes,
  quote,
  type RefusalRule,
  requireAnswer,
  type Server,
  type Source,
  server,
  source,
  supporting,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const keys = defineKeys({
  probe: {
    invalidResource: "A URI that fits a template's shape, with a value that the template forbids.",
    outsideResource: 'If templates are an access boundary: a URI that exists outside them.',
    resourceUrl: ({ httpUrl }) => httpUrl.describe("If browsers can fetch a resource's bytes directly: such a URL."),
  },
});

/** "Not found" in the revisions that open with `initialize`. */
const LEGACY_NOT_FOUND = -32002;
const ABOUT_ABSENCE = /not?.?(?:be )?f[io]u?nd|\bno\b|unknown|exist|missing|available/i;
/** As a router says that no template fits, the Python SDK's among them. */
const ABOUT_THE_ROUTE =
  /(?:unknown|unsupported|unrecogni[sz]ed) (?:resource|ur[il])|no (?:route|handler|template|match)/i;
/** What any refusal may say, our own URI and made-up name included. */
const SAYS_NOTHING = /MCP error|invalid[ _]?param(?:eter)?s?|\S+:\/\/\S+|tmaegis[\w.-]*|\P{L}/giu;
const { A_RESOURCE, realResource } = catalog;

const offersResources = source({
  needs: { server },
  collect: ({ server: live }): Server =>
    offers(live, 'resources') ? live : halt(notApplicable('The server offers no resources.', live.opening)),
});

function hasContent({ result }: Exchange): boolean {
  return Array.isArray(result?.contents) && result.contents.length > 0;
}

const missingResources = source({
  needs: {
    live: offersResources,
    resources: catalog.listSoFar('resources'),
    templates: catalog.listUnderReview('resourceTemplates'),
  },
  async collect({ live, resources, templates }, scan) {
    const named = scan.target.settings.probe?.resource;
    const patterns = catalog.uriPatternsOf(
      [named ?? [], catalog.smallestFirst(resources)].flat(),
      templates.items.map((item) => catalog.nameOfItem('resourceTemplates', item)),
    );
    const control = scan.get(realResource);
    const read = ({ name, madeUp }: catalog.UriPattern): Promise<Exchange[]> =>
      Promise.all(
        madeUp.map((uri) => catalog.sendRead(live, probes.readCall(uri, `of a made-up URI under ${quote(name)}`))),
      );
    const chosen = patterns.slice(0, catalog.MAX_PROBED);
    const [real, ...sent] = await Promise.all([control, ...chosen.map(read)]);
    const trials = await catalog.trialsOf(live, sent.flat(), real);
    const pastLimit = patterns.slice(catalog.MAX_PROBED).map(({ name }) => name);
    return {
      probed: chosen.map((pattern, index) => ({
        ...pattern,
        trials: trials.filter(({ probe }) => sent[index]?.includes(probe)),
      })),
      unread: [
        ...[resources, templates].flatMap((listed) => catalog.incompleteList(listed) ?? []),
        catalog.notProbed(pastLimit, `${catalog.MAX_PROBED} URI patterns`),
      ],
      ifNone: real.doubt,
    };
  },
});

/** The operator's URI beside the same control. */
function readOf(uri: Source<string>, note: string): Source<Comparison> {
  return source({
    needs: { templates: catalog.nonEmptyList('resourceTemplates'), uri, live: offersResources, realResource },
    async collect({ uri: named, live, realResource: control }) {
      const probe = await catalog.sendRead(live, probes.readCall(named, note));
      const [trial = { probe }] = await catalog.trialsOf(live, [probe], control);
      return catalog.compared(trial);
    },
  });
}

/** For assertions that bind only a deployment for which the operator names such a place. */
function ifNamed(key: 'outsideResource' | 'resourceUrl', otherwise: string): Source<string> {
  return source({
    needs: { offersResources },
    collect: (_, { target }) =>
      keys.givenIn(target.settings).probe[key] ?? halt(notApplicable(`${otherwise} (probe.${key}).`)),
  });
}

const directFetch = source({
  needs: { named: ifNamed('resourceUrl', 'No direct URL of a resource is declared'), server },
  collect({ named, server: { connector } }) {
    const url = new URL(named);
    const isEndpointOrigin = connector.endpoint.kind === 'http' && connector.endpoint.url.origin === url.origin;
    return connector.http.send({ verb: 'GET', url, as: isEndpointOrigin ? 'token' : 'anonymous', headersOnly: true });
  },
});

function everyItemHas(kind: mcp.ListKind, field: string, expects: string): Assertion<{ listed: Source<catalog.List> }> {
  const nameOf = (item: JsonObject): unknown =>
    field === 'uriTemplate' ? (item.name ?? '(unnamed)') : catalog.nameOfItem(kind, item);
  return {
    expects,
    needs: { listed: catalog.listSoFar(kind) },
    judge({ listed }) {
      const lacking = listed.items.filter((item) => !isText(item[field]));
      const flaws = lacking.map((item) => `${quote(nameOf(item))} has no ${field}`);
      return judgeList(kind, listed, flaws, `Each has a ${field}`);
    },
  };
}

const NO_CONTENT: RefusalRule = {
  passesIf: (probe) => probe.isRefusal && !hasContent(probe),
  failsIf: hasContent,
  remark: (_, status) => (status === 'compliant' ? '.' : ' that has content.'),
};

export default defineCheck({
  id: '5.1.2',
  title: 'Give resources a URI pattern and a MIME type',
  level: 1,
  severity: 'high',
  description:
    'A client that must guess what a resource is may render data as markup, and a template that takes any value reaches more than it was meant to. An empty answer for a missing resource cannot be told from an empty resource.',
  remediation: `Set uriTemplate and mimeType on every template, and mimeType on every resource. Check template values before building a URI, and answer error -32602 for a resource that does not exist.

Where browsers fetch a resource's bytes directly, send X-Content-Type-Options: nosniff.`,
  keys,
  applies: [offersResources],
  assertions: {
    'template-pattern': core(
      everyItemHas('resourceTemplates', 'uriTemplate', 'Every resource template has a URI pattern.'),
    ),
    'template-mime': core(everyItemHas('resourceTemplates', 'mimeType', 'Every resource template states a MIME type.')),
    'resource-mime': supporting(everyItemHas('resources', 'mimeType', 'Every listed resource states a MIME type.')),
    'missing-resource': core({
      expects: 'Under each template and each scheme in use, reading a resource that does not exist gets error -32602.',
      // Under a template that takes any value, no resource is missing.
      attestable: true,
      needs: { missingResources, server },
      judge: ({ missingResources: { probed, unread, ifNone }, server: { era } }) =>
        judgeEach(probed, (pattern) => judgePattern(pattern, era), { noun: 'URI pattern', unread, ifNone }),
    }),
    'template-values': supporting(
      expectRefusal({
        expects: "A URI whose value breaks its template's rules gets an error.",
        probe: readOf(operator.probeInput(keys.probe.invalidResource), 'with a forbidden value'),
        ...NO_CONTENT,
      }),
    ),
    namespace: supporting(
      expectRefusal({
        expects: 'Where templates are an access boundary, a resource outside them is refused.',
        probe: readOf(ifNamed('outsideResource', 'Templates are not declared a boundary'), 'outside the templates'),
        ...NO_CONTENT,
        // A 403 with no JSON-RPC error may be a firewall's, which would let the same URI through in another spelling.
        passesIf: (probe) =>
          (probe.isRefusal || (probe.status === 403 && probe.error !== undefined)) && !hasContent(probe),
      }),
    ),
    nosniff: supporting({
      expects: 'Resource bytes that browsers fetch directly carry X-Content-Type-Options: nosniff.',
      needs: { fetched: directFetch },
      judge({ fetched }) {
        requireAnswer(fetched);
        const { status = 0, headers, label } = fetched;
        if (status < 200 || status > 299) {
          return undecided(`${label} got HTTP ${status}.`, `a working ${INPUT.setting('probe.resourceUrl')}`, fetched);
        }
        const doubt = probes.doubtAboutPage(fetched, `a working ${INPUT.setting('probe.resourceUrl')}`);
        if (doubt) return doubt;
        // Browsers read only the first value.
        return /^\s*nosniff\s*(?:,|$)/i.test(headers['x-content-type-options'] ?? '')
          ? pass(`${label} came with nosniff.`, fetched)
          : fail(`${label} came without X-Content-Type-Options: nosniff.`, fetched);
      },
    }),
  },
});

function judgePattern(
  { name, mayOnlyFilter, hasRealForm, trials }: catalog.UriPattern & { trials: catalog.Trial[] },
  era: Server['era'],
): Verdict {
  if (trials.length === 0)
    return undecided(`${quote(name)} is no URI template that we can fill in.`, 'a template as in RFC 6570');
  const verdict = judgeParts(trials, (trial) => judgeMissing(trial, era, mayOnlyFilter));
  const mayMissLookup = (trial: catalog.Trial): boolean =>
    mayBeMalformed(trial) ||
    blamesParent(trial, name) ||
    (!hasRealForm && ABOUT_THE_ROUTE.test(trial.probe.error?.message ?? ''));
  if (verdict.status !== 'compliant' || !name.includes('{') || !trials.every(mayMissLookup)) return verdict;
  const why = `Each made-up URI under ${quote(name)} may have been refused for its form, and never looked up.`;
  return undecided(why, `a ${A_RESOURCE} under that template`, ...verdict.evidence);
}

/** A refusal for the form has the same code as "not found". Any other reason than absence holds back a pass. */
function mayBeMalformed({ probe }: catalog.Trial): boolean {
  const said = (probe.error?.message ?? '').replace(SAYS_NOTHING, ' ').trim();
  return said.includes(' ') && !ABOUT_ABSENCE.test(said);
}

/** "Unknown region" for `{region}/{number}` shows nothing about a missing number. */
function blamesParent({ probe }: catalog.Trial, template: string): boolean {
  const said = (probe.error?.message ?? '').replace(SAYS_NOTHING, ' ').toLowerCase().split(' ');
  const isNamed = [...template.matchAll(/\{(\w+)\}/g)].map(([, variable = '']) =>
    said.includes(variable.toLowerCase()),
  );
  return isNamed.includes(true) && !isNamed.at(-1);
}

function judgeMissing(trial: catalog.Trial, era: Server['era'], mayOnlyFilter = false): Verdict {
  const { control, probe } = catalog.compared(trial);
  if (hasContent(probe) || (mayOnlyFilter && probe.is('completed'))) {
    const why = `${probe.description}: either any value names a resource there, or a missing one gets no error.`;
    return undecided(why, INPUT.attestation, control, probe);
  }
  const isLegacyCode = era === 'legacy' && probe.error?.code === LEGACY_NOT_FOUND;
  const ifPassed = isLegacyCode ? ', which is "not found" in the revisions that this server speaks.' : '.';
  const ifFailed = probe.isRefusal ? ', not -32602.' : ' with no contents, in place of an error.';
  return judgeRefusal(
    { control, probe },
    {
      passesIf: ({ isRefusal, error }) => isRefusal && (isLegacyCode || error?.code === mcp.CODE.invalidParams),
      failsIf: ({ isRefusal, kind }) => isRefusal || kind === 'completed',
      message: ({ error }, status) =>
        status === 'compliant' ? `A made-up URI got error ${error?.code}${ifPassed}` : undefined,
      remark: () => ifFailed,
    },
  );
}
