/** All that a check may import. Evidence on one subject stands under that subject's name: `logs.auditLog`. */

// Defining a check, and giving a verdict
export * from './define/check.ts';
export * from './define/keys.ts';
export {
  type Attempt,
  attempt,
  optional,
  type Scan,
  type Source,
  source,
  sourcePerKey,
  target,
} from './define/source.ts';
// Evidence, by subject
export * as auth from './evidence/auth/index.ts';
export * as catalog from './evidence/catalog/index.ts';
export * as clients from './evidence/clients/index.ts';
export * as logs from './evidence/logs/index.ts';
export * as operator from './evidence/operator/index.ts';
export * as probes from './evidence/probes/index.ts';
export * as runtime from './evidence/runtime/index.ts';
export * as secrets from './evidence/secrets/index.ts';
// The live server
export * from './evidence/server/answers.ts';
export { connection, timeoutOf } from './evidence/server/connection.ts';
export * from './evidence/server/legacy-approval.ts';
export * from './evidence/server/server.ts';
export * from './evidence/server/tasks.ts';
export * from './evidence/server/transport.ts';
export * as supply from './evidence/supply/index.ts';
export * from './evidence/tools/active-tool.ts';
export * from './evidence/tools/input-requests.ts';
export * from './evidence/tools/reply-filters.ts';
export * from './evidence/tools/restricted-call.ts';
export * from './judges/attested.ts';
export * from './judges/audience.ts';
export * from './judges/config-marker.ts';
// Shared judges
export * as confinement from './judges/confinement/index.ts';
export * from './judges/every-record.ts';
export * from './judges/handles.ts';
export * from './judges/items.ts';
export * from './judges/logged-request.ts';
export * from './judges/refusal.ts';
export * from './judges/secrets.ts';
export * from './judges/setting.ts';
export * from './judges/setting-values.ts';
export * from './judges/without-token.ts';
export { isOutOfDescriptors, rethrowIfOutOfDescriptors } from './model/errors.ts';
export * from './model/json.ts';
export * from './model/lookup.ts';
export { PRODUCT } from './model/product.ts';
export type { Evidence, TransportName } from './model/report.ts';
export * from './model/verdict.ts';
export * from './model/words.ts';
export type { Exchange } from './protocol/exchange.ts';
export * as mcp from './protocol/index.ts';
// Readers
export * as commands from './readers/commands/command-line.ts';
export type { Config, ConfigValue } from './readers/config.ts';
export { today } from './readers/dates.ts';
export type { Document } from './readers/document.ts';
export * from './readers/files.ts';
export * from './readers/folders.ts';
export * from './readers/json-schema/index.ts';
export * from './readers/units.ts';
export * from './readers/urls.ts';
export type { ConfigKey } from './settings/config.ts';
export type { OwnKey, ValueOf } from './settings/key-groups.ts';
export type { Settings } from './settings/schema.ts';
export type { Target } from './settings/target.ts';
