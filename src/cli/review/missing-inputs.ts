/** The inputs that a person can type in. They are masked, and live in memory only. */
import { UsageError } from '../../model/errors.ts';
import type { ServerReport } from '../../model/report.ts';
import { notExaminedOf } from '../../model/results.ts';
import { INPUT } from '../../model/verdict.ts';
import type { Secrets } from '../../secrets/secrets.ts';
import type { Target } from '../../settings/target.ts';
import { refuseStrayCredentials } from '../../settings/target-loader.ts';

export interface TypedInput {
  /** As `decidedBy` spells it. */
  name: string;
  question: string;
  /** Why it may not be sent to this server. */
  obstacle?(target: Target): string | undefined;
  supply(target: Target, value: string, secrets: Secrets): void;
}

function tokenInput(key: 'token' | 'otherToken', question: string): TypedInput {
  return {
    name: INPUT[key],
    question,
    obstacle(target) {
      const credentials = { ...target.credentials, tokens: { [key]: 'any' } };
      try {
        refuseStrayCredentials({ ...target, credentials }, target.settings.url === undefined);
        return undefined;
      } catch (error) {
        if (error instanceof UsageError) return error.message;
        throw error;
      }
    },
    supply(target, value, secrets) {
      secrets.add(value);
      target.credentials.tokens[key] = value.replace(/^Bearer +/i, '');
    },
  };
}

const TYPED_INPUTS: TypedInput[] = [
  tokenInput('token', 'Bearer token of the first identity'),
  {
    name: INPUT.taskId,
    question: 'Handle of a task that the first identity owns',
    supply(target, value, secrets) {
      secrets.shorten(value);
      target.settings.taskId = value;
    },
  },
  tokenInput('otherToken', 'Bearer token of a second, unrelated identity'),
];

/** The ids of the checks with an assertion that the input would decide. */
export function checksWaitingFor({ name }: TypedInput, { results }: ServerReport): string[] {
  return results
    .filter((result) => notExaminedOf(result).some(({ decidedBy }) => decidedBy?.includes(name)))
    .map(({ id }) => id);
}

/** What the results ask for. After a scan that went wrong, also what was just typed, which may be the cause. */
export function wantedInputs(server: ServerReport, justTyped: readonly TypedInput[]): TypedInput[] {
  const hasError = server.results.some(({ assertions }) => assertions.some(({ status }) => status === 'error'));
  return TYPED_INPUTS.filter((input) => {
    if (hasError && justTyped.includes(input)) return true;
    if (server.contact === 'failed') return server.problem?.includes(input.name);
    return checksWaitingFor(input, server).length > 0;
  });
}
