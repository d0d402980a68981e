/** The report of a fleet, made from a real scan of one server. No two of its servers are alike. */
import { createHash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import type { AssertionResult, Evidence, Report, ServerReport } from '../../src/model/report.ts';
import { rollUp } from '../../src/model/results.ts';
import { jsonPieces, LazyList } from '../../src/report/json.ts';

/** Ports, request ids and made-up names. */
const RANDOM_PART = /(?<=127\.0\.0\.1:)\d+|(?<=tmaegis-(?:no-such-)?)[\da-f]{8,}/g;
/** One in this many of a server's passes becomes a finding in words of its own. */
const FINDING_RATE = 4;

/** `run` tells two scans of the same server apart. */
function serverLike(model: ServerReport, index: number, run: number): ServerReport {
  const name = `server-${index}`;
  const random = createHash('shake256', { outputLength: 1024 }).update(`${name} ${run}`).digest();
  const tag = random.toString('hex', 0, 3);
  const own = (text: string): string => text.replace(RANDOM_PART, (part) => tag + part.slice(tag.length));
  const ownEvidence = (evidence: Evidence): Evidence => ({
    ...evidence,
    summary: own(evidence.summary),
    at: evidence.at && new Date(Date.parse(evidence.at) + (run * 100_000 + index) * 1000).toISOString(),
    requestId: evidence.requestId && own(evidence.requestId),
  });
  let drawn = 0;
  const ownAssertion = (assertion: AssertionResult): AssertionResult => {
    const isFinding = assertion.status === 'compliant' && (random[(drawn += 1)] ?? 1) % FINDING_RATE === 0;
    return {
      ...assertion,
      status: isFinding ? 'non-compliant' : assertion.status,
      message: isFinding ? `${name} accepted the probe for ${assertion.id} (${tag}).` : own(assertion.message),
      evidence: assertion.evidence.map(ownEvidence),
    };
  };
  const results = model.results.map((result) => {
    const assertions = result.assertions.map(ownAssertion);
    const evidence = result.evidence?.map(ownEvidence);
    return { ...result, status: rollUp(assertions, result.manual), assertions, evidence };
  });
  return { ...model, name, endpoint: `https://${name}.example.com/mcp`, software: `${name} 1.${index}`, results };
}

/** The summary and the exit code stay those of `scanned`, since a reader works them out again. */
export async function writeLargeReport(path: string, scanned: Report, indexes: number[], run: number): Promise<void> {
  const [model] = scanned.servers;
  if (!model) throw new Error('the scan has no server');
  const servers = new LazyList(indexes, (index) => serverLike(model, index, run));
  await writeFile(path, jsonPieces({ ...scanned, servers }));
}
