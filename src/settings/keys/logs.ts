import { filter, flag, seconds } from '../fields.ts';
import type { Area } from './area.ts';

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
  session: filter.describe('The session or connection.'),
  caller: filter.describe('The authenticated identity.'),
};

export const logs = {
  declare: {
    liveLog: flag.describe('`true`: the server writes to the given audit log, so a missing record is a breach.'),
  },
  probe: {
    logWait: seconds.describe("Seconds to wait for the scan's requests to show in the audit log. Default 3."),
  },
  log: {
    ...inBothLogs,
    request: filter.describe('True for the record of a request.'),
    refused: filter.describe('True for the record of a request that the server refused.'),
    correlationId: filter.describe('The id that ties the records of one operation together.'),
    status: filter.describe('The HTTP status of the response.'),
    errorCode: filter.describe('The code of an error or a security event.'),
    serverName: filter.describe("The name in the server's `serverInfo`."),
    serverVersion: filter.describe("The version in the server's `serverInfo`."),
    clientName: filter.describe("The name in the client's `clientInfo`."),
    clientVersion: filter.describe("The version in the client's `clientInfo`."),
    clientCapabilities: filter.describe("The client's capabilities."),
    protocolVersion: filter.describe('The protocol revision of the request.'),
    prompt: filter.describe("The prompt's name."),
    writer: filter.describe('The replica or process that wrote the record, where several share a file.'),
  },
  hostLog: inBothLogs,
} satisfies Area;
