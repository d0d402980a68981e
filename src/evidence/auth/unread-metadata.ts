/** What to say when a metadata document was not read. */

import { source } from '../../define/source.ts';
import { errored, halt, INPUT, undecided, type Verdict } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import { isUntrustedCertificate } from '../../protocol/failure.ts';
import {
  type Found,
  type IssuerDiscovery,
  type Lookup,
  type ResourceDiscovery,
  resourceDiscovery,
} from './discovery.ts';

export const PUBLISHED_METADATA = 'protected-resource metadata that anyone can read';

/** For a look that found neither a document nor its absence. */
export function judgeFailedLookup({ exchange, wantsCertificate }: Lookup): Verdict {
  const seen = `${exchange.description}.`;
  if (isUntrustedCertificate(exchange.failure) && !wantsCertificate) {
    return undecided(seen, '--ca', exchange);
  }
  if (exchange.is('unanswered') && !wantsCertificate) return errored(seen, exchange);
  return undecided(seen, 'metadata that anyone can read at that URL', exchange);
}

export function failedLookups(lookups: Lookup[]): Lookup[] {
  return lookups.filter(({ document, isAbsent }) => !document && !isAbsent);
}

export function notRead({ issuer, lookups }: IssuerDiscovery): Verdict {
  if (lookups.length === 0) {
    return undecided(
      `${quote(issuer)} is not an approved issuer, so it was not contacted.`,
      INPUT.inBaseline('issuers'),
    );
  }
  const failed = failedLookups(lookups).at(-1);
  if (failed) return judgeFailedLookup(failed);
  return undecided(
    `${quote(issuer)} publishes no metadata.`,
    "the issuer's metadata",
    ...lookups.map(({ exchange }) => exchange),
  );
}

/** The discovery of a server that has protected-resource metadata; undecided otherwise. */
export const publishedMetadata = source({
  needs: { resourceDiscovery },
  collect({ resourceDiscovery: discovery }): ResourceDiscovery & { first: Found } {
    const [first] = discovery.found;
    if (first) return { ...discovery, first };
    const exchanges = discovery.lookups.map(({ exchange }) => exchange);
    return halt(undecided('No protected-resource metadata was read.', PUBLISHED_METADATA, ...exchanges));
  },
});
