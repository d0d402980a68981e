/** What the RUN lines of a build hand to a shell, and with which variables. */

import { lineageOf, type Stage } from './dockerfile-stages.ts';
import type { HereDocument, Instruction } from './dockerfile-syntax.ts';
import type { BuildStep, Entry } from './model.ts';

const MAX_STEPS = 1000;
const MAX_CHARACTERS = 1_000_000;

function scriptOf({ value, hereDocuments }: Instruction): string {
  const bodies = hereDocuments.map(({ lines }) => lines.map((line) => line.value));
  // A here-document that stands alone is the script itself.
  if (/^<<-?\s*\S+$/.test(value) && bodies.length === 1) return bodies.flat().join('\n');
  return [value, ...hereDocuments.flatMap(({ name }, index) => [...(bodies[index] ?? []), name])].join('\n');
}

/** The file that this line fills from a here-document with `cat` or `tee`, and the word that ends its text. */
function fileOpenedBy(line: string): { path: string; end: string } | undefined {
  const command = line.split(/&&|;/).find((part) => part.includes('<<')) ?? '';
  if (!/^\s*(?:sudo )?(?:cat|tee)\s/.test(command)) return undefined;
  const end = /(?<!<)<<-? ?["']?(\w+)/.exec(command)?.[1];
  const path = /(?:\btee (?:-a )?|> ?)["']?([^\s"'<>&|]+)/.exec(command)?.[1];
  return end && path ? { path, end } : undefined;
}

/** The here-documents that RUN writes to files, itself or in its script. Each has the name of its file. */
export function filesWrittenBy({ value, hereDocuments }: Instruction): HereDocument[] {
  const direct = fileOpenedBy(value);
  return hereDocuments.flatMap(({ name, lines }) => {
    if (direct?.end === name) return { name: direct.path, lines };
    const files: HereDocument[] = [];
    let open: ReturnType<typeof fileOpenedBy>;
    for (const line of lines) {
      if (!open) {
        open = fileOpenedBy(line.value);
        if (open) files.push({ name: open.path, lines: [] });
      } else if (line.value.trim() === open.end) open = undefined;
      else files.at(-1)?.lines.push(line);
    }
    return files;
  });
}

/** The words that RUN, CMD or ENTRYPOINT starts. */
export function wordsAsRun(instruction: Instruction): string[] {
  return instruction.list ?? ['/bin/sh', '-c', scriptOf(instruction)];
}

/** The RUN lines of each of these stages, after those of the stages below it. Undefined if that is too much to read. */
export function runsOf(needed: Stage[], variablesOf: (step: Instruction) => Entry[]): BuildStep[][] | undefined {
  const parents = new Set(needed.map(({ parent }) => parent));
  const found: BuildStep[][] = [];
  let [count, characters] = [0, 0];
  for (const stage of needed.filter((other) => !parents.has(other))) {
    const lineage = lineageOf(stage);
    const steps = lineage.flatMap((below) => below.steps);
    count += lineage.length + steps.length;
    if (count > MAX_STEPS) return undefined;
    let variables: Entry[] = [];
    const runs = steps.flatMap((step): BuildStep[] => {
      if (step.key === 'ENV') variables = [...variables, ...variablesOf(step)];
      // The caller may give an argument another value, and ENV outranks it.
      if (step.key === 'ARG')
        variables = [...variablesOf(step).map((entry): Entry => ({ ...entry, form: 'reference' })), ...variables];
      return step.key === 'RUN' ? [{ ...step.fact(wordsAsRun(step), 'the command of RUN'), variables }] : [];
    });
    for (const { value } of runs) characters += value.join('').length;
    if (characters > MAX_CHARACTERS) return undefined;
    found.push(runs);
  }
  return found;
}
