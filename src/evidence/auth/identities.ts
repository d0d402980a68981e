import { source, sourcePerKey } from '../../define/source.ts';
import { dig, isText, parseJson } from '../../model/json.ts';
import { halt, INPUT, undecided } from '../../model/verdict.ts';
import type { TokenKey } from '../../settings/credentials.ts';

const DESCRIPTIONS: Record<TokenKey, string> = {
  token: 'token',
  otherToken: 'token of a second identity',
  expiredToken: 'expired token',
  revokedToken: 'revoked token',
  wrongAudienceToken: 'token for another audience',
  lowScopeToken: 'low-scope token',
};

/** The operator's token of that kind; undecided if there is none. Send it with `as`, and never cite it. */
export const givenToken = sourcePerKey((key: TokenKey) =>
  source({
    async collect(_, { target, endsAt }): Promise<string> {
      await target.credentials.signIn?.(endsAt);
      const input = key === 'token' || key === 'otherToken' ? INPUT[key] : INPUT.setting(key);
      return target.credentials.tokens[key] ?? halt(undecided(`No ${DESCRIPTIONS[key]} was given.`, input));
    },
  }),
);

/** The payload of a JWT, unverified; undefined for an opaque token. */
export function payloadOf(token: string): unknown {
  const parts = token.split('.');
  return parts.length === 3 ? parseJson(Buffer.from(parts[1] ?? '', 'base64url').toString()) : undefined;
}

/** Undecided unless two tokens of different subjects were given: one caller twice is no finding against the server. */
export const twoIdentities = source({
  needs: { first: givenToken('token'), other: givenToken('otherToken') },
  collect({ first, other }) {
    const [one, two] = [first, other].map(payloadOf);
    const isSame = (claim: string): boolean => JSON.stringify([dig(one, claim)]) === JSON.stringify([dig(two, claim)]);
    const isSameSubject = isText(dig(one, 'sub')) && isSame('sub') && isSame('iss');
    if (first === other || isSameSubject) halt(undecided('Both tokens belong to the same identity.', INPUT.otherToken));
  },
});
