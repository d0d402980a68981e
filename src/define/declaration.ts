import type { Evidence } from '../model/report.ts';
import type { Citable } from '../model/verdict.ts';
import type { Target } from '../settings/target.ts';
import type { Source } from './source.ts';

/**
 * The operator's word that a check or an assertion has nothing to judge. It is no source, so it cannot keep evidence
 * from being gathered: the engine judges as if it had not been made, and lets it stand only if nothing speaks against it.
 */
export interface Declaration {
  /** Follows "Declared:". */
  reason: string;
  /** Where it was made, if it was. */
  madeIn(this: void, target: Target): Evidence | undefined;
  /** Each gives what shows it to be wrong, if anything does. So does every breach, without being listed here. */
  contradictedBy: Source<Citable | undefined>[];
}
