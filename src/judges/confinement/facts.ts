/** Verdicts in the words of facts about a workload, a process or a command. Each cites its facts. */
import type { Evidence } from '../../model/report.ts';
import { asDeclared, type Citable, fail, INPUT, pass, undecided, type Verdict } from '../../model/verdict.ts';
import type { Confinement, Fact } from '../../readers/confinement/model.ts';

const CLEARER = `${INPUT.pid}, or a manifest that states it`;

export type Subject = Pick<Confinement, 'label'>;
type Facts = Fact<unknown> | Fact<unknown>[];

/** A sentence without its full stop. */
export function describeFacts({ label }: Subject, facts: Fact<unknown>[]): string {
  return `${label}: ${[...new Set(facts.map(({ evidence }) => evidence.summary))].join('; ')}`;
}

/** The message states the facts and ends with the remark. `inputs` are what they were compared with, if anything. */
function statedBy(verdict: typeof pass) {
  return (subject: Subject, seen: Facts, remark = '', ...inputs: (Citable | undefined)[]): Verdict => {
    const facts = [seen].flat();
    const message = `${describeFacts(subject, facts)}. ${remark}`.trimEnd();
    return verdict(message, ...facts, ...inputs.filter((input) => input !== undefined));
  };
}

export const passOn = statedBy(pass);
export const failOn = statedBy(fail);

export function undecidedOn(subject: Subject, seen: Facts, decidedBy = CLEARER, remark = '', input?: Citable): Verdict {
  return statedBy((message, ...cited) => undecided(message, decidedBy, ...cited))(subject, seen, remark, input);
}

export function judgeFact<Value>(subject: Subject, fact: Fact<Value>, isGood: (value: Value) => boolean): Verdict {
  if (fact.value === undefined) return undecidedOn(subject, fact);
  return isGood(fact.value) ? passOn(subject, fact) : failOn(subject, fact);
}

/** Makes a verdict undecided, and adds the reason to its message. */
export function inDoubt(verdict: Verdict, why: string, decidedBy: string, ...cited: Citable[]): Verdict {
  const { message, evidence, items } = verdict;
  return { ...undecided(`${message} ${why}`, decidedBy, ...evidence, ...cited), items };
}

/** The verdict, labelled as one that rests on this declaration, and citing it. */
export function restingOn(verdict: Verdict, declared: Evidence): Verdict {
  return asDeclared({ ...verdict, evidence: [...verdict.evidence, declared] });
}
