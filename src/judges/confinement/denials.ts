/** Whether the kernel logs what it denies the server, from its audit log or its audit rules. */

import type { Assertion } from '../../define/check.ts';
import { optional } from '../../define/source.ts';
import { findLines, type Tail, tailsOf } from '../../evidence/logs/tails.ts';
import { deployment } from '../../evidence/runtime/deployment.ts';
import { sentinels } from '../../evidence/runtime/sentinels.ts';
import { fail, INPUT, pass, undecided } from '../../model/verdict.ts';

const SWITCH = /^(?:-e\s+|enabled )(\d)$/;
const EXEMPTS_EVERY_PROCESS = /^-[aA]\s+(?:never,task|task,never)$/;
const FAILED = /^(?:exit=-(?:EACCES|13)|success=0)$/;
/** Any other field narrows a rule to some accounts, folders or programs, and may well leave the server out. */
const LEAVES_NONE_OUT = /^(?:arch=(?:b64|x86_64|aarch64)|key=.*)$/;

function coversOpens(rule: string): boolean {
  return !/\s-S\s/.test(rule) || /-S\s+\S*\b(?:openat|all)\b/.test(rule);
}

function recordsFailedOpens(rule: string): boolean {
  if (!/^-[aA]\s+(?:always,exit|exit,always)\b/.test(rule)) return false;
  const fields = [...rule.matchAll(/\s-[FC]\s+(\S+)/g)].map(([, field = '']) => field);
  return (
    fields.some((field) => FAILED.test(field)) &&
    fields.every((field) => FAILED.test(field) || LEAVES_NONE_OUT.test(field)) &&
    coversOpens(rule)
  );
}

/** An exemption for an account or a program may be the server's. So may one for a folder that is not the kernel's. */
function mayHideOpens(rule: string): boolean {
  if (!/^-[aA]\s+(?:never,(?:exit|task)|(?:exit|task),never)\b/.test(rule)) return false;
  return coversOpens(rule) && !/\s-F\s+(?:arch=b32|(?:dir|path)=\/(?:dev|proc|sys|var\/lock)(?:[/\s]|$))/.test(rule);
}

/** `-D` deletes the rules above it. */
function inForce(tail: Tail): Tail {
  const deletedAt = tail.lines.lastIndexOf('-D');
  return { ...tail, lines: tail.lines.map((line, index) => (index < deletedAt ? '' : line)) };
}

/** Of several switches in a file, the last counts. */
function isSwitchedOff({ lines }: Tail): boolean {
  return lines.findLast((line) => SWITCH.test(line))?.endsWith('0') ?? false;
}

/** A profile logs a denial in one line. An audit rule logs the call and its path in two, which share an id. */
function isDenialOf(path: string, tails: Tail[]): (line: string) => boolean {
  const failedCall = /audit\(([\d.:]+)\).* success=no exit=-(?:13|1) /;
  const failed = new Set(tails.flatMap(({ lines }) => lines.flatMap((line) => failedCall.exec(line)?.[1] ?? [])));
  return (line) =>
    (line.includes(`"${path}"`) && /apparmor="DENIED"|avc:\s+denied.*permissive=0/.test(line)) ||
    (line.includes(`name="${path}"`) && failed.has(/audit\(([\d.:]+)\)/.exec(line)?.[1] ?? ''));
}

/** The deployment is there to bind an attestation. */
const needs = { tails: tailsOf('kernelAudit'), sentinels: optional(sentinels), deployment };

export const denialsLogged: Assertion<typeof needs> = {
  expects: "The kernel logs the server's denied attempts to reach files.",
  needs,
  attestable: true,
  judge({ tails, sentinels: named }) {
    const lasting = tails.map(inForce);
    const off = [
      ...findLines(tails.filter(isSwitchedOff), 'turns auditing off', (line) => SWITCH.test(line)),
      ...findLines(lasting, 'exempts every process', (line) => EXEMPTS_EVERY_PROCESS.test(line)),
    ];
    if (off.length > 0) return fail('The audit rules turn auditing off.', ...off);
    const records = named ? findLines(tails, 'a denial of the outside sentinel', isDenialOf(named.outside, tails)) : [];
    if (records.length > 0) return pass('The kernel logged a denial of the outside sentinel.', ...records);
    const rules = findLines(lasting, 'a rule that records failed opens', recordsFailedOpens);
    const exemptions = findLines(lasting, 'exempts some processes', mayHideOpens);
    if (rules.length > 0 && exemptions.length > 0) {
      const why = 'An audit rule records failed opens, but another exempts processes that may include the server.';
      return undecided(why, INPUT.attestation, ...rules, ...exemptions);
    }
    if (rules.length > 0) return pass('An audit rule records every denied attempt to open a file.', ...rules);
    const message =
      'There is neither a denial of the outside sentinel nor a rule that records failed opens for every account.';
    return undecided(message, INPUT.attestation, ...tails.map(({ cite }) => cite('searched')));
  },
};
