/** The first identity's JWT, and the same with a signature that no longer fits. */

import { source } from '../../define/source.ts';
import { isObject } from '../../model/json.ts';
import { halt, notApplicable } from '../../model/verdict.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import type { Credentials } from '../../settings/credentials.ts';
import { httpServer } from '../server/server.ts';
import { payloadOf } from './identities.ts';

/** It may also have been given as a header. */
function bearerIn({ tokens, secretHeaders }: Credentials): string {
  return tokens.token ?? /^bearer +(\S+)$/i.exec(secretHeaders.authorization ?? '')?.[1] ?? '';
}

/** Not applicable unless the accepted token is a JWT. */
export const acceptedJwt = source({
  needs: { httpServer },
  collect({ httpServer: { base } }, { target }): { isSigned: boolean; control: Exchange } {
    const token = bearerIn(target.credentials);
    if (!isObject(payloadOf(token))) halt(notApplicable('There is no JWT whose signature could be altered.'));
    return { isSigned: !token.endsWith('.'), control: base };
  },
});

export function withAlteredSignature(credentials: Credentials): string {
  const token = bearerIn(credentials);
  // The middle, since the last character may hold only padding bits.
  const at = Math.ceil((token.lastIndexOf('.') + token.length) / 2);
  return token.slice(0, at) + (token[at] === 'A' ? 'B' : 'A') + token.slice(at + 1);
}
