/** A report that an earlier scan wrote into a folder of manifests deploys nothing, and may be written again. */
import { dig, parseJson } from '../../model/json.ts';
import type { TextFile } from '../files.ts';

/** JUnit, HTML and CSV. A folder's Markdown and text files are not read at all. */
const STARTS_OF_REPORTS = [
  /^<\?xml [^>]*>\s*<testsuites name="tmaegis"/,
  /^<!doctype html>.{0,600}<title>MCP compliance report/s,
  /^rule_id,server,endpoint,/,
];

export function isOwnReport({ text }: TextFile): boolean {
  if (STARTS_OF_REPORTS.some((start) => start.test(text))) return true;
  const json = parseJson(text);
  const tool = dig(json, 'tool') ?? dig(json, 'runs', 0, 'tool', 'driver');
  return dig(tool, 'name') === 'tmaegis' && !dig(json, 'kind') && !dig(json, 'services');
}
