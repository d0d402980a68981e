/** The origins that the operator allows, from the baseline or the config. */
import {
  defineKeys,
  type Evidence,
  halt,
  INPUT,
  operator,
  optional,
  type Several,
  setting,
  source,
  types,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import * as origins from './origins.ts';

export const keys = defineKeys({
  config: { allowedOrigins: setting(origins.originList, 'The list of origins that the server itself allows.') },
  baseline: { origins: 'The origins that may call the server from a browser. Empty: none may.' },
});

/** Each costs up to eight requests, most of which a firewall may count against us. */
export const MAX_ORIGINS_TRIED = 12;
export const ORIGIN_LIST = INPUT.inBaseline('origins');
export interface AllowedOrigins {
  entries: origins.OriginEntry[];
  /** The entries that probes are built from. */
  tried: origins.OriginEntry[];
  /** For entries that cannot be read, and so may allow any look-alike. */
  unreadable?: Verdict;
  /** For the entries that are not tried. */
  unread: Several<Verdict>[];
  evidence: Evidence;
}

function allowing(listed: (origins.OriginEntry | undefined)[], evidence: Evidence): AllowedOrigins {
  const entries = listed.filter((entry) => entry !== undefined);
  const tried = entries.slice(0, MAX_ORIGINS_TRIED);
  const odd = undecided('The list has an entry that is no origin, such as https://app.example.', ORIGIN_LIST, evidence);
  const more = undecided(
    `Only the first ${MAX_ORIGINS_TRIED} origins are tried.`,
    'a shorter list, with patterns',
    evidence,
  );
  const unread = [
    { reason: odd, count: listed.length - entries.length },
    { reason: more, count: entries.length - tried.length },
  ];
  return { entries, tried, unreadable: entries.length < listed.length ? odd : undefined, unread, evidence };
}

export const configuredOrigins = operator.mapped(keys.config.allowedOrigins);

export const allowedOrigins = source({
  needs: { recorded: optional(operator.approved(keys.baseline.origins)), setTo: optional(configuredOrigins) },
  collect({ recorded, setTo }): AllowedOrigins {
    if (recorded)
      return allowing(
        recorded.value.map((entry) => types.readAs(origins.originEntry, entry)),
        recorded.evidence,
      );
    // In a config, an empty list may leave it to the SDK's default.
    if (setTo?.value?.length) return allowing(setTo.value, setTo.evidence);
    return halt(undecided('The allowed origins are not known.', ORIGIN_LIST));
  },
});
