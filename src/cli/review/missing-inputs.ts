/** The inputs that a person can type in. They are masked, and live in memory only. */
import { UsageError } from '../../model/errors.ts';
import type { ServerReport } from '../../model/report.ts';
import { notExaminedOf } from '../../model/results.ts';
import { INPUT } from '../../model/verdict.ts';
import type { Secrets } from '../../secrets/secrets.ts';
import type { Target } from '../../settings/target.ts';
import { refuseStrayCredentials } from '../../settings/target-loader.ts';

export const QUESTIONS = {
  token: 'Bearer token of the first identity',
  taskId: 'Handle of a task that the first identity owns',
  otherToken: 'Bearer token of a second, unrelated identity',
};

export type TypedInput = keyof typeof QUESTIONS;

/** Why the input may not be sent to this server. */
export function obstacleTo(input: TypedInput, target: Target): string | undefined {
  if (input === 'taskId') return undefined;
  const credentials = { ...target.credentials, tokens: { [input]: 'any' } };
  try {
    refuseStrayCredentials({ ...target, credentials }, target.settings.url === undefined);
    return undefined;
  } catch (error) {
    if (error instanceof UsageError) return error.message;
    throw error;
  }
}

export function supply(input: TypedInput, value: string, target: Target, secrets: Secrets): void {
  if (input === 'taskId') {
    secrets.shorten(value);
    target.settings.taskId = value;
  } else {
    secrets.add(value);
    target.credentials.tokens[input] = value.replace(/^Bearer +/i, '');
  }
}

/** The ids of the checks with an assertion that the input would decide. */
export function checksWaitingFor(input: TypedInput, { results }: ServerReport): string[] {
  return results
    .filter((result) => notExaminedOf(result).some(({ decidedBy }) => decidedBy?.includes(INPUT[input])))
    .map(({ id }) => id);
}

/** What the results ask for. After a scan that went wrong, also what was just typed, which may be the cause. */
export function wantedInputs(server: ServerReport, justTyped: readonly TypedInput[]): TypedInput[] {
  const hasError = server.results.some(({ assertions }) => assertions.some(({ status }) => status === 'error'));
  return (Object.keys(QUESTIONS) as TypedInput[]).filter((input) => {
    if (hasError && justTyped.includes(input)) return true;
    if (server.contact === 'failed') return server.problem?.includes(INPUT[input]);
    return checksWaitingFor(input, server).length > 0;
  });
}
