import type { Check } from '../../src/check.ts';
import protocolRevisions from '../01-governance/1.1-protocol-revisions.ts';
import capabilityBaseline from '../01-governance/1.2-capability-baseline.ts';
import capabilityGate from '../01-governance/1.3-capability-gate.ts';
import identities from '../01-governance/1.4-identities.ts';
import tls from '../02-transport/2.2-tls.ts';
import streamsThroughProxies from '../02-transport/2.3-streams-through-proxies.ts';
import origins from '../02-transport/2.5-origins.ts';
import caching from '../10-resource-limits/10.1-caching.ts';
import limits from '../10-resource-limits/10.2-limits.ts';

export const governance: Check[] = [
  protocolRevisions,
  capabilityBaseline,
  capabilityGate,
  identities,
  tls,
  streamsThroughProxies,
  origins,
  caching,
  limits,
];
