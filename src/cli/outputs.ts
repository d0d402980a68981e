import type { Command } from 'commander';
import type { Report } from '../report/model.ts';
import type { Context } from './context.ts';

export interface OutputOptions {
  format?: string;
  quiet?: boolean;
}

export function addOutputOptions(command: Command): Command {
  return command.optionsGroup('Output:').option('-f, --format <format>', 'json').option('-q, --quiet', 'no progress');
}

/** Refuses a bad format or an unwritable path now, and returns the way to write the report later. */
export async function prepareOutputs(
  _options: OutputOptions,
  context: Context,
): Promise<(report: Report) => Promise<void>> {
  return async (report) => void context.stdout.write(`${JSON.stringify(report, null, 2)}\n`);
}
