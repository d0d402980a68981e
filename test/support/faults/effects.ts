import type { Fault } from '../../../fixtures/reference-server/types.ts';

/** A fault fails the assertion that it is named after. Any other failure, and any `error`, must be listed here. */
interface Effects {
  /** Other assertions that it rightly fails. */
  fails?: Fault[];
  /** Assertions that it rightly leaves in `error`. */
  errors?: Fault[];
  /** No client can connect, so each assertion that needs a served request is rightly an `error`. */
  blocksContact?: true;
  /** Another check, whose probes cause the log records in which the fault shows. */
  showsWith?: string;
}

export type Faults = Record<Fault, Effects>;
