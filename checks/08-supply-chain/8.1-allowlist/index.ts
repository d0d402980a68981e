import {
  allOf,
  asLack,
  attempt,
  catalog,
  clients,
  core,
  defineCheck,
  defineKeys,
  fail,
  isInside,
  judgeEach,
  judgeSet,
  judgeSetting,
  operator,
  optional,
  pass,
  setting,
  signedOff,
  supply,
  supporting,
  target,
  type Verdict,
} from '../../../src/check.ts';
import { ENTRY, judgeComponent, judgeEntries, judgeInstall } from './entries.ts';
import { judgePolicies, policySwitches } from './policies.ts';

const keys = defineKeys({
  config: {
    allowlistEnforced: setting(
      supply.enforcement,
      'Whether the host refuses every server that is not on the allowlist.',
    ),
  },
});

export default defineCheck({
  id: '8.1',
  title: 'Let only vetted, allowlisted third-party servers connect',
  level: 1,
  severity: 'high',
  tags: ['supply-chain'],
  description:
    "A third-party server runs with its user's data and rights. Each is reviewed first, and the host refuses any that is not on a list that binds its name to a package, a version and a digest, or to an exact origin.",
  remediation: [
    'Vet each third-party server, list it with its full key, and have the host refuse everything else.',
    '  com.example/notes   npm:@example/notes  1.4.2  sha256:DIGEST\n  com.example/orders  https://mcp.example.com',
  ].join('\n\n'),
  steps: [
    'Find the servers in use, and mark your own with declare.firstParty.',
    '  tmaegis discover --output -',
    'For each other server and version, find the record of its code review and security assessment.',
    'Add a harmless server that is not on the list to a client, once as a command and once as a URL. The host must refuse both.',
  ],
  keys,
  applies: [supply.unlessAllOwn],
  unlessDeclared: [supply.noThirdParty],
  assertions: {
    'allowlist-present': core({
      expects: 'An allowlist of third-party servers exists and has entries.',
      needs: { list: supply.allowlist },
      judge: ({ list }) =>
        judgeSet({
          noun: ENTRY,
          judged: list.entries.length,
          verdicts: [pass('The allowlist has entries.', list)],
          unread: [],
        }),
    }),
    'entries-complete': supporting({
      expects: 'Each entry has a name, a locator, a version and a digest; or a name and an exact origin.',
      needs: { list: supply.allowlist },
      judge: ({ list }) => judgeEntries(list),
    }),
    'inventory-listed': core({
      expects: 'Every third-party server in use matches an entry of the allowlist.',
      needs: {
        inventory: supply.inventory,
        list: supply.allowlist,
        hashes: optional(supply.hashes),
        inUse: supply.inUse,
      },
      judge({ inventory: { components, installs, gaps }, list, hashes }) {
        const others = components.filter(
          ({ place }) => !place || !installs.some(({ folder }) => isInside(folder, place)),
        );
        const judge = (item: supply.HashedInstall | supply.Component): Verdict =>
          'folder' in item ? judgeInstall(item, list) : judgeComponent(item, hashes?.verified ?? [], list);
        const unread = [...gaps, ...(hashes?.strays ?? [])];
        return judgeEach([...(hashes?.installs ?? installs), ...others], judge, { noun: 'component', unread });
      },
    }),
    vetted: core(
      signedOff(
        'Each third-party server passed a code review and a security assessment in this version.',
        supply.inUse,
      ),
    ),
    'surface-approved': supporting({
      expects: "The server's tools, resources and prompts are within the approved record.",
      needs: {
        isThirdParty: supply.targetIsThirdParty,
        inUse: supply.inUse,
        tools: attempt(catalog.listDrift('tools')),
        prompts: attempt(catalog.listDrift('prompts')),
        resources: attempt(catalog.listDrift('resources')),
        templates: attempt(catalog.listDrift('resourceTemplates')),
      },
      judge: ({ tools, prompts, resources, templates }) =>
        judgeEach(
          [tools, prompts, resources, templates],
          ({ value, halted }) => {
            if (!value) return halted;
            const { differences, cited } = value;
            return differences.length > 0
              ? fail(`The server offers more than is on record: ${catalog.describeDrift(differences)}.`, ...cited)
              : pass('Its tools, prompts and resources are within the record.', ...cited);
          },
          { noun: 'list', unread: [] },
        ),
    }),
    enforced: core({
      expects: 'The host refuses every unlisted server, on all channels and for remote URLs.',
      needs: {
        mode: attempt(operator.mapped(keys.config.allowlistEnforced)),
        view: optional(clients.givenConfigs),
        policySwitches,
        list: optional(supply.allowlist),
        target,
      },
      judge({ mode, view, list, target: scanned }) {
        const policy = judgePolicies(view?.configs ?? [], scanned, list);
        // A mapping that cannot be read cites its place. Without one, the policy is all there is.
        const isMapped = !mode.halted || mode.halted.evidence.length > 0;
        const isLoose = policy.status === 'non-compliant';
        const verdicts = isMapped
          ? [judgeSetting(mode, { isGood: (isOn) => isOn }), ...(isLoose ? [policy] : [])]
          : [policy];
        // A host without third-party servers has nothing to refuse.
        return asLack(allOf(verdicts));
      },
    }),
  },
});
