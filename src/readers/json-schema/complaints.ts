/** Whether the text of a refusal is a validator's, or that of a tool that ran with bad arguments and gave up. */

/** What the common runtimes say when code crashes on a value, and the SDKs when a tool's own output is bad. */
const CRASH =
  /Cannot read propert|Cannot destructure|is not a function|is not iterable|Traceback \(most|(?:Key|Attribute|Type)Error|object has no attribute|unsupported operand|can only concatenate|positional argument|argument must be|Null(?:Pointer|Reference)Exception|nil pointer|panic:|Output validation/;
/** The tool passed the arguments on, and another service complained of them. */
const RELAYED =
  /\b(?:status(?: code)?|HTTP|API error)\W{1,3}4\d\d\b|\b4\d\d (?:Bad Request|Client Error|Unprocessable)|\b(?:API|upstream|backend|service|database|request)(?: call)? (?:error|failed|returned|responded|said)\b/i;
const LOOKUP = /not found|no such|does ?n[o']t exist|unknown|could ?n[o']t find/i;

const TYPE = '(?:string|number|integer|boolean|array|object|null)';
const ARGUMENT = '(?:argument|param(?:eter)?|property|field)s?';
/** Stands for the name of the argument that we spoiled. */
const NAME = '\uE000';

/** Each says that the arguments break a rule of a schema. "Invalid id" does not: a lookup may say so too. */
const VALIDATION = new RegExp(
  [
    // The official SDKs, and pydantic around a tool's function.
    String.raw`\b(?:input|argument|parameter|schema)s? validation\b`,
    String.raw`\binvalid (?:tool )?(?:arguments|params|parameters)\b`,
    'validating "arguments"',
    String.raw`validation errors? for (?:\w+Arguments|call\[)`,
    String.raw`\b(?:match|satisfy|violates?|conform to) (?:the )?(?:tool's )?(?:input ?)?schema`,
    // Ajv, jsonschema, zod and serde.
    'must have required property|is a required property|is not of type|invalid[_ ]type\\b|missing field `',
    `invalid input: expected ${TYPE}`,
    // A check by hand, which names the argument and the rule.
    `(?:missing|required) (?:required )?(?:${ARGUMENT}:? )?\\W{0,2}${NAME}`,
    `${NAME}\\W{0,2} (?:${ARGUMENT} )?(?:is )?(?:required|missing)`,
    `${NAME}\\W{0,2} (?:${ARGUMENT} )?(?:(?:must|should) be|is not|expected) (?:an? |of type )?${TYPE}`,
  ].join('|'),
  'i',
);

/** Undefined if nothing in it tells. */
export function originOfComplaint(
  complaint: string,
  argument: string,
): 'validator' | 'crash' | 'relayed' | 'lookup' | undefined {
  if (CRASH.test(complaint)) return 'crash';
  if (RELAYED.test(complaint)) return 'relayed';
  const marked = complaint.replace(/[\w$-]+/g, (word) => (word.toLowerCase() === argument.toLowerCase() ? NAME : word));
  if (VALIDATION.test(complaint) || VALIDATION.test(marked)) return 'validator';
  return LOOKUP.test(complaint) ? 'lookup' : undefined;
}
