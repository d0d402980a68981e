/** What the operator's word takes out of section 8, and what speaks against it. */
import { attempt, source } from '../../define/source.ts';
import type { Evidence } from '../../model/report.ts';
import { allOf, asDeclared, halt, INPUT, notApplicable, undecided, type Verdict } from '../../model/verdict.ts';
import type { Target } from '../../settings/target.ts';
import { citeDeclared, ruledOut } from '../operator/declarations.ts';
import type { Component } from './components.ts';
import { isRemote, serversFound } from './inventory.ts';

const NONE_IS_USED = 'no third-party server is used';

/** The scanned endpoint, a local file and the image of a workload may well be the operator's. A download is not. */
const thirdPartyUse = source({
  needs: { found: serversFound },
  collect({ found: { components, installs } }, { target }): Evidence | undefined {
    const isFromElsewhere = (item: Component): boolean =>
      item.kind === 'package'
        ? !item.mayBeLibrary && !(item.isDeployed && item.channel === 'oci')
        : target.isConfigOnly && isRemote(item);
    const seen = installs[0] ?? components.find(isFromElsewhere);
    return seen && { ...seen.evidence, summary: 'a server from elsewhere, which declare.firstParty does not list' };
  },
});

/** For `unlessDeclared`. */
export const noThirdParty = ruledOut('thirdPartyServers', NONE_IS_USED, [thirdPartyUse]);

/** That a server is someone else's is only presumed, so the declaration stands in its place. */
const unlessNoneIsUsed = source({
  needs: { seen: thirdPartyUse },
  collect({ seen }, { target }): void {
    if (target.settings.declare?.thirdPartyServers === false && !seen)
      halt(asDeclared(notApplicable(`Declared: ${NONE_IS_USED}.`, citeDeclared(target, 'thirdPartyServers'))));
  },
});

function firstParty(target: Target): Verdict {
  return asDeclared(notApplicable('Declared: this server is first-party.', citeDeclared(target, 'firstParty')));
}

/** For `applies`: not applicable when all that was found is the operator's own, and nothing is unread. */
export const unlessAllOwn = source({
  needs: { found: serversFound },
  collect({ found: { components, installs, gaps, hasOwn } }, { target }): void {
    if (hasOwn && components.length + installs.length + gaps.length === 0) halt(firstParty(target));
  },
});

/** The third-party servers. Undecided when there is none to judge. */
export const inventory = source({
  needs: { unlessAllOwn, unlessNoneIsUsed, found: serversFound },
  collect({ found }) {
    if (found.components.length + found.installs.length > 0) return found;
    if (found.gaps.length > 0) halt(allOf(found.gaps));
    const message = 'No server was found in a client config, a manifest or an install folder.';
    return halt(undecided(message, `${INPUT.clientConfig} or ${INPUT.manifest}`));
  },
});

/** For assertions about the target itself, when the inventory holds only other servers. */
export const targetIsThirdParty = source({
  needs: { unlessNoneIsUsed, found: serversFound },
  collect({ found }, { target }): void {
    if (found.isTargetOwn) halt(firstParty(target));
  },
});

/** A URL alone does not say whose machine the server is on, but a client's entry for a remote one installs nothing. */
export const isPackaged = source({
  needs: { inventory: attempt(inventory) },
  collect({ inventory: { value } }, { target: { isConfigOnly } }): void {
    if (value && isConfigOnly && value.installs.length + value.gaps.length === 0 && value.components.every(isRemote))
      halt(notApplicable('The server is remote, so nothing of it is installed.', ...value.components));
  },
});
