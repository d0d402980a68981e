/** The stages of a Dockerfile, and what each takes from the others and from outside. */

import { indexBy } from '../../model/lookup.ts';
import { splitAssignment } from './command-line.ts';
import type { Instruction } from './dockerfile-syntax.ts';
import type { BuildSource } from './model.ts';

export interface Stage {
  /** In lower case. */
  alias?: string;
  from: Instruction;
  parent?: Stage;
  /** The ONBUILD instructions of its parent, and then its own. */
  steps: Instruction[];
  triggers: Instruction[];
}

export function baseOf({ from }: Stage): string {
  return from.words[0] ?? '';
}

export function stagesOf(instructions: Instruction[]): Stage[] {
  const stages: Stage[] = [];
  const named = new Map<string | undefined, Stage>();
  for (const instruction of instructions) {
    const { key, isTrigger } = instruction;
    const current = stages.at(-1);
    if (key === 'FROM' && !isTrigger) {
      const [base = '', , alias] = instruction.words.map((word) => word.toLowerCase());
      const parent = named.get(base);
      const stage = { alias, from: instruction, parent, steps: [...(parent?.triggers ?? [])], triggers: [] };
      stages.push(stage);
      named.set(alias, stage);
    } else if (current) {
      (isTrigger ? current.triggers : current.steps).push(instruction);
    } else if (key !== 'ARG') {
      throw instruction.invalid(`${key} comes before FROM, so this is not a valid Dockerfile.`);
    }
  }
  return stages;
}

/** The stage, after those that it starts from. */
export function lineageOf(stage: Stage): Stage[] {
  const lineage: Stage[] = [];
  for (let at: Stage | undefined = stage; at; at = at.parent) lineage.push(at);
  return lineage.reverse();
}

export function isRemote(source: string): boolean {
  return /^(?:[a-z][\w+.-]*:\/\/|[\w.-]+@[\w.-]+:)/i.test(source);
}

/** The stages, contexts or images that a step takes files from. */
function namesIn(step: Instruction): string[] {
  const mounted = step
    .valuesOf('mount')
    .flatMap((mount) => mount.replaceAll('"', '').split(',').map(splitAssignment))
    .flatMap(([key, value]) => (key.toLowerCase() === 'from' ? (value ?? []) : []));
  return [...step.valuesOf('from'), ...mounted];
}

function downloadsOf(step: Instruction): BuildSource[] {
  if (step.key !== 'ADD') return [];
  const digest = /^sha256:([\da-f]{64})$/.exec(step.valuesOf('checksum')[0] ?? '')?.[1];
  // A variable in front may hold a URL.
  const sources = step.words.slice(0, -1).filter((source) => isRemote(source) || source.startsWith('$'));
  return sources.map((source) => ({ kind: 'url', digest, ...step.fact(source, 'what ADD downloads') }));
}

/** Of the target and of every stage that it needs. A name in `contexts` stands for something that the caller gives. */
export function sourcesOf(
  target: Stage,
  stages: Stage[],
  contexts: Set<string>,
): { sources: BuildSource[]; needed: Stage[] } {
  const stagesCalled = indexBy([...stages.entries()], ([index, { alias = '' }]) => [alias, `${index}`]);
  const sources: BuildSource[] = [];
  const needed = new Set([target]);
  const take = (name: string, place: Instruction, stage: Stage | undefined): void => {
    if (contexts.has(name.toLowerCase())) return;
    if (stage) needed.add(stage);
    else if (name !== 'scratch') sources.push({ kind: 'image', ...place.fact(name, `an image in ${place.key}`) });
  };
  for (const stage of needed) {
    take(baseOf(stage), stage.from, stage.parent);
    for (const step of stage.steps) {
      for (const name of namesIn(step).filter(Boolean)) take(name, step, stagesCalled(name.toLowerCase())[0]?.[1]);
      sources.push(...downloadsOf(step));
    }
  }
  return { sources, needed: [...needed] };
}
