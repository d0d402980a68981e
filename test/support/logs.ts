import { appendFileSync } from 'node:fs';
import { Tally } from '../../src/evidence/logs/tally.ts';
import { inFile } from '../../src/model/verdict.ts';
import { jsonLines, scanWith, scratchFile } from './cli.ts';
import { modernServer } from './mock-server.ts';

/** One assertion, named `check/assertion`, from a scan of an audit log. */
export async function auditAssertion(name: string, records: unknown[], settings = {}) {
  const auditLog = scratchFile('audit.log', jsonLines(records));
  return (await scanWith(name.split('/')[0], { auditLog, ...settings })).assertion(name);
}

export function hostAssertion(name: string, records: unknown[], settings = {}) {
  const hostLog = scratchFile('host.log', jsonLines(records));
  return scanWith(name.split('/')[0], { hostLog, ...settings }).then((result) => result.assertion(name));
}

/** A server that appends to a log whatever `describe` makes of each request. */
export async function loggingServer(describe: (message, request) => unknown, intercept?, capabilities?) {
  const auditLog = scratchFile('audit.log', '');
  const write = (...records) => appendFileSync(auditLog, jsonLines(records.filter(Boolean)));
  const server = await modernServer(async (request, response) => {
    write(...[await describe(request.message, request)].flat());
    return intercept?.(request, response);
  }, capabilities);
  return { ...server, auditLog, write, settings: { url: server.url, auditLog, probe: { logWait: 0.2 } } };
}

/** A record on each of the first lines, with these flaws. */
export function tallyOf(...flaws: string[]) {
  const tally = new Tally();
  for (const [index, flaw] of flaws.entries()) tally.add({ file: 'any.log', line: index + 1 }, flaw);
  return tally;
}

/** An audit log of three records that has been read to its end, as plain evidence. */
export function readLog(changes = {}) {
  return {
    role: 'audit log',
    group: 'log',
    records: 3,
    unparsed: tallyOf(),
    damaged: tallyOf(),
    dated: tallyOf(),
    overlong: tallyOf(),
    ofOthers: tallyOf(),
    ofUnsureOwner: tallyOf(),
    ofUnknownKind: tallyOf(),
    unselected: 0,
    halfWritten: 0,
    otherLines: [],
    failures: [],
    searched: [inFile('any.log', undefined, '3 records read')],
    isMapped: () => false,
    mappingOf: ({ key }) => `map.log.${key}`,
    ...changes,
  };
}
