import type { Assertion } from '../../define/check.ts';
import { target } from '../../define/source.ts';
import { findLines, tailsOf } from '../../evidence/logs/tails.ts';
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

export const denialsLogged: Assertion<typeof needs> = {
  expects: "The kernel logs the server's denied attempts to reach files.",
  needs,
  attestable: true,
  judge({ tails, target: { settings } }) {
    const off = findLines(tails, 'turns auditing off', (line) => TURNS_OFF.test(line));
    if (off.length > 0) return fail('The audit rules turn auditing off.', ...off);
    const sentinel = settings.probe?.sentinels?.outside;
    const isDenial = (line: string): boolean =>
      line.includes(`"${sentinel}"`) && /apparmor="DENIED"|avc:\s+denied.*permissive=0/.test(line);
    const failedCalls = new Set(
      tails.flatMap(({ lines }) =>
        lines.flatMap((line) => /audit\(([\d.:]+)\).* success=no exit=-(?:13|1) /.exec(line)?.[1] ?? []),
      ),
    );
    const isFailedOpen = (line: string): boolean =>
      line.includes(`name="${sentinel}"`) && failedCalls.has(/audit\(([\d.:]+)\)/.exec(line)?.[1] ?? '');
    const records = findLines(
      tails,
      'a denial of the outside sentinel',
      (line) => isDenial(line) || isFailedOpen(line),
    );
    if (records.length > 0) return pass('The kernel logged a denial of the outside sentinel.', ...records);
    const rules = findLines(tails, 'a rule that records failed opens', recordsFailedOpens);
    if (rules.length > 0) return pass('An audit rule records every denied attempt to open a file.', ...rules);
    const message =
      'There is neither a denial of the outside sentinel nor a rule that records failed opens for every account.';
    return undecided(message, INPUT.attestation, ...tails.map(({ cite }) => cite('searched')));
  },
};
