/** The config keys that the published shell audit searches for. */

import type { Evidence } from '../model/report.ts';
import { fail, notApplicable, undecided, type Verdict } from '../model/verdict.ts';
import type { Config } from '../readers/config.ts';
import { flag, readAs } from '../readers/setting-types.ts';

/** The top-level key by which a config can own up to missing a recommendation: `cis_7_1_2`. */
function markerOf(checkId: string): string {
  return `cis_${checkId.replaceAll('.', '_')}`;
}

/** A failure if the config sets the check's marker to false. No value of it is a pass. */
export function judgeMarker(config: Config, checkId: string): Verdict {
  const marker = markerOf(checkId);
  const written = config.at([marker]);
  const isClaimed = written === undefined || readAs(flag, written);
  if (isClaimed) return notApplicable(`${marker} is not false.`);
  return isClaimed === false
    ? fail(`The config sets ${marker} to false.`, config.cite([marker], `${marker} is false`))
    : undecided(`${marker} is neither true nor false.`, `${marker} as a flag`, config.cite([marker], `sets ${marker}`));
}

/** The keys that the benchmark's shell audit searches for. They are shown, and never passed on. */
export function declaredKeys(config: Config | undefined, checkId: string): Evidence[] {
  const keys = [markerOf(checkId), 'protocolVersion', 'capabilities', 'auth'];
  return keys.flatMap((key) =>
    config?.at([key]) === undefined ? [] : [config.cite([key], `declares ${key}, which proves nothing`)],
  );
}
