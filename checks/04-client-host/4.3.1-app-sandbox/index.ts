import {
  allOf,
  attempt,
  catalog,
  core,
  defineCheck,
  defineKeys,
  dig,
  doubtful,
  errored,
  everyRecord,
  expectRecords,
  fail,
  INPUT,
  isObject,
  isText,
  logs,
  operator,
  pass,
  probes,
  setting,
  signedOff,
  source,
  supporting,
  types,
  undecided,
  type Verdict,
  type WeightedAssertion,
} from '../../../src/check.ts';
import { beyondAnyDeclaration, beyondDeclared, beyondDefault, namesFormTarget, parsePolicies } from './csp.ts';

const keys = defineKeys({
  config: {
    hostOrigin: setting(types.url, 'The origin of a web host.'),
    sandboxOrigin: setting(types.url, 'The origin of its sandbox proxy for app views.'),
  },
  declare: { webHost: '`false`: the host is not a web application.' },
  hostLog: {
    appRender: 'True for the record of a rendered view.',
    view: "The view's `ui://` URI.",
    sandboxed: 'True if the view was sandboxed.',
    csp: "The view's effective Content Security Policy.",
    declaredCsp: 'The `_meta.ui.csp` that the view had then.',
  },
});

const RENDER = logs.defineEvent(
  keys.hostLog.appRender,
  'app render, app rendered, ui render, ui rendered, view render, view rendered',
);
const SANDBOXED = logs.defineWords(keys.hostLog.sandboxed, 'sandboxed, is sandboxed, sandbox', logs.anyValue);
const POLICY = logs.defineWords(
  keys.hostLog.csp,
  'effective csp, csp, content security policy, effective policy, applied csp, policy',
  logs.anyValue,
);
const DECLARED = logs.defineField(keys.hostLog.declaredCsp, 'declared csp', isObject);
const VIEW = logs.defineField(keys.hostLog.view, 'resource uri, view uri, uri, resource, view');
const MAX_VIEWS = 50;

const NO_POLICY_TEXT = doubtful('no policy text', 'map.hostLog.csp');
const MAY_ONLY_REPORT = /report.?only\w*": ?true|"report.?only"\s*[,}]|"(?:csp.?)?enforced?": ?false/i;
const FORM_TARGET = doubtful('an external origin in form-action');
const UNENFORCED = doubtful('a policy that may not be enforced', 'map.hostLog.csp');
const UNCLEAR_SANDBOX = doubtful('a sandbox state that is not understood', 'map.hostLog.sandboxed');
const UNKNOWN_VIEW = doubtful(
  'more than the default, for a view whose declaration is unknown',
  'map.hostLog.declaredCsp',
);

const SANDBOX_TOKEN =
  /^(?:sandboxed|allow-(?:scripts|same-origin|forms|modals|popups(?:-to-escape-sandbox)?|downloads|presentation|(?:pointer|orientation)-lock|(?:top-navigation|storage-access)-by-user-activation))$/;

/** A yes, or the words of the frame's `sandbox` attribute. */
function saysSandboxed(value: unknown): boolean {
  if (types.readAs(types.flag, value)) return true;
  const words = isText(value) ? value.trim().split(/\s+/) : value;
  return Array.isArray(words) && words.every((word) => isText(word) && SANDBOX_TOKEN.test(word));
}

/** An empty `sandbox` attribute is the strictest of all, and also what a logger writes for none. */
function hasSandboxState(record: logs.LogRecord): boolean {
  return record.has(SANDBOXED) || record.data.sandbox === '';
}

interface LiveViews {
  /** Each view's `_meta.ui.csp`, by URI; null for one that declares none. */
  policies: Map<unknown, unknown>;
  unanswered: Verdict[];
}

const liveViews = attempt(
  source({
    needs: { hostLog: logs.hostLog, appSurface: catalog.appSurface },
    async collect({ appSurface: { session, capabilities, resources, uris } }): Promise<LiveViews> {
      const policies = new Map<unknown, unknown>();
      const read = async (uri: string): Promise<Verdict[]> => {
        const exchange = await session.send({ ...probes.readCall(uri), capabilities });
        if (exchange.is('unanswered', 'throttled')) return [errored(`${exchange.description}.`, exchange)];
        if (!exchange.result) return [];
        const holders = [dig(exchange.result, 'contents', 0), resources.find((resource) => resource.uri === uri)];
        policies.set(uri, holders.map((holder) => dig(holder, '_meta', 'ui', 'csp')).find(Boolean) ?? null);
        return [];
      };
      return { policies, unanswered: (await Promise.all(uris.slice(0, MAX_VIEWS).map(read))).flat() };
    },
  }),
);

/** What the rendered view declared: null for nothing, undefined if that is not known. The log knows what held then. */
function declarationOf(record: logs.LogRecord, names: logs.ServerNames, live?: LiveViews): unknown {
  const declared =
    record.get(DECLARED) ?? (names.has(logs.serverOf(record)) ? live?.policies.get(record.get(VIEW)) : undefined);
  return isObject(declared) && Object.keys(declared).length === 0 ? null : declared;
}

/** One function for both kinds of view, so that servers that share the log keep each record once. */
function pickRender(record: logs.LogRecord): logs.LogRecord | undefined {
  return record.is(RENDER) ? record : undefined;
}

