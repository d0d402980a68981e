/** What a baseline takes from a live server. */

import { optional, source } from '../../define/source.ts';
import { jwtClaims, scopesOf } from '../../evidence/auth/claims.ts';
import { resourceDiscovery } from '../../evidence/auth/discovery.ts';
import { givenToken } from '../../evidence/auth/identities.ts';
import { recordOf } from '../../evidence/catalog/drift.ts';
import { LIST_KINDS, list } from '../../evidence/catalog/lists.ts';
import { servedRevisions } from '../../evidence/probes/served-revisions.ts';
import { type Software, server, softwareOf } from '../../evidence/server/server.ts';
import { isText, type JsonObject } from '../../model/json.ts';
import type { TransportName } from '../../model/report.ts';
import { errored, halt } from '../../model/verdict.ts';
import type { ListKind } from '../../protocol/pagination.ts';
import type { Wording } from '../../secrets/hide.ts';
import { couldBeName } from '../../secrets/literals.ts';
import { isKeyUnder, mapValues, type Rewrite } from '../../secrets/named-values.ts';
import type { Secrets } from '../../secrets/secrets.ts';
import { HIDDEN } from '../../secrets/spans.ts';

export interface Snapshot extends Record<ListKind, ReturnType<typeof recordOf>[]> {
  transport: TransportName;
  revisions: string[];
  capabilities: JsonObject;
  identity: Software[];
}

/** Once written, these are the operator's policy: a server must not be able to widen them. */
export const POLICIES = ['transport', 'revisions', 'resource', 'issuers', 'scopes', 'basicScopes'] as const;

export type Recording = Omit<Snapshot, 'identity'> &
  Partial<Pick<Snapshot, 'identity'>> &
  Partial<Record<(typeof POLICIES)[number], string | string[]>>;

function perList<Value>(valueFor: (kind: ListKind) => Value): Record<ListKind, Value> {
  return Object.fromEntries(LIST_KINDS.map((kind) => [kind, valueFor(kind)])) as Record<ListKind, Value>;
}

/** What a server offers now, in the shape of a baseline entry. It halts rather than hold an incomplete list. */
export const snapshot = source({
  needs: { server, servedRevisions, ...perList(list) },
  collect({ server: live, servedRevisions: { served, doubts }, ...lists }): Snapshot {
    const unanswered = doubts.find(({ status }) => status === 'error');
    if (unanswered) halt(unanswered);
    const recordsOf = (kind: ListKind): Snapshot[ListKind] =>
      lists[kind].items.map((item) => recordOf(kind, item)).sort((a, b) => (a.name < b.name ? -1 : 1));
    // A dual-era server may name itself otherwise in its handshake.
    const identities = [live.identity, live.initialize.result?.serverInfo].flatMap((info) => softwareOf(info) ?? []);
    return {
      transport: live.transport,
      revisions: [...served.keys()],
      identity: [...new Map(identities.map((software) => [`${software.name}|${software.version}`, software])).values()],
      capabilities: live.capabilities,
      ...perList(recordsOf),
    };
  },
});

/** All that `tmaegis baseline` writes about a server, with no credential in it. */
export const recording = source({
  needs: { snapshot, oauth: optional(resourceDiscovery), token: optional(givenToken('token')) },
  collect({ snapshot: { transport, revisions, identity, ...surface }, oauth, token }, { secrets }): Recording {
    const lost = oauth?.lookups.find(({ exchange }) => exchange.is('unanswered'))?.exchange;
    if (lost && oauth?.found.length === 0) halt(errored(`${lost.description}.`, lost));
    const resource = oauth?.found[0]?.document.resource;
    const granted = scopesOf(jwtClaims(token ?? '') ?? {}) ?? [];
    const scopes = [...new Set([...(oauth?.scopes ?? []), ...granted])];
    const unlessEmpty = (values: string[] = []): string[] | undefined =>
      oauth && values.length > 0 ? values : undefined;

    // These are compared to the letter, so one with a hidden query would fail the very server that it came from.
    const isShownWhole = (name: string): boolean => secrets.redact(name, 'name') === name;

    learnDefaults(surface, secrets);
    const policies = {
      resource: isText(resource) && isShownWhole(resource) ? resource : undefined,
      issuers: oauth?.issuers.every(isShownWhole) ? unlessEmpty(oauth.issuers) : undefined,
      scopes: unlessEmpty(scopes.sort()),
      basicScopes: unlessEmpty(oauth?.scopes),
    };
    const redactedItems = (kind: ListKind): Recording[ListKind] =>
      surface[kind].map(({ name, digest, definition }) => ({
        name: secrets.redact(name),
        // Taken from the whole definition, so it still pins what is hidden here.
        digest,
        definition: redacted(definition, 'description', secrets),
      }));
    return {
      transport,
      revisions,
      identity: identity.every(({ name, version }) => [name, version].every(isShownWhole)) ? identity : undefined,
      // Later scans compare these as they stand, and a scope such as `password:reset` is no secret.
      ...redacted(policies, 'name', secrets),
      capabilities: redacted(surface.capabilities, 'message', secrets),
      ...perList(redactedItems),
    };
  },
});

/** A key that is an argument's default may stand in a description too. An example such as "main-account" is no key. */
function learnDefaults(lists: unknown, secrets: Secrets): void {
  mapValues(lists, '', (value, name) => {
    if (isKeyUnder(name, value) && !couldBeName(String(value))) secrets.addFound(String(value));
  });
}

function redacted<Value>(document: Value, wording: Wording, secrets: Secrets): Value {
  const clean: Rewrite = (value, name) => {
    if (isKeyUnder(name, value)) return HIDDEN;
    return typeof value === 'string' ? secrets.redact(value, wording) : value;
  };
  return mapValues(document, '', clean, (key) => secrets.redact(key)) as Value;
}
