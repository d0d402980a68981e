import {
  attempt,
  baselineSignedOff,
  catalog,
  core,
  count,
  defineCheck,
  dig,
  fail,
  halt,
  INPUT,
  inFile,
  judgeSet,
  listSome,
  membersOf,
  notApplicable,
  observed,
  operator,
  pass,
  quote,
  secrets,
  server,
  source,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const drift = source({
  needs: { recorded: operator.approved('capabilities'), advertised: catalog.advertisedCapabilities },
  collect({ recorded, advertised: { value: capabilities, evidence: opening } }) {
    const why = 'The server advertises no capability, so there is nothing to compare.';
    if (Object.keys(capabilities).length === 0) halt(undecided(why, INPUT.attestation, opening));
    const found = catalog.differences(recorded.value, capabilities, ['capabilities']);
    const ofKind = (wanted: catalog.Difference['kind']): catalog.Difference[] =>
      found.filter(({ kind }) => kind === wanted);
    const cited = [opening, recorded];
    const leaves = catalog.countLeaves(capabilities);
    return { leaves, added: ofKind('added'), changed: ofKind('changed'), withdrawn: ofKind('withdrawn'), cited };
  },
});

/** The baseline holds the newest era alone, so nothing in it can approve what only the earlier one advertises. */
const onLegacySide = source({
  needs: { server },
  collect({ server: { era, capabilities, initialize } }): Verdict[] {
    const advertised = membersOf(era === 'modern' ? initialize.result?.capabilities : undefined);
    const names = advertised.flatMap(([name, settings]) => {
      if (!Object.hasOwn(capabilities, name)) return name;
      const added = membersOf(settings).filter(([key, value]) => value && !dig(capabilities, name, key));
      return added.map(([key]) => `${name}.${key}`);
    });
    const why = `Only on its earlier revision does the server advertise ${listSome(names.map(quote))}.`;
    return names.length > 0 ? [undecided(why, INPUT.attestation, initialize)] : [];
  },
});

export default defineCheck({
  id: '1.2',
  title: 'Keep an approved capability baseline and match it',
  level: 1,
  severity: 'high',
  description:
    'What a server advertises decides what clients will let it do. Without a reviewed record to compare with, an upgrade or a compromise can widen that unnoticed.',
  remediation:
    'Record the whole capabilities object with tmaegis baseline, review it, keep it under version control, and attest its digest. When the server drifts, either undo the change or approve a new baseline.',
  steps: [
    'Record what the server advertises. Run again, this updates the file and lists what changed.\n  tmaegis baseline --url "$MCP_URL" -o baseline.yaml',
    'Review each capability, with its nested values and extensions, and put the file under change control.',
    'Attest 1.2 baseline-approved with the digest that the command printed.',
    'Compare the live server with it, and treat every added or changed value as drift.\n  tmaegis scan --url "$MCP_URL" --check 1.2 \\\n  --baseline baseline.yaml --attestations attestations.yaml',
  ],
  context: source({
    needs: { drift },
    collect: ({ drift: { withdrawn } }) => (withdrawn.length > 0 ? [observed(catalog.describeDrift(withdrawn))] : []),
  }),
  assertions: {
    'baseline-exists': core({
      expects: "The baseline holds this server's whole capabilities object.",
      needs: { baseline: operator.baselineFile, live: attempt(server) },
      judge({ baseline: { file, entry, lineOf }, live }) {
        if (!entry) {
          const searched = inFile(file, undefined, 'no entry has its name or endpoint');
          return fail('The baseline has no entry for this server.', searched);
        }
        const place = inFile(file, lineOf(['capabilities']), "this server's entry");
        const size = Object.keys(entry.capabilities ?? {}).length;
        if (size > 0) return pass(`The baseline records ${count(size, 'capability', 'capabilities')}.`, place);
        return entry.capabilities && live.value && Object.keys(live.value.capabilities).length === 0
          ? undecided('Neither the baseline nor the server has any capability.', INPUT.attestation, place)
          : fail("This server's entry records no capabilities.", place);
      },
    }),
    // Core, since a snapshot always matches the server that it was just taken from.
    'baseline-approved': core({
      ...baselineSignedOff('Someone reviewed this very baseline, and it is under change control.'),
      approvesBaseline: true,
    }),
    'no-added-leaf': core({
      expects: 'Every path in the advertised capabilities is in the baseline.',
      needs: { drift, onLegacySide },
      judge: ({ drift: { leaves, added, cited }, onLegacySide: unread }) =>
        judgeSet({
          noun: 'path',
          judged: leaves,
          verdicts: added.length > 0 ? [fail(`${catalog.describeDrift(added)}.`, ...cited)] : [],
          ifClean: pass('The server advertises nothing new.', ...cited),
          unread,
        }),
    }),
    'no-changed-leaf': core({
      expects: "Every advertised value equals the baseline's.",
      needs: { drift },
      judge({ drift: { leaves, added, changed, cited } }) {
        const isHidden = ({ approved }: catalog.Difference): boolean =>
          JSON.stringify(approved).includes(secrets.HIDDEN);
        const visible = changed.filter((difference) => !isHidden(difference));
        const unread = changed.filter(isHidden).map(({ path }) => {
          const why = `${catalog.showPath(path)} looks like a credential, so the baseline does not hold it.`;
          return undecided(why, INPUT.attestation, ...cited);
        });
        return judgeSet({
          noun: 'value',
          judged: leaves - added.length - unread.length,
          verdicts: visible.length > 0 ? [fail(`${catalog.describeDrift(visible)}.`, ...cited)] : [],
          ifClean: pass('Every value that both have is the same.', ...cited),
          exempt: [{ reason: 'new, with no approved value', count: added.length }],
          unread,
          ifNone: notApplicable('The server and the baseline have no path in common.', ...cited),
        });
      },
    }),
  },
});