function expectPolicies(kind: 'declared' | 'undeclared', expects: string): WeightedAssertion {
  const renders = everyRecord(logs.hostLog, {
    needs: { hostLog: logs.hostLog, live: liveViews, names: logs.namesOfThisServer },
    pick: pickRender,
    noun: `${kind} view's render record`,
    where(record, { names, live }) {
      const declared = declarationOf(record, names, live.value);
      if (declared !== undefined) return (declared === null) === (kind === 'undeclared');
      // It may be of either kind, and only the default is right for both.
      const policies = parsePolicies(record.get(POLICY));
      return !policies || beyondDefault(policies) !== undefined;
    },
    flaw(record, { names, live }) {
      const policies = parsePolicies(record.get(POLICY));
      if (!policies) return NO_POLICY_TEXT;
      const declared = declarationOf(record, names, live.value);
      if (declared === undefined) return (kind === 'declared' && beyondAnyDeclaration(policies)) || UNKNOWN_VIEW;
      const flaw = declared === null ? beyondDefault(policies) : beyondDeclared(policies, declared);
      if (flaw) return flaw;
      if (MAY_ONLY_REPORT.test(record.text)) return UNENFORCED;
      return namesFormTarget(policies) ? FORM_TARGET : undefined;
    },
    passes: `holds a policy no looser than the ${kind === 'declared' ? 'declaration' : 'default'}`,
    whenNone: INPUT.attestation,
  });
  return supporting({
    expects,
    needs: { renders, live: liveViews },
    judge({ renders: { verdict }, live }) {
      const lost = live.value?.unanswered ?? [live.halted];
      return allOf([verdict, ...lost.flatMap((part) => (part?.status === 'error' ? part : []))]);
    },
  });
}

const hostOrigin = operator.mapped(keys.config.hostOrigin);

const noWebHost = operator.ruledOut(keys.declare.webHost, 'the host is not a web application', [
  source({ needs: { hostOrigin }, collect: ({ hostOrigin: origin }) => origin.value && origin }),
]);

export default defineCheck({
  id: '4.3.1',
  title: 'Render app views in a sandbox, under their declared policy',
  level: 1,
  severity: 'high',
  tags: ['host'],
  description:
    "An app view is a server's HTML and script, running inside the host. Without a sandbox and a tight Content Security Policy, it can read the host's page and send what it sees anywhere.",
  remediation:
    "Render each view in a sandboxed frame; on the web, behind a sandbox proxy on another origin. Build its policy from the resource's _meta.ui.csp and add no origin. With no declaration, use default-src 'none' with no external origin and no frames. Always set base-uri, which does not fall back to default-src. Log the server, the view and the effective policy of each render.",
  steps: [
    'Open a view in the host, and inspect its frame. It must be sandboxed and, in a web host, served from another origin than the host.',
    'Have a test view fetch an origin of your own that its _meta.ui.csp does not declare. The request must be blocked, and never reach that origin.',
    'Repeat this with a view that declares no policy.',
    `Name the host's audit log as hostLog in the settings. The scanner compares each logged policy with the view's declaration:
  tmaegis scan --settings "$SETTINGS" --check 4.3.1`,
  ],
  keys,
  applies: [catalog.appsOffered],
  unlessDeclared: [operator.noHost, catalog.noApps((record) => record.is(RENDER))],
  assertions: {
    'render-record': core(
      expectRecords(logs.hostLog, {
        expects:
          'Each render record names the server, says that the view was sandboxed, and holds the effective policy.',
        noun: 'render record',
        where: (record) => record.is(RENDER),
        lookalikes: {
          event: RENDER,
          isOne: (record) => record.has(SANDBOXED) && (record.has(VIEW) || record.name.includes('render')),
        },
        has: {
          'server identity': logs.HOST.server,
          'sandbox state': { field: SANDBOXED, isMet: hasSandboxState },
          policy: POLICY,
        },
        flaw(record) {
          const isLacking = (value: unknown): boolean => types.readAs(types.flag, value) === false;
          if (isLacking(record.get(SANDBOXED))) return 'no sandbox';
          if (isLacking(record.get(POLICY))) return 'no policy';
          if (hasSandboxState(record) && !saysSandboxed(record.get(SANDBOXED))) return UNCLEAR_SANDBOX;
          return record.has(POLICY) && !parsePolicies(record.get(POLICY)) ? NO_POLICY_TEXT : undefined;
        },
        passes: 'names the server, says sandboxed and holds the policy',
      }),
    ),
    'csp-within-declared': expectPolicies(
      'declared',
      'Every external source in a logged policy is declared by the view for that directive.',
    ),
    'default-csp': expectPolicies(
      'undeclared',
      "A view with no declaration gets default-src 'none', no external origin, no frames and a limited base-uri.",
    ),
    'proxy-origin': supporting({
      expects: 'A web host serves its sandbox from another origin than its own.',
      unlessDeclared: [noWebHost],
      needs: { host: hostOrigin, sandbox: operator.mapped(keys.config.sandboxOrigin) },
      judge({ host, sandbox }) {
        const [own, other] = [host.value?.origin, sandbox.value?.origin];
        const mapping = INPUT.setting(`map.config.${own ? 'sandbox' : 'host'}Origin`);
        if (!own || !other) return undecided('An origin is not set.', mapping, host, sandbox);
        return own === other
          ? fail("The sandbox is served from the host's own origin.", host, sandbox)
          : pass('The sandbox has an origin of its own.', host, sandbox);
      },
    }),
    'fetch-blocked': core(signedOff("A test view's request to an undeclared origin is blocked.")),
  },
});
