import {
  baselineSignedOff,
  catalog,
  clients,
  core,
  count,
  defineCheck,
  fail,
  INPUT,
  inFile,
  judgeEach,
  judgeSet,
  listSome,
  notApplicable,
  operator,
  optional,
  pass,
  quote,
  runtime,
  supporting,
  target,
  today,
  undecided,
  type ValueOf,
} from '../../../src/check.ts';
import { judgeReuse, judgeWorkloads, keys, sharing } from './sharing.ts';

const anyBaseline = optional(operator.baselineFile);

type Exception = ValueOf<'baseline', typeof keys.baseline.sharedIdentities>[number];

function exceptionFlaws({ reason, owner, controls, expires, reviewed }: Exception): string[] {
  const now = today();
  const yearAgo = `${Number(now.slice(0, 4)) - 1}${now.slice(4)}`;
  const fields = Object.entries({ reason, owner, controls: controls?.[0], expires, reviewed });
  return [
    ...fields.filter(([, value]) => !value).map(([field]) => `has no ${field}`),
    ...(expires && expires < now ? [`expired on ${expires}`] : []),
    ...(reviewed && reviewed < yearAgo ? [`was last reviewed on ${reviewed}`] : []),
  ];
}

export default defineCheck({
  id: '3.3.3',
  title: 'Give each server and tool its own downstream identity',
  level: 2,
  severity: 'low',
  tags: ['auth'],
  description:
    'When tools share a service identity, each can do what any of them may, and the logs downstream cannot tell them apart. An inventory records every identity, and sharing one takes an exception that is reviewed each year.',
  remediation: [
    'Create one least-privilege identity for each server and tool that reaches a backend, and record it in the baseline.',
    '  downstream:\n    - tools: [list_orders]\n      system: orders-db\n      identity: orders-reader\n      permissions: [select]\n  noDownstream: [echo]',
  ].join('\n\n'),
  steps: [
    'List the tools, and note for each which system it reaches and as whom.',
    '  tmaegis baseline --url "$MCP_URL"',
    'Record the answers under downstream and noDownstream in the baseline, and each shared identity under sharedIdentities.',
    "In each downstream system, compare the identity's permissions with what its tool does, and remove the rest.",
  ],
  keys,
  applies: [operator.unlessRuledOut('callsDownstream', 'the server calls no other system')],
  assertions: {
    'inventory-complete': core({
      expects: 'Every listed tool has a downstream identity on record, or is marked as having none.',
      needs: { baseline: operator.baselineFile, tools: catalog.list('tools') },
      judge({ baseline: { entry, file, lineOf }, tools }) {
        const { downstream, noDownstream } = keys.approvedIn(entry);
        if (!downstream && !noDownstream)
          return undecided('There is no identity inventory.', INPUT.inBaseline('downstream'));
        const known = [...(downstream ?? []).flatMap((use) => use.tools), ...(noDownstream ?? [])];
        const names = tools.items.map((tool) => catalog.nameOfItem('tools', tool));
        const missing = names.filter((name) => !known.includes(name));
        const inventory = inFile(file, lineOf(['downstream']), 'the identity inventory');
        return missing.length > 0
          ? fail(`The inventory lacks ${listSome(missing.map(quote))}.`, inventory, tools)
          : pass(`The inventory covers ${count(tools.items.length, 'tool')}, which is all.`, inventory, tools);
      },
    }),
    'identities-distinct': core({
      expects: 'No identity serves two tools or servers without an exception.',
      needs: { sharing },
      judge({ sharing: { shared, inventory } }) {
        const breaches = shared.filter(({ isExcepted }) => !isExcepted);
        if (breaches.length === 0) return pass('No identity is shared without an exception.', inventory);
        return judgeEach(breaches, ({ identity, users }) =>
          fail(`${quote(identity)} is shared by ${listSome(users)}.`, inventory),
        );
      },
    }),
    'exceptions-valid': core({
      expects: 'Each exception has a reason, an owner, an expiry and controls, and was reviewed within a year.',
      needs: { sharing, baseline: operator.baselineFile },
      judge({ sharing: { shared, inventory }, baseline: { entry, file, lineOf } }) {
        const verdicts = (keys.approvedIn(entry).sharedIdentities ?? []).map((exception, index) => {
          const place = inFile(file, lineOf(['sharedIdentities', index]), 'an exception');
          const flaws = exceptionFlaws(exception);
          return flaws.length > 0
            ? fail(`The exception for ${quote(exception.identity)} ${flaws.join(', ')}.`, place)
            : pass('Each exception is complete and current.', place);
        });
        const missing = undecided('No exception is on record.', INPUT.inBaseline('sharedIdentities'), inventory);
        const ifNone = shared.length > 0 ? missing : notApplicable('No identity is shared.', inventory);
        return judgeSet({ verdicts, ifNone });
      },
    }),
    'no-reused-secret': core({
      expects: 'No key, client id or service account is written for two servers without an exception.',
      needs: { view: clients.givenConfigs, config: optional(operator.serverConfig), baseline: anyBaseline },
      judge: ({ view, config, baseline }) => judgeReuse(view, config, baseline),
    }),
    'no-shared-workload-identity': supporting({
      expects: 'No two servers run under one service account or receive one stored secret without an exception.',
      needs: { own: runtime.workloads, all: runtime.manifests, baseline: anyBaseline, target },
      judge({ own, all, baseline, target: { settings } }) {
        const { downstream = [] } = keys.approvedIn(baseline?.entry);
        const isUsedDownstream = settings.declare?.callsDownstream === true || downstream.length > 0;
        return judgeWorkloads(own, all.workloads, baseline, isUsedDownstream);
      },
    }),
    'least-privilege': supporting(baselineSignedOff('Each identity has only the permissions that its tool needs.')),
  },
});
