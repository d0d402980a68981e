import { errored, halt, isObject, isText, optional, source } from '../check.ts';
import type { Secrets } from '../settings/secrets.ts';
import type { Recording } from './baseline-update.ts';
import { jwtClaims, scopesOf } from './claims.ts';
import { givenToken } from './identities.ts';
import { resourceDiscovery } from './oauth.ts';
import { isUnanswered } from './probes.ts';
import { snapshot } from './snapshot.ts';

/** All that `tmaegis baseline` writes about a server, with no credential in it. */
export const recording = source({
  needs: { snapshot, oauth: optional(resourceDiscovery), token: optional(givenToken('token')) },
  collect({ snapshot: { transport, revisions, identity, ...surface }, oauth, token }, { secrets }): Recording {
    const lost = oauth?.lookups.find(({ exchange }) => isUnanswered(exchange))?.exchange;
    if (lost && oauth?.found.length === 0) halt(errored(`${lost.label} got ${lost.outcome}.`, lost));
    const resource = oauth?.found[0]?.document.resource;
    const granted = scopesOf(jwtClaims(token ?? '') ?? {}) ?? [];
    const scopes = [...new Set([...(oauth?.scopes ?? []), ...granted])];
    const unlessEmpty = (values: string[] = []): string[] | undefined =>
      oauth && values.length > 0 ? values : undefined;

    // These are compared to the letter, so one with a hidden query would fail the very server that it came from.
    const isShownWhole = (name: string): boolean => secrets.redact(name) === name;

    secrets.learn(surface.capabilities);
    return redacted(
      {
        transport,
        revisions,
        identity,
        resource: isText(resource) && isShownWhole(resource) ? resource : undefined,
        issuers: oauth?.issuers.every(isShownWhole) ? unlessEmpty(oauth.issuers) : undefined,
        scopes: unlessEmpty(scopes.sort()),
        basicScopes: unlessEmpty(oauth?.scopes),
        ...surface,
      },
      secrets,
    );
  },
});

/** Digests are taken before this, so they still pin what is hidden here. */
function redacted<Value>(value: Value, secrets: Secrets): Value {
  const clean = (item: unknown): unknown => {
    if (typeof item === 'string') return /^sha256:[\da-f]{64}$/.test(item) ? item : secrets.redact(item);
    if (Array.isArray(item)) return item.map(clean);
    if (!isObject(item)) return item;
    return Object.fromEntries(Object.entries(item).map(([key, inner]) => [secrets.redact(key), clean(inner)]));
  };
  return clean(value) as Value;
}
