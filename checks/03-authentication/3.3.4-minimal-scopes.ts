import {
  type Attempt,
  allOf,
  attempt,
  auth,
  type Citable,
  core,
  defineCheck,
  defineKeys,
  type Exchange,
  fail,
  INPUT,
  judgeEach,
  judgeRefusal,
  judgeSet,
  lacks,
  listSome,
  mcp,
  notApplicable,
  observed,
  operator,
  optional,
  overHttp,
  pass,
  quote,
  restrictedCall,
  signedOff,
  source,
  supporting,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const keys = defineKeys({
  baseline: { basicScopes: 'The scopes that basic use needs, and so all that may be advertised.' },
});

interface Scopes {
  /** Starts a sentence about them. */
  subject: string;
  scopes: string[];
  cited: Citable[];
}

type Approved = operator.Stated<string[]>;

/** An exception for a wildcard is signed for these scopes, and not for whatever is added later. */
const approvedScopes = operator.approvedUnderReview('scopes');

const HOLDER = 'An accepted token holds';

/** The scopes of another of the operator's tokens, or why they do not count. None if it was not given. */
function scopesOfOther({ value, halted }: Attempt<auth.Admission>, token: string | undefined): Attempt<Scopes>[] {
  if (token === undefined) return [];
  if (halted) return [{ halted }];
  const { probe } = value;
  if (auth.isRefused(value)) return [{ halted: notApplicable('the server refuses it', probe) }];
  const scopes = probe.isServed ? auth.scopesOf(auth.jwtClaims(token)) : undefined;
  if (scopes) return [{ value: { subject: HOLDER, scopes, cited: [probe] } }];
  const why = probe.isServed ? ", but that token's scopes cannot be read" : ', which is no clear refusal';
  return [{ halted: undecided(`${probe.description}${why}.`, INPUT.attestation, probe) }];
}

/** The scopes of each token that was given. */
const granted = source({
  needs: {
    claims: auth.acceptedClaims,
    otherToken: attempt(auth.requestWithToken('otherToken')),
    lowScopeToken: attempt(auth.requestWithToken('lowScopeToken')),
  },
  collect({ claims, ...others }, { target }): Attempt<Scopes>[] {
    const scopes = auth.scopesOf(claims.values);
    const input = claims.isJwt ? INPUT.attestation : auth.READABLE_CLAIMS;
    return [
      scopes
        ? { value: { subject: HOLDER, scopes, cited: claims.cited } }
        : { halted: undecided('The token has no scope claim.', input, claims) },
      ...(['otherToken', 'lowScopeToken'] as const).flatMap((key) =>
        scopesOfOther(others[key], target.credentials.tokens[key]),
      ),
    ];
  },
});

const context = source({
  needs: { resourceDiscovery: auth.resourceDiscovery },
  collect({ resourceDiscovery: { scopes, challenges, found } }) {
    if (found.length > 0 && scopes.length === 0 && mcp.valuesOf('scope', challenges).length === 0)
      return [observed('neither the metadata nor the challenge tells clients which scopes to ask for')];
    return scopes
      .filter((scope) => /admin/i.test(scope))
      .map((scope) => observed(`it advertises the scope ${quote(scope)}`));
  },
});

export default defineCheck({
  id: '3.3.4',
  title: 'Start with few scopes and ask for more only when a call needs them',
  level: 2,
  severity: 'medium',
  tags: ['auth'],
  description:
    'Clients ask for every scope that a server advertises, and a stolen token can do all that its scopes allow. Advertise the few that basic use needs, and challenge for the rest call by call.',
  remediation:
    'List only the basic scopes in scopes_supported, drop wildcards, and keep the approved scopes in the baseline. Answer a call that lacks a scope with 403 and one challenge that names all it needs.\n\n  WWW-Authenticate: Bearer error="insufficient_scope", scope="read export"',
  steps: [
    'Read scopes_supported, and confirm that basic use needs each entry:\n  curl -s "$MCP_ORIGIN/.well-known/oauth-protected-resource$MCP_PATH"',
    "Compare the scopes that the issuer grants for this server with the baseline's. Each wildcard needs a written exception.",
    'Call a harmless privileged tool with a token that lacks its scopes. Expect 403 and an insufficient_scope challenge that names them all.',
    'Watch a client sign in and step up: it should start with the basic scopes, and then ask for those plus the challenged ones.',
  ],
  keys,
  applies: [overHttp],
  unlessDeclared: [auth.noOAuth],
  context,
  assertions: {
    'granted-within-approved': core({
      expects: 'Every scope of each accepted token is in the baseline.',
      needs: { granted, approvedScopes },
      judge: ({ granted: tokens, approvedScopes: allowed }) =>
        judgeTokens(
          tokens,
          (held) => judgeWithin(held, allowed) ?? pass('Every granted scope is approved.', ...held.cited, allowed),
        ),
    }),
    'no-wildcard-grant': core({
      expects: 'No accepted token holds a wildcard scope, unless it is approved and has a written exception.',
      needs: { granted, allowed: optional(approvedScopes) },
      judge: ({ granted: tokens, allowed }) =>
        judgeTokens(
          tokens,
          (held) => judgeWildcards(held, allowed) ?? pass('No granted scope is a wildcard.', ...held.cited),
        ),
    }),
    'advertised-minimal': core({
      expects: 'The metadata advertises only the approved basic scopes.',
      needs: {
        metadata: auth.publishedMetadata,
        basic: attempt(operator.approved(keys.baseline.basicScopes)),
        allowed: optional(approvedScopes),
      },
      judge({ metadata, basic, allowed }) {
        const { scopes, found, unanswered } = metadata;
        if (!found.some(({ document }) => Array.isArray(document.scopes_supported)))
          return allOf([
            undecided('The metadata has no scopes_supported.', INPUT.attestation, ...found),
            ...unanswered,
          ]);
        const advertised = { subject: 'The metadata advertises', scopes, cited: found };
        const limit = basic.value ?? allowed;
        const finding = (limit && judgeWithin(advertised, limit)) ?? judgeWildcards(advertised, limit);
        const message = 'Every advertised scope is an approved basic one.';
        const verdict = finding ?? basic.halted ?? pass(message, ...found, basic.value);
        return judgeSet({
          noun: 'scope',
          judged: scopes.length,
          verdicts: scopes.length > 0 ? [verdict] : [],
          ifNone: notApplicable('The metadata advertises no scope.', ...found),
          unread: auth.unreadUnder('scopes_supported', metadata),
        });
      },
    }),
    'scope-challenge': supporting({
      expects: 'A call that lacks a scope gets HTTP 403 and an insufficient_scope challenge that names scopes.',
      needs: { call: restrictedCall },
      judge({ call }) {
        const { label, description } = call.probe;
        const isChallenged = challengedScopes(call.probe) !== undefined;
        const unnamed = `${description}, and no insufficient_scope challenge that names scopes.`;
        const breach = call.outcome === 'ran' ? `${label} ran.` : unnamed;
        const message = isChallenged ? `${label} got an insufficient_scope challenge.` : breach;
        const verdict = judgeRefusal(call, {
          passesIf: () => isChallenged,
          failsIf: () => true,
          message: () => message,
        });
        // A deployment without OAuth has no scopes to ask for.
        return verdict.status === 'non-compliant' ? lacks(verdict.message, ...verdict.evidence) : verdict;
      },
    }),
    'challenge-complete': supporting({
      expects: "That challenge names each of the tool's scopes that the token lacks.",
      needs: { call: restrictedCall, tools: operator.approved('tools'), token: auth.givenToken('lowScopeToken') },
      judge({ call: { tool, probe }, tools, token }) {
        const needed = tools.value.find(({ name }) => name === tool)?.scopes ?? [];
        const input = INPUT.inBaseline('tools[].scopes');
        if (needed.length === 0) return undecided(`The baseline records no scopes for ${quote(tool)}.`, input, tools);
        const named = challengedScopes(probe);
        if (!named) return undecided('There was no challenge to read.', 'an insufficient_scope challenge', probe);
        const held = auth.scopesOf(auth.jwtClaims(token));
        const unnamed = needed.filter((scope) => !named.includes(scope) && !held?.includes(scope)).map(quote);
        if (unnamed.length === 0) return pass('The challenge names every scope that the token lacks.', probe, tools);
        const message = `The challenge leaves out ${listSome(unnamed)}`;
        return held
          ? fail(`${message}.`, probe, tools)
          : undecided(`${message}, which the opaque token may hold.`, INPUT.attestation, probe, tools);
      },
    }),
    'client-step-up': supporting(
      signedOff('Clients start with the basic scopes, and step up to their earlier scopes plus the challenged ones.'),
    ),
  },
});

function judgeTokens(tokens: Attempt<Scopes>[], judge: (held: Scopes) => Verdict): Verdict {
  return judgeEach(tokens, ({ value, halted }) => halted ?? judge(value), { noun: 'token', unread: [] });
}

function judgeWithin({ subject, scopes, cited }: Scopes, allowed: Approved): Verdict | undefined {
  const isApproved = (scope: string): boolean => allowed.value.includes(scope);
  // Some issuers put commas between scopes.
  const outside = scopes.filter((scope) => !isApproved(scope) && !scope.split(',').every(isApproved)).map(quote);
  if (outside.length === 0) return undefined;
  return fail(`${subject} ${listSome(outside)}, which ${allowed.evidence.summary} do not include.`, ...cited, allowed);
}

function judgeWildcards({ subject, scopes, cited }: Scopes, allowed: Approved | undefined): Verdict | undefined {
  const wildcards = scopes.filter((scope) => scope.includes('*'));
  if (wildcards.length === 0) return undefined;
  const seen = `${subject} the wildcard ${listSome(wildcards.map(quote))}`;
  if (!allowed)
    return undecided(`${seen}, and nothing says whether it is approved.`, INPUT.inBaseline('scopes'), ...cited);
  return wildcards.every((scope) => allowed.value.includes(scope))
    ? undecided(`${seen}, which is approved but needs a written exception.`, INPUT.attestation, ...cited, allowed)
    : fail(`${seen}, which is not approved.`, ...cited, allowed);
}

function challengedScopes(probe: Exchange): string[] | undefined {
  const scopes = mcp.missingScopes(probe);
  return probe.status === 403 && scopes?.length ? scopes : undefined;
}
