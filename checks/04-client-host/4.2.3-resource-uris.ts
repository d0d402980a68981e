import {
  core,
  defineCheck,
  defineKeys,
  isText,
  oldExpectSettings,
  operator,
  signedOff,
  supporting,
} from '../../src/check.ts';

const keys = defineKeys({
  isAboutHost: true,
  declare: { opensUris: '`false`: the host has no way to open a URI outside MCP.' },
  config: {
    uriSchemes: 'The URI schemes that the host may open.',
    uriDestinations: 'The destinations that the host may open.',
  },
});

/** `*.example.com` is a limit; `*`, `https://*`, `.*` and `*.com` are none. An empty list allows nothing. */
function isExplicitList(value: unknown): boolean {
  const items = typeof value === 'string' ? value.split(/[,\s]+/) : value;
  const allowsAll = /^(?:all|any|<all_urls>|0\.0\.0\.0\/0|::\/0|(?:[\w*]+:\/\/)?\^?\.?[*+][*./:$]*(?:\.[a-z]+\/?)?)$/i;
  return Array.isArray(items) && items.every((item) => isText(item) && !allowsAll.test(item.trim()));
}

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
  applies: [
    operator.hostInScope,
    operator.unlessRuledOut(keys.declare.opensUris, 'the host cannot open a URI outside MCP'),
  ],
  assertions: {
    'scheme-refused': core(signedOff('The host opens an approved https URI and refuses a file: URI.')),
    'destination-refused': supporting(
      signedOff('The host refuses an https URI that is not approved, or asks the user.'),
    ),
    'policy-set': supporting(
      oldExpectSettings({
        expects: 'The allowed schemes and destinations are explicit lists.',
        keys: [keys.config.uriSchemes, keys.config.uriDestinations],
        isGood: isExplicitList,
      }),
    ),
    'all-sources-covered': supporting(
      signedOff(
        'The policy also covers URIs that the model builds, and file:// resources are never read from local disk.',
      ),
    ),
  },
});
