/** The signs that a server calls other APIs. */
import { defineKeys } from '../../define/keys.ts';
import { source } from '../../define/source.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import * as types from '../../readers/setting-types.ts';
import { setting } from '../../settings/key-groups.ts';
import { foldRecords } from '../logs/folds.ts';
import { auditLog } from '../logs/log.ts';
import { defineEvent } from '../logs/record.ts';
import { mapped } from '../operator/config.ts';

const MODES = types.listOf(
  types.word('mode, such as token-exchange or passthrough', {
    own: /^(?:(?:oauth2?)?(?:(?:token)?exchange|clientcredentials)|onbehalfof|obo|serviceaccount|(?:workload|managed)identity|owncredentials?|apikey|mtls)$/,
    forwarded:
      /^(?:token|header)?(?:pass(?:through|thru)|forward(?:ed|ing)?|relay|propagat(?:e|ion))(?:token|header|authorization)?$/,
  }),
);

/** They are documented with 3.2.2, which judges them. */
export const downstreamKeys = defineKeys({
  tools: { downstream: 'A harmless tool that calls another API.' },
  config: { downstreamAuth: setting(MODES, 'How each downstream API gets its credential, such as `token-exchange`.') },
  log: {
    downstreamCall: 'True for the record of a call to another API.',
    tokenDigest: 'In that record: the SHA-256 of the token sent.',
    tokenId: 'In that record: the `jti` of the token sent.',
    tokenAudience: 'In that record: the `aud` of the token sent.',
  },
  baseline: { downstreamAudiences: 'The audiences of the APIs that this server calls.' },
});

/** An "upstream request" is not among the names: to a gateway, the upstream is the server itself. */
export const DOWNSTREAM_CALL = defineEvent(
  downstreamKeys.log.downstreamCall,
  'downstream request, downstream call, outbound request, egress',
);
const namedUse = source({
  collect(_, { target: { settings, baseline, citeSetting } }): Evidence | undefined {
    if (downstreamKeys.givenIn(settings).tools.downstream)
      return citeSetting(['tools', 'downstream'], 'a tool that calls another API is named');
    if (!baseline || !downstreamKeys.approvedIn(baseline.entry).downstreamAudiences?.length) return undefined;
    return inFile(baseline.file, baseline.lineOf(['downstreamAudiences']), 'the baseline lists downstream APIs');
  },
});

const configuredUse = source({
  needs: { modes: mapped(downstreamKeys.config.downstreamAuth) },
  collect: ({ modes }) => (modes.value?.length ? modes : undefined),
});

const loggedUse = foldRecords(auditLog, {
  start() {
    let first: Evidence | undefined;
    return {
      add(record) {
        if (!first && record.is(DOWNSTREAM_CALL)) first = record.cite('a downstream call');
      },
      finish: () => first,
    };
  },
});

/** Each contradicts `declare.callsDownstream: false`. */
export const downstreamUses = [namedUse, configuredUse, loggedUse];
