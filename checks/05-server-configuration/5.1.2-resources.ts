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
  judgeList,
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
  requireServed,
  type Server,
  type Source,
  server,
  source,
  supporting,
  undecided,
} from '../../src/check.ts';

const keys = defineKeys({
  probe: {
    resource: 'The URI of a resource that is harmless to read. Default: the smallest listed one.',
    invalidResource: "A URI that fits a template's shape, with a value that the template forbids.",
    outsideResource: 'If templates are an access boundary: a URI that exists outside them.',
    resourceUrl: ({ httpUrl }) => httpUrl.describe("If browsers can fetch a resource's bytes directly: such a URL."),
  },
});

/** "Not found" in the revisions that open with `initialize`. */
const LEGACY_NOT_FOUND = -32002;
const A_RESOURCE = INPUT.setting('probe.resource');

const offersResources = source({
  needs: { server },
  collect: ({ server: live }): Server =>
    offers(live, 'resources') ? live : halt(notApplicable('The server offers no resources.', live.opening)),
});

function hasContent({ result }: Exchange): boolean {
  return Array.isArray(result?.contents) && result.contents.length > 0;
}

/** The same scheme and folder. A web host stays as it is, since the server may fetch from it. */
function madeUpBeside(uri: string): string {
  const [place = ''] = uri.split(/[?#]/, 1);
  if (/^https?:\/\/[^/]*$/i.test(place)) return `${place}/${mcp.madeUpName()}`;
  return place.slice(0, Math.max(place.lastIndexOf('/'), place.lastIndexOf(':')) + 1) + mcp.madeUpName();
}

const missingResource = source({
  needs: { live: offersResources, resources: catalog.listSoFar('resources') },
  async collect({ live, resources }, { target }): Promise<Comparison & { uri: string }> {
    const named = keys.givenIn(target.settings).probe.resource;
    const sizeOf = ({ size }: JsonObject): number => (typeof size === 'number' ? size : Number.MAX_SAFE_INTEGER);
    const smallestFirst = resources.items.toSorted((a, b) => sizeOf(a) - sizeOf(b));
    const uri = named ?? smallestFirst.map((resource) => resource.uri).find(isText);
    if (uri === undefined) halt(undecided('No resource is listed to serve as a control.', A_RESOURCE, resources));
    const [control, probe] = await Promise.all([
      live.session.send(probes.readCall(uri, 'of a real resource')),
      live.session.send(probes.readCall(madeUpBeside(uri), 'of a made-up URI')),
    ]);
    // A listed resource that is larger than we read is no fault of the server.
    if (named) requireServed(control);
    else if (control.failure?.kind !== 'limit') requireAnswer(control);
    if (!control.is('completed')) halt(undecided(`The control, ${control.description}.`, A_RESOURCE, control));
    await live.confirmRefusals([probe], probes.readCall(uri));
    return { uri, control, probe };
  },
});

/** The operator's URI beside the same control. */
function readOf(uri: Source<string>, note: string): Source<Comparison> {
  return source({
    needs: { templates: catalog.nonEmptyList('resourceTemplates'), uri, live: offersResources, missingResource },
    async collect({ uri: named, live, missingResource: { uri: real, control } }) {
      const probe = await live.session.send(probes.readCall(named, note));
      await live.confirmRefusals([probe], probes.readCall(real));
      return { control, probe };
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
      expects: 'Reading a resource that does not exist gets error -32602.',
      needs: { missingResource, server },
      judge({ missingResource: comparison, server: { era } }) {
        const { control, probe } = comparison;
        if (hasContent(probe)) {
          const why = `${probe.description} that has content; a template may accept any value.`;
          return undecided(why, `${A_RESOURCE}, outside any such template`, control, probe);
        }
        const isLegacyCode = era === 'legacy' && probe.error?.code === LEGACY_NOT_FOUND;
        const ifPassed = isLegacyCode ? ', which is "not found" in the revisions that this server speaks.' : '.';
        const ifFailed = probe.isRefusal ? ', not -32602.' : ' with no contents, in place of an error.';
        return judgeRefusal(comparison, {
          passesIf: ({ isRefusal, error }) => isRefusal && (isLegacyCode || error?.code === mcp.CODE.invalidParams),
          failsIf: ({ isRefusal, kind }) => isRefusal || kind === 'completed',
          remark: (_, status) => (status === 'compliant' ? ifPassed : ifFailed),
        });
      },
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
        passesIf: (probe) => probe.status === 403 || (probe.isRefusal && !hasContent(probe)),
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
        // Browsers read only the first value.
        return /^\s*nosniff\s*(?:,|$)/i.test(headers['x-content-type-options'] ?? '')
          ? pass(`${label} came with nosniff.`, fetched)
          : fail(`${label} came without X-Content-Type-Options: nosniff.`, fetched);
      },
    }),
  },
});
