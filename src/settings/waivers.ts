import * as z from 'zod';
import type { Document } from '../readers/document.ts';
import { type Placed, type Registry, resolveAssertion } from './assertion-reference.ts';
import { date, keys, optionalKeys, text } from './fields.ts';
import { validate } from './validate.ts';

// Passing over a blank `assertion` or `server` would widen the waiver.
const waiverSchema = keys(
  {
    check: text.describe('The id of the check.'),
    assertion: text.optional().describe('Narrows the waiver to one assertion.'),
    server: text.optional().describe('Narrows the waiver to one server, by name or endpoint.'),
    reason: text.describe('Why the risk is accepted.'),
    owner: text.describe('Who answers for it.'),
    expires: date.describe('The last day on which it holds, in UTC.'),
  },
  { mustBeFilled: true },
);

export const waiversSchema = optionalKeys({ waivers: z.array(waiverSchema) });

export type Waiver = z.output<typeof waiverSchema> & Placed;

export function readWaivers(document: Document, registry: Registry): Waiver[] {
  const { waivers = [] } = validate(document, waiversSchema);
  return waivers.map((waiver, index) =>
    resolveAssertion({ ...waiver, file: document.path, line: document.lineOf(['waivers', index]) }, registry),
  );
}
