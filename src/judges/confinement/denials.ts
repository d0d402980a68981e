import type { Assertion } from '../../define/check.ts';
import { target } from '../../define/source.ts';
import { findLines, type Tail, tailsOf } from '../../evidence/logs/tails.ts';
import { fail, INPUT, pass, undecided } from '../../model/verdict.ts';

const needs = { tails: tailsOf('kernelAudit'), target };

/** `-e 0` turns auditing off, and `never,task` exempts every process from the rules. */
const TURNS_OFF = /^(?:-e\s+0|enabled 0|-[aA]\s+(?:never,task|task,never))$/;

function recordsFailedOpens(rule: string): boolean {
  return (
    /^-[aA]\s+(?:always,exit|exit,always)\b/.test(rule) &&
    /-F\s+(?:exit=-(?:EACCES|13)|success=0)\b/.test(rule) &&
    // A rule for some calls, one folder or one kind of user may well leave the server out.
    (!/\s-S\s/.test(rule) || /-S\s+\S*\b(?:openat|all)\b/.test(rule)) &&
    !/-F\s+(?:auid|e?uid|exe|path|dir)\b/.test(rule)
  );
}

/** A profile logs a denial in one line. An audit rule logs the call and its path in two, which share an id. */
function isDenialOf(path: string | undefined, tails: Tail[]): (line: string) => boolean {
  const failedCall = /audit\(([\d.:]+)\).* success=no exit=-(?:13|1) /;
  const failed = new Set(tails.flatMap(({ lines }) => lines.flatMap((line) => failedCall.exec(line)?.[1] ?? [])));
  return (line) =>
    (line.includes(`"${path}"`) && /apparmor="DENIED"|avc:\s+denied.*permissive=0/.test(line)) ||
    (line.includes(`name="${path}"`) && failed.has(/audit\(([\d.:]+)\)/.exec(line)?.[1] ?? ''));
}

export const denialsLogged: Assertion<typeof needs> = {
  expects: "The kernel logs the server's denied attempts to reach files.",
  needs,
  attestable: true,
  judge({ tails, target: { settings } }) {
    const off = findLines(tails, 'turns auditing off', (line) => TURNS_OFF.test(line));
    if (off.length > 0) return fail('The audit rules turn auditing off.', ...off);
    const sentinel = settings.probe?.sentinels?.outside;
    const records = findLines(tails, 'a denial of the outside sentinel', isDenialOf(sentinel, tails));
    if (records.length > 0) return pass('The kernel logged a denial of the outside sentinel.', ...records);
    const rules = findLines(tails, 'a rule that records failed opens', recordsFailedOpens);
    if (rules.length > 0) return pass('An audit rule records every denied attempt to open a file.', ...rules);
    const message =
      'There is neither a denial of the outside sentinel nor a rule that records failed opens for every account.';
    return undecided(message, INPUT.attestation, ...tails.map(({ cite }) => cite('searched')));
  },
};
