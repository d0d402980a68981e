import { describeEndpoint, isNamed, type Target } from '../settings/target.ts';

export type Nameable = Pick<Target, 'name' | 'endpoint'> & Partial<Pick<Target, 'secrets'>>;

/** People copy a name from a report, where a secret in a command line is redacted, so that spelling counts too. */
export function isAbout(server: Nameable, written: string): boolean {
  if (isNamed(server, written)) return true;
  const { name, endpoint, secrets } = server;
  const spellings = endpoint ? [name, describeEndpoint(endpoint)] : [name];
  return /\[redacted\]|…/.test(written) && spellings.some((spelling) => secrets?.redact(spelling) === written);
}
