/** What the text of a jq filter tells without running it. A log is too long to run it again on altered records. */
import { type JsonPath, parseJson } from '../../model/json.ts';
import { plainPath } from '../jq.ts';

const COMMENT_OR_TEXT = /#.*|"(?:[^"\\]|\\[^(])*"/g;
const PATH =
  /(?:\.[A-Za-z_]\w*|\."[^"\\]*"|\.\["[^"\\]*"\])(?:\??(?:\.[A-Za-z_]\w*|\."[^"\\]*"|\.?\[(?:"[^"\\]*"|\d+)\]))*/;
const PATH_OR_TEXT = new RegExp(`(${PATH.source})(\\??\\s*\\|)?|${COMMENT_OR_TEXT.source}`, 'g');
/** Starts that do not read the input, and whatever is piped from them. */
const CONSTANT =
  /^(?:[\s()[\]{},:+*/<>=!-]|\d+(?:\.\d+)?|""|\b(?:true|false|null|now|and|or|if|then|else|end)\b|(?<=[{,]\s*)\w+:)*$/;
const CLOCK_FORMAT = /\|\s*(?:todate\w*|strftime|gmtime|floor|tostring|not)\b/g;
const FIRST_STEP = new RegExp(`^\\s*(?:${PATH.source}|\\.)\\??\\s*\\|`);
const COMPARISON = new RegExp(`(${PATH.source})\\??\\s*[=!]=\\s*("[^"\\\\]*")`, 'g');
const PRESENCE = new RegExp(`^(?:(${PATH.source})\\??\\s*(?://\\s*true|!=\\s*null)|has\\(("[^"\\\\]*")\\))$`);

export interface FilterText {
  /** It reads nothing of the record: `true`, `"orders"`, `now | todate`. */
  isConstant: boolean;
  /** The places that it may read. */
  paths: JsonPath[];
  /** The texts that stand in it. */
  literals: string[];
  /** As in `.event == "tool_call"`. */
  comparisons: { path: JsonPath; text: string }[];
  /** The place for which it gives `true` whatever stands there, as `.shown // true` and `has("shown")` do. */
  presenceOf?: JsonPath;
}

function pathOf(written: string | undefined): JsonPath | undefined {
  return written === undefined ? undefined : plainPath(written.replace(/\?(?=[.[])/g, ''));
}

export function readFilterText(filter: string): FilterText {
  const paths: JsonPath[] = [];
  const literals: string[] = [];
  const piped: JsonPath[] = [];
  for (const [whole, written, pipe] of filter.matchAll(PATH_OR_TEXT)) {
    const path = pathOf(written);
    const literal = path ? undefined : parseJson(whole);
    if (typeof literal === 'string') literals.push(literal);
    if (!path) continue;
    const nested = [...(piped.at(-1) ?? []), ...path];
    paths.push(path, nested, ...piped.map((outer) => [...outer, ...path]));
    if (pipe) piped.push(path, nested);
  }
  const bare = filter.replace(COMMENT_OR_TEXT, '""').replace(CLOCK_FORMAT, '').replace(FIRST_STEP, '');
  const comparisons = [...filter.matchAll(COMPARISON)].flatMap(([, written, quoted = '']) => {
    const path = pathOf(written);
    return path ? { path, text: quoted.slice(1, -1) } : [];
  });
  const [, tested, key] = PRESENCE.exec(filter.trim()) ?? [];
  const presenceOf = pathOf(key ? `.${key}` : tested);
  return { isConstant: CONSTANT.test(bare), paths, literals, comparisons, presenceOf };
}
