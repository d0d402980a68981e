import type { Readable, Writable } from 'node:stream';
import type { Command } from 'commander';
import type { Secrets } from '../secrets/secrets.ts';

export type Output = Writable & { isTTY?: boolean; columns?: number };

/** The outside world, so that tests can run a command without a process. */
export interface Terminal {
  env: NodeJS.ProcessEnv;
  stdin: Readable & { isTTY?: boolean; setRawMode?(isRaw: boolean): unknown };
  /** Reports. */
  stdout: Output;
  /** Progress and errors. */
  stderr: Output;
  interrupt: AbortSignal;
  /** Rejects with an error that nothing caught. */
  crash?: Promise<never>;
}

export interface Context extends Terminal {
  args: readonly string[];
  /** What the environment and the command line hold. Each server adds its own. */
  secrets: Secrets;
  /** One redacted line on stderr. */
  say(this: void, line: string): void;
  exitWith(this: void, code: number): void;
}

/** What each command's file exports: it adds the options and the action. */
export type DefineCommand = (command: Command, context: Context) => void;

export type Commands = Record<string, [summary: string, load: () => Promise<{ define: DefineCommand }>]>;

export const SCAN_SUMMARY = 'audit one MCP server, or a fleet';
