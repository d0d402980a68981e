import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser';
import { LineCounter } from 'yaml';
import { UsageError } from '../model/errors.ts';
import { isTooDeep, type JsonPath, MAX_JSON_DEPTH } from '../model/json.ts';
import { indexBy, oncePer } from '../model/lookup.ts';
import { readTextFile, type TextFile } from './files.ts';
import { syntaxError } from './syntax-error.ts';
import { type OnRepeatedKey, parseYaml } from './yaml.ts';

/** A parsed file that remembers where each value stands. */
export interface Document extends TextFile {
  value: unknown;
  /** The line of the value, or of its nearest ancestor that exists. */
  lineOf(this: void, path: JsonPath): number;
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

/**
 * JSON may have comments and trailing commas; YAML may hold several documents, of which empty ones are dropped.
 * A repeated key takes its last value. In YAML it is an error, unless `onRepeatedKey` is given.
 */
export function parseDocuments(file: TextFile, onRepeatedKey?: OnRepeatedKey): Document[] {
  const tooDeep = UsageError.at(file.path, undefined, `values are nested more than ${MAX_JSON_DEPTH} deep.`);
  try {
    const documents = isJson(file) ? [parseJsonc(file, onRepeatedKey)] : parseYaml(file, onRepeatedKey);
    if (documents.some(({ value }) => isTooDeep(value))) throw tooDeep;
    return documents;
  } catch (error) {
    throw error instanceof RangeError ? tooDeep : error;
  }
}

function parseJsonc(file: TextFile, onRepeatedKey?: OnRepeatedKey): Document {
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
  if (onRepeatedKey)
    for (const { offset, children } of repeatedIn(root)) onRepeatedKey(lineAt(offset), children?.[0]?.value);
  const lineOf = (path: JsonPath): number => lineAt(nearestNode(root, path).offset);
  return { ...file, value: structuredClone(getNodeValue(root)), lineOf };
}

const propertiesOf = oncePer(({ children = [] }: Node) =>
  indexBy(children, (property) => [property.children?.[0]?.value]),
);

function repeatedIn(node: Node): Node[] {
  const { type, children = [] } = node;
  const isRepeated = (property: Node): boolean => propertiesOf(node)(property.children?.[0]?.value)[0] !== property;
  return [...(type === 'object' ? children.filter(isRepeated) : []), ...children.flatMap(repeatedIn)];
}

/** Of two properties with one name, the last one counts, as it does in the value. */
export function childOf(node: Node, step: JsonPath[number] | undefined): Node | undefined {
  if (node.type === 'object') return propertiesOf(node)(step).at(-1)?.children?.[1];
  return typeof step === 'number' ? node.children?.[step] : undefined;
}

function nearestNode(node: Node, [step, ...rest]: JsonPath): Node {
  const child = childOf(node, step);
  return child ? nearestNode(child, rest) : node;
}
