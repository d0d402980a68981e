/** The third-party servers that this target stands for: what it launches or connects to, and what is installed. */

import { optional, source, target } from '../../define/source.ts';
import { oncePer } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, notApplicable, observed, undecided, type Verdict } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import { imageOf, type Origin, originsOf, remoteAt } from '../../readers/commands/packages.ts';
import type { Workload } from '../../readers/manifests/model.ts';
import { isLoopback } from '../../readers/urls.ts';
import { variablesIn } from '../../secrets/literals.ts';
import type { Target } from '../../settings/target.ts';
import { serverEntry } from '../clients/configs.ts';
import { type Launch, launch, placeOf } from '../clients/launch.ts';
import { unlessRuledOut } from '../operator/declarations.ts';
import { gapsIn, manifests, serversAmong, workloads } from '../runtime/manifests.ts';
import { type Install, installs } from './installs.ts';

export type Component = Origin & {
  evidence: Evidence;
  /** The variables that its fetcher starts with. */
  env: Record<string, string>;
  /** For a local one: where it lies on this machine, if that is known. */
  place?: string;
};

export interface Inventory {
  components: Component[];
  installs: Install[];
  /** Why it may be incomplete. Put these beside any pass. */
  gaps: Verdict[];
}

function launched(started: Launch): Component[] {
  return originsOf(started.words).map((origin) => ({
    ...origin,
    evidence: started.evidence,
    env: started.env,
    // A bare program name is looked up in PATH.
    place:
      origin.kind === 'local' && (origin.fetcher ?? /[/\\]/.test(origin.path))
        ? placeOf(started, origin.path)
        : undefined,
  }));
}

function deployed({ image, command, environment }: Workload): Component[] {
  const env = Object.fromEntries(
    environment.filter(({ form }) => form === 'literal').map(({ name, value }) => [name, value]),
  );
  const inCommand = command
    ? originsOf(command.value).map((origin): Component => {
        const isPlain = origin.kind === 'local' && origin.path.startsWith('/') && variablesIn(origin.path).length === 0;
        return { ...origin, evidence: command.evidence, env, place: isPlain ? origin.path : undefined };
      })
    : [];
  if (!image) return inCommand;
  // What lies in an image is covered by the image; what its command fetches is not.
  return [
    { ...imageOf(image.value), evidence: image.evidence, env },
    ...inCommand.filter(({ kind }) => kind === 'package' || kind === 'remote'),
  ];
}

const plain = (name: string): string => name.toLowerCase().replace(/\/$/, '');
const plainNames = oncePer((names: string[]) => new Set(names.map(plain)));

function isOwn({ settings }: Target, ...names: (string | undefined)[]): boolean {
  const own = settings.declare?.firstParty;
  return own !== undefined && names.some((name) => name && plainNames(own).has(plain(name)));
}

const NOUNS: Record<string, string> = { oci: 'The image', url: 'The source' };

export function labelOf(component: Origin): string {
  if (component.kind === 'remote') return component.origin;
  if (component.kind === 'hidden') return 'the server';
  return component.kind === 'local'
    ? quote(component.path)
    : `${NOUNS[component.channel] ?? `The ${component.channel} package`} ${quote(component.locator)}`;
}

export function hidden({ why, evidence }: Component & { kind: 'hidden' }): Verdict {
  return undecided(`What runs cannot be read off: ${why}.`, INPUT.attestation, evidence);
}

/** Undecided when it is empty, and not applicable when all that was found is the operator's own. */
export const inventory = source({
  needs: {
    target,
    entry: optional(serverEntry),
    started: optional(launch),
    found: optional(workloads),
    read: optional(manifests),
    installed: optional(installs),
  },
  collect({ target: server, entry, started, found = [], read, installed = [] }): Inventory {
    const { endpoint } = server;
    const url =
      entry?.url ?? (endpoint?.kind === 'http' && !entry && found.length === 0 ? endpoint.url.href : undefined);
    const direct: Component[] = [
      ...(started ? launched(started) : []),
      ...(url === undefined
        ? []
        : [{ ...remoteAt(url), evidence: entry?.evidence ?? observed('the scanned endpoint'), env: {} }]),
    ];
    const isForeign = (item: Component): boolean =>
      !isOwn(
        server,
        server.name,
        entry?.key,
        item.kind === 'package' ? item.locator : item.kind === 'remote' ? item.origin : undefined,
      );
    const names = server.settings.declare?.workloads ?? [];
    const candidates = serversAmong(found, names);
    const written = candidates.flatMap(deployed);
    // A database or a proxy beside the server is no MCP server.
    const unclear =
      names.length === 0 && candidates.length > 1 && written.some(isForeign)
        ? undecided(
            'Nothing says which workloads of the manifests are MCP servers.',
            INPUT.setting('declare.workloads'),
          )
        : undefined;
    const components = [...direct, ...(unclear ? [] : written)].filter(isForeign);
    const foreign = installed.filter(({ identity, locator }) => !isOwn(server, identity, locator));
    const gaps = [...(unclear ? [unclear] : []), ...(read && !isOwn(server, server.name) ? gapsIn(read) : [])];
    if (components.length + foreign.length > 0) return { components, installs: foreign, gaps };
    if (unclear) halt(unclear);
    if (direct.length + written.length + installed.length === 0) {
      halt(
        undecided(
          'No server was found in a client config, a manifest or an install folder.',
          `${INPUT.clientConfig} or ${INPUT.manifest}`,
        ),
      );
    }
    return halt(firstParty(server));
  },
});

function firstParty({ citeSetting }: Target): Verdict {
  return notApplicable(
    'Declared: this server is first-party.',
    citeSetting(['declare', 'firstParty'], 'declare.firstParty'),
  );
}

/** For assertions about the target itself, when the inventory holds only other servers. */
export const targetIsThirdParty = source({
  needs: { target },
  collect({ target: server }): void {
    if (isOwn(server, server.name, server.clients?.entry?.key)) halt(firstParty(server));
  },
});

export function isRemote(item: Component): boolean {
  return item.kind === 'remote' && !isLoopback(new URL(item.origin));
}

const declaredNone = unlessRuledOut('thirdPartyServers', 'no third-party server is used');

/** The declaration speaks for the scanned server and for local files. It does not outweigh what a client fetches. */
const unlessNoneIsUsed = source({
  needs: { found: optional(inventory) },
  async collect({ found }, scan): Promise<void> {
    const { settings, isConfigOnly } = scan.target;
    if (settings.declare?.thirdPartyServers !== false) return;
    const isFetched = found?.components.some((item) => item.kind === 'package' || isRemote(item));
    if (!found?.installs.length && !(isConfigOnly && isFetched)) return scan.get(declaredNone);
    scan.note(
      'declare.thirdPartyServers is false, but a client config or serversDir shows a server from elsewhere, so section 8 applies. If it is your own, list it in declare.firstParty.',
    );
  },
});

/** For `applies` in section 8. */
export const THIRD_PARTY = [unlessNoneIsUsed, inventory];
