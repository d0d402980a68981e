import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { applyGate } from '../model/gate.ts';
import { BENCHMARK, PRODUCT } from '../model/product.ts';
import type { GateOptions, Report, ServerReport } from '../model/report.ts';
import { printable } from '../model/words.ts';
import type { Target } from '../settings/target.ts';
import type { Fleet } from '../settings/targets.ts';
import { type ServerOptions, scanServer } from './scan-server.ts';
import type { Selection } from './selection.ts';

export const DEFAULTS = { failOn: 'low', concurrency: 32, hostConcurrency: 4 } as const;

export interface FleetOptions extends ServerOptions, Partial<Omit<GateOptions, 'required'>> {
  active?: boolean;
  concurrency?: number;
  /** Servers at once on one host, whatever their ports. */
  hostConcurrency?: number;
  onServerDone?: () => void;
}

function hostOf({ endpoint, isConfigOnly, name }: Target): string {
  if (isConfigOnly || !endpoint) return `files of ${name}`;
  return endpoint.kind === 'http' ? endpoint.url.hostname : 'this machine';
}

/** Scans every target and gates the whole. After an interrupt, the report holds the servers that were finished. */
export async function scanFleet(fleet: Fleet, selection: Selection, options: FleetOptions): Promise<Report> {
  const startedAt = new Date().toISOString();
  const inTurn = pLimit(options.concurrency ?? DEFAULTS.concurrency);
  const oneByOne = pLimit(1);
  const byHost = new Map<string, LimitFunction>();
  // Outside a fleet, a bad input found midway ends the scan, and the other servers' sessions must still be closed.
  const failure = new AbortController();
  const interrupt = AbortSignal.any([options.interrupt, failure.signal]);
  setMaxListeners(0, interrupt);

  const scanOne = async (target: Target): Promise<ServerReport | undefined> => {
    // Servers that are judged from files never wait, so no signal would get through.
    if (target.isConfigOnly || !target.endpoint) await oneByOne(() => setImmediate());
    try {
      const server = interrupt.aborted
        ? undefined
        : await scanServer(target, selection.checks, { ...options, interrupt });
      options.onServerDone?.();
      return interrupt.aborted ? undefined : server;
    } catch (error) {
      if (!interrupt.aborted) failure.abort(error);
      return undefined;
    }
  };
  const scanned = await Promise.all(
    fleet.targets.map((target) => {
      const onHost = byHost.get(hostOf(target)) ?? pLimit(options.hostConcurrency ?? DEFAULTS.hostConcurrency);
      byHost.set(hostOf(target), onHost);
      return onHost(() => inTurn(scanOne, target));
    }),
  );
  failure.signal.throwIfAborted();

  const { level, includeManual, leftOut, notRun, required } = selection;
  const { active = false, failOn = DEFAULTS.failOn, requireDecided = false, strict = false } = options;
  const unfinished = fleet.targets.filter((_, index) => !scanned[index]);
  return applyGate({
    schemaVersion: 1,
    tool: PRODUCT,
    benchmark: BENCHMARK,
    startedAt,
    finishedAt: new Date().toISOString(),
    selection: { level, includeManual, active, leftOut, notRun },
    gate: { failOn, requireDecided, strict, required },
    shard: fleet.shard,
    unfinished:
      unfinished.length > 0 ? unfinished.map(({ name, secrets }) => printable(secrets.redact(name))) : undefined,
    servers: scanned.filter((server) => server !== undefined),
  });
}
