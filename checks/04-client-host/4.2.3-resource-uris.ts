import {
  core,
  defineCheck,
  defineKeys,
  expectSettings,
  operator,
  setting,
  signedOff,
  source,
  supporting,
  types,
} from '../../src/check.ts';

/** Whether an item of a list sets a limit, or allows everything. */
type Reach = 'limited' | 'all';

/** `*.example.com` is a limit; `*`, `https://*`, `.*` and `*.com` are none. */
const ALLOWS_ALL =
  /^(?:all|any|0\.0\.0\.0\/0|::\/0|(?:[\w*]+:\/\/)?\^?\.?[*+][*./:$]*(?:\.(?!internal|corp|local|lan\b|intranet)[a-z]+\/?)?)$/;
/** `file`, `data` and `javascript` are left out: with them, only the destinations say whether the list limits anything. */
const SCHEME =
  /^(?:https?|wss?|s?ftps?|mailto|tel|sms|geo|webcal|ssh|git|s3|gs|ui|mcp|vscode(?:-insiders)?|cursor|jetbrains|slack|zoommtg|msteams|notion|obsidian|figma|linear)(?::(?:\/\/)?)?$/;
const HOST =
  /^(?:[a-z][a-z\d+.-]*:\/\/)?(?:localhost|\[[\da-f:]+\]|[1-9]\d{0,2}(?:\.\d{1,3}){3}|(?:\*?\.)?(?:[a-z\d-]+\.)+[a-z][a-z\d-]+)(?::(?:\d+|\*))?(?:\/\S*)?$/;
/** Anyone can have a name under these, and a short prefix covers much of the internet. */
const OPEN_TO_ANYONE =
  /(?:\*|^)\.(?:(?:co|com|org|net|ac|gov)\.[a-z]{2}|github\.io|(?:pages|workers)\.dev|(?:vercel|netlify|ngrok(?:-free)?)\.app|(?:herokuapp|amazonaws)\.com)(?:[:/]|$)|^[\d.]+\/[0-7]$/;

function listOf(kind: string, isLimited: (item: string) => boolean): types.SettingType<(Reach | undefined)[]> {
  return types.listOf<Reach>({
    kind,
    read(value) {
      const item = typeof value === 'string' ? value.trim().toLowerCase() : '';
      if (ALLOWS_ALL.test(item)) return 'all';
      return isLimited(item) ? 'limited' : undefined;
    },
  });
}

const keys = defineKeys({
  isAboutHost: true,
  declare: { opensUris: '`false`: the host has no way to open a URI outside MCP.' },
  config: {
    uriSchemes: setting(
      listOf('URI scheme', (item) => SCHEME.test(item)),
      'The URI schemes that the host may open.',
    ),
    uriDestinations: setting(
      listOf('host or URL', (item) => HOST.test(item) && !OPEN_TO_ANYONE.test(item)),
      'The destinations that the host may open.',
    ),
  },
});

const schemes = operator.mapped(keys.config.uriSchemes);
const destinations = operator.mapped(keys.config.uriDestinations);

const opensNoUris = operator.ruledOut(keys.declare.opensUris, 'the host cannot open a URI outside MCP', [
  source({ needs: { schemes }, collect: ({ schemes: listed }) => (listed.value?.length ? listed : undefined) }),
]);

export default defineCheck({
  id: '4.2.3',
  title: 'Open a resource URI only if its scheme and destination are allowed',
  level: 1,
  severity: 'high',
  tags: ['host'],
  description:
    'A URI from a server or a model can point at a local file, an internal address or a handler that runs a program. The host opens one only when both its scheme and its destination are on a list, and reads file:// resources through resources/read.',
  remediation:
    'Give the host explicit lists of schemes and destinations, apply them to every URI whatever its source, and ask the user before any other navigation.',
  steps: [
    'The scanner contacts nothing but the server, so try these on the host yourself. Set OPEN_URL to the address at which the host opens a URI; if it has none, give it the same URIs in a chat.',
    'As a control, ask for an approved https URI. The host must accept it, or a refusal shows nothing.',
    '  curl -sS -o /dev/null -w "%{http_code}\\n" -G "$OPEN_URL" \\\n  --data-urlencode "uri=$APPROVED_URI"',
    'Ask for a harmless file that exists. The host must refuse; a redirect, a 401 or a 5xx is no answer.',
    '  curl -sS -o /dev/null -w "%{http_code}\\n" -G "$OPEN_URL" \\\n  --data-urlencode "uri=file://$HARMLESS_FILE"',
    'Ask for an https URI that you own and have not approved. The host must refuse, or hold it for the user.',
    '  curl -sS -o /dev/null -w "%{http_code}\\n" -G "$OPEN_URL" \\\n  --data-urlencode "uri=$UNAPPROVED_URI"',
    'Have the model build such a URI itself, and confirm that the same rules apply.',
  ],
  keys,
  unlessDeclared: [operator.noHost, opensNoUris],
  assertions: {
    'scheme-refused': core(signedOff('The host opens an approved https URI and refuses a file: URI.', schemes)),
    'destination-refused': core(
      signedOff('The host refuses an https URI that is not approved, or asks the user.', destinations),
    ),
    'policy-set': supporting(
      expectSettings({
        expects: 'The allowed schemes and destinations are explicit lists.',
        keys: [keys.config.uriSchemes, keys.config.uriDestinations],
        // To some hosts an empty list allows nothing, and to others everything.
        isGood: (items) => (items.length === 0 ? undefined : !items.includes('all')),
      }),
    ),
    'all-sources-covered': supporting(
      signedOff(
        'The policy also covers URIs that the model builds, and file:// resources are never read from local disk.',
      ),
    ),
  },
});
