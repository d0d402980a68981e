/** The library. It prints nothing and installs no signal handler; docs/library.md is its manual. */

import * as z from 'zod';
import { CHECKS } from '../checks/index.ts';
import type { Settings } from '../schemas/settings.d.ts';
import { loadFleet } from './engine/load-fleet.ts';
import { scanFleet } from './engine/scan-fleet.ts';
import { selectChecks } from './engine/selection.ts';
import { messageOf, UsageError } from './model/errors.ts';
import { type Format, type Level, type Report, SEVERITIES, type Severity } from './model/report.ts';
import { FORMAT_NAMES, render as renderInChunks } from './report/formats.ts';
import { PLAIN_PAGE } from './report/text/page.ts';
import { Secrets } from './secrets/secrets.ts';
import { choice, flag, listOf, optionalKeys, text } from './settings/fields.ts';
import { settingsSchemaFor } from './settings/schema.ts';
import { validate } from './settings/validate.ts';

export type * from './model/report.ts';
export { type Settings, UsageError };

/** Each but `signal` and `env` is the option of `tmaegis scan` with that name. */
export interface ScanOptions {
  /** Stops the scan, which closes what it opened and then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Variables laid over `process.env`, such as `TMAEGIS_TOKEN` or those that the settings name. */
  env?: Record<string, string | undefined>;
  check?: string[];
  skip?: string[];
  level?: Level;
  includeManual?: boolean;
  active?: boolean;
  launch?: boolean;
  allowPlaintextToken?: boolean;
  failOn?: Severity;
  requireDecided?: boolean;
  strict?: boolean;
}

// A misspelt `strict` must not quietly loosen the gate.
const optionsSchema = optionalKeys({
  signal: z.instanceof(AbortSignal),
  env: z.custom<object>((value) => typeof value === 'object', 'must be a set of variables.'),
  check: listOf(text).refine((ids) => ids.length > 0, 'must not be empty.'),
  skip: listOf(text),
  level: z.literal([1, 2]),
  includeManual: flag,
  active: flag,
  launch: flag,
  allowPlaintextToken: flag,
  failOn: choice(...SEVERITIES),
  requireDecided: flag,
  strict: flag,
});

function validated<Schema extends z.ZodType>(name: string, value: unknown, schema: Schema): z.output<Schema> {
  return validate({ path: name, value, lineOf: () => undefined }, schema);
}

/**
 * Scans one server, and resolves to the JSON report, whose `exitCode` is the gate. `settings` takes the keys of the
 * settings file, with paths from the working folder. It rejects with a `UsageError` where the command exits 2.
 */
export async function scan(settings: Settings, options: ScanOptions = {}): Promise<Report> {
  // It would pass for options with no key set, and then stop nothing.
  if (options instanceof AbortSignal) throw new UsageError('options: must be { signal }, not the signal alone.');
  const { signal: interrupt = new AbortController().signal, ...chosen } = validated('options', options, optionsSchema);
  const env = { ...process.env, ...chosen.env };
  const secrets = new Secrets();
  try {
    interrupt.throwIfAborted();
    const selection = selectChecks(CHECKS, chosen);
    const flags = validated('settings', settings, settingsSchemaFor(CHECKS));
    secrets.learn([flags.url, flags.command, env]);
    const fleet = await loadFleet({ flags }, { ...chosen, env, secrets, registry: CHECKS, interrupt });
    const report = await scanFleet(fleet, selection, { ...chosen, interrupt });
    interrupt.throwIfAborted();
    // Results share their texts and lists with the registry, which a caller must not be able to change.
    return structuredClone(report);
  } catch (error) {
    interrupt.throwIfAborted();
    // A new error, since the old one's message and stack may hold a secret.
    throw new (error instanceof UsageError ? UsageError : Error)(secrets.redact(messageOf(error)));
  }
}

/** The report in a format of `tmaegis scan -f`. Text is as it is written to a file: without colour. */
export async function render(report: Report, format: Format = 'text'): Promise<string> {
  if (!FORMAT_NAMES.includes(format)) throw new UsageError(`The format must be one of ${FORMAT_NAMES.join(', ')}.`);
  return [...(await renderInChunks(report, format, { env: process.env, quiet: false, ...PLAIN_PAGE }))].join('');
}
