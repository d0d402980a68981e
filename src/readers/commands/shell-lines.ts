/** The simple commands of a shell line, in the order in which they run. Nothing is expanded. */
import {
  type Command,
  forEachChild,
  type ParsedScript,
  parse,
  type Redirect,
  type SyntaxNode,
  type Word,
} from 'unbash';

export interface SimpleCommand {
  /** With its assignments in front, and without quotes. */
  words: string[];
  /** The command that gets its output: as input, or in the place of one of its words. */
  consumer?: { command: SimpleCommand; word?: string };
  outputFile?: string;
  /** Its here-document or here-string. */
  input?: string;
}

/** An inner list may not run, or runs in a subshell, so what it sets may not hold after it. */
export type Step = SimpleCommand | Step[];

export interface ShellLine {
  steps: Step[];
  /** False if a part of it is not valid. The steps are then those that could be made out. */
  isWhole: boolean;
}

/** It stands in for a backslash, which escapes nothing on Windows. */
const PLAIN_BACKSLASH = '\uE000';
/** The text of a substitution is parsed again at each level. */
const MAX_DEPTH = 8;

function isOfOutput({ operator, descriptor }: Redirect): boolean {
  return /^&?>[>|]?$/.test(operator) && (!descriptor || ('value' in descriptor && descriptor.value === 1));
}

/** The lists and pipes of cmd and PowerShell are close enough to a POSIX shell's. */
export function readShellLine(line: string, { isWindows = false } = {}): ShellLine {
  let isWhole = true;
  let depth = 0;
  const textOf = ({ value }: Word): string => value.replaceAll(PLAIN_BACKSLASH, '\\');

  function inChildren(node: SyntaxNode, consumer?: SimpleCommand['consumer']): Step[] {
    const steps: Step[][] = [];
    forEachChild(node, (child) => void steps.push(stepsIn(child, consumer)));
    return steps.flat();
  }

  function inCommand(node: Command, consumer?: SimpleCommand['consumer']): Step[] {
    const command: SimpleCommand = { words: [], consumer };
    const before: Step[] = [];
    for (const part of [...node.prefix, ...(node.name ? [node.name] : []), ...node.suffix]) {
      let word: string | undefined;
      if (part.type === 'Word') word = textOf(part);
      else if (part.type === 'Assignment')
        word = `${part.name}=${part.value.type === 'Word' ? textOf(part.value) : ''}`;
      else if (part.type === 'HereDoc') command.input = part.body.text;
      else if (part.type === 'HereString') command.input = part.target && textOf(part.target);
      else if (isOfOutput(part)) command.outputFile = part.target && textOf(part.target);
      if (word !== undefined) command.words.push(word);
      const substituted = inChildren(part, { command, word });
      if (substituted.length > 0) before.push(substituted);
    }
    return [...before, command];
  }

  function inScript(node: ParsedScript, consumer?: SimpleCommand['consumer']): Step[] {
    const isTooDeep = depth >= MAX_DEPTH;
    if (isTooDeep || node.errors?.length) isWhole = false;
    depth += 1;
    const steps = isTooDeep ? [] : inChildren(node, consumer);
    depth -= 1;
    return steps;
  }

  function stepsIn(node: SyntaxNode, consumer?: SimpleCommand['consumer']): Step[] {
    if (node.type === 'Script') return inScript(node, consumer);
    if (node.type === 'Command') return inCommand(node, consumer);
    if (node.type === 'Pipeline' && node.commands.length > 1) {
      const stages: Step[][] = [];
      let next = consumer;
      for (const stage of node.commands.toReversed()) {
        const steps = stepsIn(stage, next);
        const command = commandsAmong(steps).at(-1);
        next = command && { command };
        stages.push(steps);
      }
      return stages.reverse();
    }
    if (node.type === 'AndOr') {
      return node.commands.flatMap((part, index) =>
        node.operators[index - 1] === '||' ? [stepsIn(part, consumer)] : stepsIn(part, consumer),
      );
    }
    // The body of a branch, a loop, a function or a subshell.
    return node.type === 'CompoundList' ? [inChildren(node, consumer)] : inChildren(node, consumer);
  }

  const text = line.replaceAll('\r\n', '\n');
  try {
    const steps = stepsIn(parse(isWindows ? text.replaceAll('\\', PLAIN_BACKSLASH) : text));
    return { steps, isWhole };
  } catch (error) {
    // It is nested more deeply than the stack allows.
    if (error instanceof RangeError) return { steps: [], isWhole: false };
    throw error;
  }
}

export function commandsAmong(steps: Step[]): SimpleCommand[] {
  return steps.flatMap((step) => (Array.isArray(step) ? commandsAmong(step) : [step]));
}
