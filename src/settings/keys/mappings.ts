/** The jq filters under `map` that several checks read. */
import { configFilter, filter } from '../fields.ts';
import type { SettingDefinition } from '../key-groups.ts';
import { SHARED_SETTINGS } from './config.ts';

export function mappingOf({ type, description }: SettingDefinition): typeof configFilter {
  return configFilter.meta({ title: type.kind, description });
}

export const config = Object.fromEntries(
  Object.entries(SHARED_SETTINGS).map(([name, definition]) => [name, mappingOf(definition)]),
) as Record<keyof typeof SHARED_SETTINGS, typeof configFilter>;

const inBothLogs = {
  audit: filter.describe('True for an audit record, where the file also holds other records.'),
  time: filter.describe("The record's timestamp."),
  event: filter.describe('The event type.'),
  id: filter.describe('The JSON-RPC id of the request.'),
  method: filter.describe('The JSON-RPC method.'),
  server: filter.describe("The server's identity."),
  tool: filter.describe("The tool's name."),
  decision: filter.describe('What was decided.'),
  outcome: filter.describe('How the request ended, as a word.'),
  elicitation: filter.describe('True for the record of an elicitation.'),
  errorCode: filter.describe('The code of an error or a security event.'),
};

export const log = {
  ...inBothLogs,
  request: filter.describe('True for the record of a request.'),
  refused: filter.describe('True for the record of a request that the server refused.'),
  correlationId: filter.describe('The id that ties the records of one operation together.'),
  status: filter.describe('The HTTP status of the response.'),
  serverName: filter.describe("The name in the server's `serverInfo`."),
  serverVersion: filter.describe("The version in the server's `serverInfo`."),
  clientName: filter.describe("The name in the client's `clientInfo`."),
  clientVersion: filter.describe("The version in the client's `clientInfo`."),
  clientCapabilities: filter.describe("The client's capabilities."),
  protocolVersion: filter.describe('The protocol revision of the request.'),
  session: filter.describe('The session or connection.'),
  caller: filter.describe('The authenticated identity.'),
  prompt: filter.describe("The prompt's name."),
  writer: filter.describe('The replica or process that wrote the record, where several share a file.'),
  taskId: filter.describe("A task's handle."),
  modelCall: filter.describe('True for the record of a payload sent to a model.'),
};

export const hostLog = {
  ...inBothLogs,
  status: filter.describe('The state of a call, as a word.'),
  decisionSource: filter.describe('Who decided; `user` for a person.'),
  toolDecision: filter.describe('True for the record of a consent or an allowlist match.'),
  toolRun: filter.describe('True for the record of a tool run.'),
  redaction: filter.describe('The result of filtering secrets and personal data.'),
};

export const reply = {
  denied: filter.describe('True for a JSON-RPC reply that means "not allowed". HTTP 403 always does.'),
};
