/** The configs of other programs, which may be JSON, YAML or TOML. */
import { type Document, parseDocument } from './document.ts';
import type { TextFile } from './files.ts';
import { readToml } from './toml.ts';

/** A table or an assignment. Neither starts a config in JSON or YAML. */
const START_OF_TOML = /^(?:\[\[? *[a-z_][^,\]]*\]\]?\s*(?:#|$)|(?:[\w.-]+|"[^"]*")\s*=)/i;

function isToml({ path, text }: TextFile): boolean {
  return /\.toml$/i.test(path) || START_OF_TOML.test(/^[ \t]*([^#\s].*)/m.exec(text)?.[1] ?? '');
}

export async function parseConfig(file: TextFile): Promise<Document> {
  return isToml(file) ? readToml(file) : parseDocument(file);
}
