import type { Check } from '../../src/check.ts';
import stdioSecrets from '../03-authentication/3.1.1-stdio-secrets.ts';
import downstreamIdentities from '../03-authentication/3.3.3-downstream-identities.ts';
import projectServers from '../04-client-host/4.1.2-project-servers.ts';
import stdioEnvironment from '../04-client-host/4.2.2-stdio-environment.ts';
import resourceUris from '../04-client-host/4.2.3-resource-uris.ts';
import storedSecrets from '../06-data-protection/6.2-stored-secrets.ts';
import allowlist from '../08-supply-chain/8.1-allowlist.ts';
import pinnedHashes from '../08-supply-chain/8.2-pinned-hashes.ts';
import internalMirror from '../08-supply-chain/8.3-internal-mirror.ts';

export const clients: Check[] = [
  stdioSecrets,
  downstreamIdentities,
  projectServers,
  stdioEnvironment,
  resourceUris,
  storedSecrets,
  allowlist,
  pinnedHashes,
  internalMirror,
];
