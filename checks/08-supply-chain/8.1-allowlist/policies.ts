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
  undecided,
  type Verdict,
} from '../../../src/check.ts';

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

export function judgePolicies(configs: clients.ClientConfig[]): Verdict {
  const exclusive = configs.filter(isExclusive);
  const policies = (exclusive.length > 0 ? exclusive : configs).flatMap(
    (config) => (config.scope === 'managed' && policyIn(config)) || [],
  );
  const message = "Nothing shows that the host refuses unlisted servers: a client's own list of servers is no policy.";
  const unseen = undecided(message, INPUT.attestation);
  // Such a policy binds no other client.
  const isPartial = policies.length === 0 || configs.some(({ client }) => client?.name !== 'Claude Code');
  // The lists of several managed files add up, so each of them counts.
  return allOf(isPartial ? [...policies, unseen] : policies);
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
