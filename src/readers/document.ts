import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser';
import { isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments, visit, type Document as Yaml } from 'yaml';
import { UsageError } from '../model/errors.ts';
import { isTooDeep, type JsonPath, MAX_JSON_DEPTH } from '../model/json.ts';
import { indexBy, oncePer } from '../model/lookup.ts';
import { readTextFile, type TextFile } from './files.ts';

/** A JSON or YAML file that remembers where each value stands. */
export interface Document extends TextFile {
  value: unknown;
  /** The line of the value, or of its nearest ancestor that exists. */
  lineOf(path: JsonPath): number;
}

/** Keys match whatever their case and separators: `auditLog`, `audit_log`, `Audit-Log`. */
export function looseKey(key: string): string {
  return key.toLowerCase().replace(/[-_ ]/g, '');
}

export async function readDocument(path: string, role: string, limitMib?: number): Promise<Document> {
  return parseDocument(await readTextFile(path, role, limitMib));
}

export function parseDocument(file: TextFile): Document {
  const [first, second] = parseDocuments(file);
  if (second) throw UsageError.at(file.path, second.lineOf([]), 'a second YAML document starts here. Keep only one.');
  return first ?? { ...file, value: null, lineOf: () => 1 };
}

export function isJson({ path, text }: Pick<TextFile, 'path' | 'text'>): boolean {
  return !/\.ya?ml$/i.test(path) && /^\s*(?:[{[]|\/[/*])/.test(text);
}

/** JSON may have comments and trailing commas; YAML may hold several documents, of which empty ones are dropped. */
export function parseDocuments(file: TextFile): Document[] {
  const tooDeep = UsageError.at(file.path, undefined, `values are nested more than ${MAX_JSON_DEPTH} deep.`);
  try {
    const documents = isJson(file) ? [parseJsonc(file)] : parseYaml(file);
    if (documents.some(({ value }) => isTooDeep(value))) throw tooDeep;
    return documents;
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep;
    if (error instanceof ReferenceError)
      throw UsageError.at(file.path, undefined, 'a YAML alias is unknown or overused.');
    throw error;
  }
}

/** What text picks up in a web page, a chat or a word processor. A parser's own message names none of these. */
const PASTING_TRACES: [RegExp, string][] = [
  [/^\s*```/, 'Remove the Markdown fence around the text.'],
  [/\u00a0/, 'This line has a no-break space: replace it with a plain one.'],
  [/[“”‘’]/, 'This line has curly quotes: replace them with straight ones.'],
];

function syntaxError({ path, text }: TextFile, line: number, problem: string): UsageError {
  const written = text.split(/\r\n?|\n/)[line - 1] ?? '';
  const [, advice] = PASTING_TRACES.find(([trace]) => trace.test(written)) ?? [];
  return UsageError.at(path, line, advice ? `${problem} ${advice}` : problem);
}

function parseJsonc(file: TextFile): Document {
  const lineCounter = new LineCounter();
  for (const { index } of `\n${file.text}`.matchAll(/\n/g)) lineCounter.addNewLine(index);
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
  const errors: ParseError[] = [];
  const root = parseTree(file.text, errors, { allowTrailingComma: true });
  const [error] = errors;
  if (error || !root) {
    const cause = printParseErrorCode(error?.error ?? 4).replace(/\B[A-Z]/g, ' $&');
    throw syntaxError(file, lineAt(error?.offset ?? 0), `not valid JSON: ${cause.toLowerCase()}.`);
  }
  const lineOf = (path: JsonPath): number => lineAt(nearestNode(root, path).offset);
  return { ...file, value: structuredClone(getNodeValue(root)), lineOf };
}

const propertiesOf = oncePer(({ children = [] }: Node) =>
  indexBy(children, (property) => [property.children?.[0]?.value]),
);

/** Of two properties with one name, the last one counts, as it does in the value. */
export function childOf(node: Node, step: JsonPath[number] | undefined): Node | undefined {
  if (node.type === 'object') return propertiesOf(node)(step).at(-1)?.children?.[1];
  return typeof step === 'number' ? node.children?.[step] : undefined;
}

function nearestNode(node: Node, [step, ...rest]: JsonPath): Node {
  const child = childOf(node, step);
  return child ? nearestNode(child, rest) : node;
}

function parseYaml(file: TextFile): Document[] {
  const lineCounter = new LineCounter();
  // Pretty errors and warnings quote the source, which may hold a secret.
  const options = { lineCounter, prettyErrors: false, merge: true, logLevel: 'error' } as const;
  // YAML allows a lone CR as a line break, but the parser does not.
  return parseAllDocuments(file.text.replace(/\r(?!\n)/g, '\n'), options).flatMap((yaml) => {
    const [error] = yaml.errors;
    if (error) {
      const cause = error.message.split(/: |\n| "/)[0];
      throw syntaxError(file, lineCounter.linePos(error.pos[0]).line, `not valid YAML: ${cause}.`);
    }
    keepIdsAsWritten(yaml);
    const value: unknown = yaml.toJS();
    const lineOf = (path: JsonPath): number => lineCounter.linePos(offsetOf(yaml.contents, path)).line;
    return value === null ? [] : [{ ...file, value, lineOf }];
  });
}

const KEYS_OF_IDS = /^(?:check|version|name|server|task[-_]?id|client[-_]?id|command)$/i;
/** What goes to a server, or came from one, keeps its types. */
const KEYS_OF_SERVER_JSON = /^(?:\w*arguments|input_?responses|capabilities|definition)$/i;

/** Unquoted, the version `1.10`, the name `007`, a long handle and a variable's value would become other numbers. */
function keepIdsAsWritten(yaml: Yaml): void {
  visit(yaml, {
    Pair(_, { key, value }) {
      const name = isScalar(key) ? String(key.value) : '';
      const ids = KEYS_OF_IDS.test(name) ? (isSeq(value) ? value.items : [value]) : [];
      const variables = /^env$/i.test(name) && isMap(value) ? value.items.map((pair) => pair.value) : [];
      for (const id of [...ids, ...variables]) if (isScalar(id) && typeof id.value === 'number') id.value = id.source;
      return KEYS_OF_SERVER_JSON.test(name) ? visit.SKIP : undefined;
    },
  });
}

function offsetOf(node: unknown, [step, ...rest]: JsonPath): number {
  const own = isNode(node) ? (node.range?.[0] ?? 0) : 0;
  if (step === undefined) return own;
  if (isSeq(node)) return node.items[Number(step)] ? offsetOf(node.items[Number(step)], rest) : own;
  if (!isMap(node)) return own;
  const pair =
    node.items.find(({ key }) => String(key) === String(step)) ??
    node.items.find(({ key }) => looseKey(String(key)) === looseKey(String(step)));
  if (!pair) return own;
  return rest.length > 0 && isNode(pair.value) ? offsetOf(pair.value, rest) : offsetOf(pair.key, []);
}
