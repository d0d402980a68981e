import type { AssertionStatus, Evidence, ItemCounts } from './report.ts';

export interface Verdict {
  status: AssertionStatus;
  message: string;
  evidence: Evidence[];
  decidedBy?: string;
  /** For a verdict on a set: how many items it rests on. */
  items?: ItemCounts;
  /** The breach is only that a control is missing, which does not show that there is anything to control. */
  isLack?: boolean;
  /** It rests on the operator's declaration. */
  isDeclared?: boolean;
}

/** Evidence, or anything that carries some: an exchange, a config value, a log record. */
export type Citable = Evidence | { evidence: Evidence };

/** Inputs that many assertions wait for. One spelling each lets the report rank them and the review ask for them. */
export const INPUT = {
  url: '--url',
  token: 'TMAEGIS_TOKEN',
  otherToken: 'TMAEGIS_OTHER_TOKEN',
  taskId: '--task-id',
  active: '--active',
  config: '--config',
  auditLog: '--audit-log',
  baseline: '--baseline',
  clientConfig: '--client-config',
  manifest: '--manifest',
  pid: '--pid',
  attestation: '--attestations',
  setting: (key: string): string => `${key} in the settings`,
  tool: (role: string): string => `--active and tools.${role} in the settings`,
  inBaseline: (key: string): string => `${key} in the baseline`,
} as const;

function verdict(status: AssertionStatus, message: string, cited: Citable[]): Verdict {
  return { status, message, evidence: [...new Set(cited.map((item) => ('evidence' in item ? item.evidence : item)))] };
}

export function pass(message: string, ...cited: Citable[]): Verdict {
  return verdict('compliant', message, cited);
}

export function fail(message: string, ...cited: Citable[]): Verdict {
  return verdict('non-compliant', message, cited);
}

/** A breach that is a missing control. Unlike any other, it gives way to a declaration that none is needed. */
export function lacks(message: string, ...cited: Citable[]): Verdict {
  return asLack(fail(message, ...cited));
}

export function asLack(breach: Verdict): Verdict {
  return { ...breach, isLack: true };
}

/** The verdict, labelled as one that rests on the operator's word. */
export function asDeclared(stated: Verdict): Verdict {
  return { ...stated, isDeclared: true };
}

export function notApplicable(message: string, ...cited: Citable[]): Verdict {
  return verdict('not-applicable', message, cited);
}

/** `decidedBy` names the missing input, as a phrase that can follow "needs". */
export function undecided(message: string, decidedBy: string, ...cited: Citable[]): Verdict {
  return { ...verdict('undecided', message, cited), decidedBy };
}

/** A probe went unanswered, or a request that had to succeed did not. */
export function errored(message: string, ...cited: Citable[]): Verdict {
  return verdict('error', message, cited);
}

export function observed(summary: string): Evidence {
  return { kind: 'observation', summary };
}

export function inFile(file: string, line: number | undefined, summary: string): Evidence {
  return { kind: 'file', summary, file, line };
}

const WORST_FIRST: AssertionStatus[] = ['non-compliant', 'error', 'undecided', 'compliant', 'not-applicable'];

/** One verdict for an assertion with several parts: the worst status, in the words of the parts that have it. */
export function allOf(parts: readonly Verdict[]): Verdict {
  const status = WORST_FIRST.find((candidate) => parts.some((part) => part.status === candidate));
  const deciding = parts.filter((part) => part.status === status);
  const [first] = deciding;
  if (!first) throw new Error('allOf needs at least one verdict');
  return {
    ...first,
    message: [...new Set(deciding.map(({ message }) => message))].join(' '),
    evidence: [...new Set(deciding.flatMap(({ evidence }) => evidence))],
    items: parts.reduce(addItems, undefined),
    isLack: deciding.every(({ isLack }) => isLack),
    isDeclared: deciding.some(({ isDeclared }) => isDeclared),
  };
}

function addItems(sum: ItemCounts | undefined, { items }: Verdict): ItemCounts | undefined {
  if (!sum || !items) return sum ?? items;
  return { judged: sum.judged + items.judged, exempt: sum.exempt + items.exempt, unread: sum.unread + items.unread };
}

/** Thrown by a source or a judge to settle every assertion that depends on it. It carries no stack: it is not a bug. */
export class Halt {
  constructor(readonly verdict: Verdict) {}
}

export function halt(reason: Verdict): never {
  throw new Halt(reason);
}

/** Judges one part of an assertion, so that a halt in it does not hide a breach in another. */
export function judgePart<Result = Verdict>(judge: () => Result): Result | Verdict {
  try {
    return judge();
  } catch (error) {
    if (error instanceof Halt) return error.verdict;
    throw error;
  }
}
