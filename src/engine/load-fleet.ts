import { canonicalUri, resourceOf } from '../evidence/auth/names.ts';
import { messageOf, UsageError } from '../model/errors.ts';
import { dig, isText } from '../model/json.ts';
import { clip } from '../model/words.ts';
import { Retries } from '../protocol/retry.ts';
import type { Secrets } from '../secrets/secrets.ts';
import { readCredential } from '../settings/credentials.ts';
import type { Target } from '../settings/target.ts';
import { type LoadOptions, refuseStrayCredentials } from '../settings/target-loader.ts';
import { type Fleet, type Inputs, loadTargets } from '../settings/targets.ts';
import type { Attempt } from './sign-in/issuer.ts';

const RETRY_LOGIN_FOR_MS = 120_000;

export interface FleetLoadOptions extends LoadOptions {
  interrupt: AbortSignal;
  /** `--login`: gets the token through a person, in place of the client credentials. */
  login?(this: void, attempt: Attempt): Promise<void>;
}

/**
 * Validates every input and readies each server's sign-in, before anything is sent. Client credentials are used when
 * the server's turn comes, so that no token expires in a fleet's queue and a failure stays with its server.
 */
export async function loadFleet(inputs: Inputs, options: FleetLoadOptions): Promise<Fleet> {
  const fleet = await loadTargets(inputs, options);
  const live = fleet.targets.filter(({ isConfigOnly }) => !isConfigOnly);
  if (options.login && !live.some(({ endpoint }) => endpoint?.kind === 'http')) {
    throw new UsageError('--login signs in to an HTTP server. Name one with --url.');
  }
  for (const target of live) await prepareSignIn(target, options);
  // A person needs the terminal, and more time than a scan's deadline.
  if (options.login) for (const { credentials } of live) await credentials.signIn?.(Date.now() + RETRY_LOGIN_FOR_MS);
  return fleet;
}

async function prepareSignIn(target: Target, { login, env, interrupt }: FleetLoadOptions): Promise<void> {
  const { endpoint, settings, credentials, secrets } = target;
  // As everywhere, a flag beats a given token, and that beats the settings.
  const isWanted = login || (settings.signIn !== undefined && credentials.tokens.token === undefined);
  if (endpoint?.kind !== 'http' || !isWanted) return;

  const { clientId, clientSecret: secretName } = settings.signIn ?? {};
  if (secretName && !clientId) throw new UsageError('signIn.clientSecret needs signIn.clientId.');
  if (!secretName && !login) {
    throw new UsageError('signIn has no clientSecret. Add one, sign in with --login, or set TMAEGIS_TOKEN.');
  }
  const clientSecret = secretName && (await readCredential(secretName, 'client secret', { env, secrets }));
  const { url } = endpoint;
  const resource = settings.signIn?.resource ?? canonicalUri(target) ?? resourceOf(url);

  async function getToken(endsAt: number): Promise<void> {
    const attempt = { target, url, resource, clientSecret, interrupt, retries: new Retries(endsAt) };
    if (login) return login(attempt);
    const { signInAsClient } = await import('./sign-in/client-credentials.ts');
    if (settings.signIn && clientId && clientSecret)
      await signInAsClient({ ...settings.signIn, clientId, clientSecret }, attempt);
  }

  let outcome: Promise<string | undefined> | undefined;
  credentials.signIn = (endsAt) =>
    (outcome ??= getToken(endsAt).then(
      () => undefined,
      (error: unknown) =>
        `The sign-in failed: ${clip(secrets.redact(reasonOf(error, secrets)), 400).replace(/\.$/, '')}.`,
    ));
  refuseStrayCredentials(target, settings.url === undefined);
}

function reasonOf(error: unknown, secrets: Secrets): string {
  const [name, code] = [error instanceof Error ? error.name : '', dig(error, 'code')];
  if (name === 'ZodError' || name === 'SyntaxError') return "the issuer's answer is not valid OAuth";
  // The SDK would append the whole body of an answer that it cannot read.
  const message = messageOf(error).replace(/: Invalid OAuth error response.*/s, '');
  return name === 'OAuthError' && isText(code)
    ? `the issuer answered ${code} (${secrets.redactEcho(message)})`
    : message;
}
