/** Verdicts in the words of facts about a workload, a process or a command. Each cites its facts. */
import { type Citable, fail, INPUT, pass, undecided, type Verdict } from '../../model/verdict.ts';
import type { Confinement, Fact } from '../../readers/confinement/model.ts';

const CLEARER = `${INPUT.pid}, or a manifest that states it`;

export type Subject = Pick<Confinement, 'label'>;

export function describeFacts({ label }: Subject, ...facts: Fact<unknown>[]): string {
  return `${label}: ${[...new Set(facts.map(({ evidence }) => evidence.summary))].join('; ')}.`;
}

export function passOn(subject: Subject, ...facts: Fact<unknown>[]): Verdict {
  return pass(describeFacts(subject, ...facts), ...facts);
}

export function failOn(subject: Subject, ...facts: Fact<unknown>[]): Verdict {
  return fail(describeFacts(subject, ...facts), ...facts);
}

export function undecidedOn(subject: Subject, seen: Fact<unknown> | Fact<unknown>[], decidedBy = CLEARER): Verdict {
  const facts = [seen].flat();
  return undecided(describeFacts(subject, ...facts), decidedBy, ...facts);
}

export function judgeFact<Value>(subject: Subject, fact: Fact<Value>, isGood: (value: Value) => boolean): Verdict {
  if (fact.value === undefined) return undecidedOn(subject, fact);
  return isGood(fact.value) ? passOn(subject, fact) : failOn(subject, fact);
}

/** Makes a verdict undecided, and adds the reason to its message. */
export function inDoubt({ message, evidence }: Verdict, why: string, decidedBy: string, ...cited: Citable[]): Verdict {
  return undecided(`${message} ${why}`, decidedBy, ...evidence, ...cited);
}
