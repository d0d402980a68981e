import { agreedRevision, LEGACY_REVISIONS, META } from '../../protocol/revisions.ts';
import { httpServer, modernEra } from '../server/server.ts';
import { baseRequestWith } from './base-request.ts';

/** `_meta` stays, or a dual-era server would rightly take the request for a legacy one. */
export const withoutVersionHeader = baseRequestWith(
  { headers: { 'mcp-protocol-version': null }, note: 'without MCP-Protocol-Version' },
  { httpServer },
);

/** A revision that the server does serve leaves the mismatch as the only thing to refuse. */
export const withMismatchedVersion = baseRequestWith(
  ({ initialize }) => ({
    meta: { [META.protocolVersion]: agreedRevision(initialize) ?? LEGACY_REVISIONS[0] },
    note: 'with different revisions in header and body',
  }),
  { httpServer, modernEra },
);
