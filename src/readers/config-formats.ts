/** The configs of other programs, which may be JSON, YAML or TOML. */
import { UsageError } from '../model/errors.ts';
import { type Document, parseDocument } from './document.ts';
import type { TextFile } from './files.ts';
import { readToml } from './toml.ts';

/** A table or an assignment. Neither starts a config in JSON or YAML. */
const START_OF_TOML = /^(?:\[\[? *[a-z_][^,\]]*\]\]?\s*(?:#|$)|(?:[\w.-]+|"[^"]*")\s*=)/i;

export async function parseConfig(file: TextFile): Promise<Document> {
  if (/\.toml$/i.test(file.path)) return readToml(file);
  if (!START_OF_TOML.test(/^[ \t]*([^#\s].*)/m.exec(file.text)?.[1] ?? '')) return parseDocument(file);
  // INI and env files start in the same way.
  return readToml(file).catch((error: unknown) => {
    if (!(error instanceof UsageError)) throw error;
    throw new UsageError(`${error.message} Give the ${file.role} as JSON, YAML or TOML.`);
  });
}
