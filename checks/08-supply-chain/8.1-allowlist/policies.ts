/** Whether a client's managed policy refuses unlisted servers. */
import {
  allOf,
  clients,
  dig,
  fail,
  hasVariableHost,
  INPUT,
  isObject,
  isText,
  oncePer,
  optional,
  pass,
  source,
  supply,
  type Target,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { judgeComponent } from './entries.ts';

/** With this file, Claude Code loads no other server, whatever its settings allow. */
function isExclusive({ scope, document }: clients.ClientConfig): boolean {
  return scope === 'managed' && document.path.endsWith('managed-mcp.json');
}

/** The policy that a managed file of Claude Code sets, if it sets one. */
const policyIn = oncePer((config: clients.ClientConfig): Verdict | undefined => {
  const { at, cite } = config;
  if (isExclusive(config))
    return pass('A managed file fixes the set of servers.', cite([], 'the only servers that the client loads'));
  const rules = at('allowedMcpServers');
  if (!Array.isArray(rules)) return undefined;
  const place = cite(['allowedMcpServers'], 'allowedMcpServers');
  const hasRule = (key: string): boolean => rules.some((rule) => dig(rule, key) !== undefined);
  // A name counts only for a transport that no command or URL rule covers.
  if (hasRule('serverName') && !(hasRule('serverCommand') && hasRule('serverUrl')))
    return fail('The policy admits a server by its label, which anyone can choose.', place);
  const urls = rules.map((rule) => dig(rule, 'serverUrl')).filter(isText);
  if (urls.some((url) => !/^https?:\/\/[^/*]+(?:\/|$)/.test(url)))
    return fail('The policy admits remote servers by a wildcard, not by exact origin.', place);
  if (rules.some((rule) => !isObject(rule)) || urls.some(hasVariableHost))
    return undecided('A rule of the policy cannot be read.', INPUT.attestation, place);
  if (at('allowManagedMcpServersOnly') === true)
    return pass('A managed policy admits only listed commands and origins.', place);
  const message = 'Users may be able to add to the managed list: allowManagedMcpServersOnly is not true.';
  return undecided(message, INPUT.attestation, place);
});

/** A rule may be for a first-party server, so one that the allowlist lacks only holds back a pass. */
function rulesBeyond(list: supply.Allowlist, { at, cite }: clients.ClientConfig, scanned: Target): Verdict[] {
  return [at('allowedMcpServers') ?? []].flat().flatMap((rule, index) => {
    const [command, url] = [dig(rule, 'serverCommand'), dig(rule, 'serverUrl')];
    const origins = Array.isArray(command)
      ? supply.originsOf(command.map(String))
      : isText(url)
        ? [supply.remoteAt(url)]
        : [];
    const evidence = cite(['allowedMcpServers', index], 'a rule of the policy');
    return origins
      .map((origin): supply.Component => ({ ...origin, evidence }))
      .filter((item) => supply.isForeign(item, scanned))
      .map((item) => judgeComponent(item, [], list))
      .filter(({ status }) => status === 'non-compliant')
      .map(({ message }) =>
        undecided(`The policy admits more than the allowlist. ${message}`, INPUT.attestation, evidence),
      );
  });
}

export function judgePolicies(configs: clients.ClientConfig[], scanned: Target, list?: supply.Allowlist): Verdict {
  const exclusive = configs.filter(isExclusive);
  const policies = (exclusive.length > 0 ? exclusive : configs).flatMap(
    (config) => (config.scope === 'managed' && policyIn(config)) || [],
  );
  const message = "Nothing shows that the host refuses unlisted servers: a client's own list of servers is no policy.";
  const unseen = undecided(message, INPUT.attestation);
  // Such a policy binds no other client.
  const isPartial = policies.length === 0 || configs.some(({ client }) => client?.name !== 'Claude Code');
  // The lists of several managed files add up, so each of them counts.
  const managed = exclusive.length > 0 ? [] : configs.filter(({ scope }) => scope === 'managed');
  const beyond = list ? managed.flatMap((config) => rulesBeyond(list, config, scanned)) : [];
  return allOf([...policies, ...beyond, ...(isPartial ? [unseen] : [])]);
}

/** A sign-off on `enforced` is for the policy's switches. Its list may grow. */
export const policySwitches = source({
  needs: { view: optional(clients.givenConfigs) },
  collect: ({ view }): supply.Reviewed[] =>
    (view?.configs ?? [])
      .filter((config) => config.scope === 'managed' && policyIn(config))
      .map((config) => ({
        key: [isExclusive(config), config.at('allowManagedMcpServersOnly') === true],
        evidence: config.cite([], 'a managed policy'),
      })),
  subject: supply.subjectOfAll,
});
