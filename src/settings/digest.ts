import { createHash } from 'node:crypto';
import { canonicalJson } from '../json.ts';

export function digestOf(value: unknown): string {
  return `sha256:${createHash('sha256').update(canonicalJson(value)).digest('hex')}`;
}
