import { type Commands, SCAN_SUMMARY } from './context.ts';
import { runInProcess } from './process.ts';

/** Only the command that runs is loaded. */
export const COMMANDS: Commands = {
  scan: [SCAN_SUMMARY, () => import('./scan.ts')],
  rules: ['list the recommendations, or show one', () => import('./rules/command.ts')],
  demo: ['scan a hardened and a faulty server on loopback', () => import('./demo.ts')],
  init: ['write a settings file for a server', () => import('./init.ts')],
  discover: ['write an inventory from the MCP client configs on this machine', () => import('./discover.ts')],
  baseline: ['record what a live server offers, for review', () => import('./baseline/command.ts')],
  report: ['render saved JSON reports again, merging shards', () => import('./report.ts')],
  diff: ['compare two JSON reports', () => import('./diff.ts')],
};

export const main = (args: string[]): Promise<void> => runInProcess(args, COMMANDS);
