/** "1 tool", "3 tools". */
export function count(amount: number, singular: string, plural = `${singular}s`): string {
  return `${amount} ${amount === 1 ? singular : plural}`;
}

export function clip(text: string, limit: number): string {
  return text.length > limit ? `${text.slice(0, limit - 1)}…` : text;
}

/** A value from a server or a file, set apart from our own words and kept short. */
export function quote(value: unknown): string {
  return typeof value === 'string' ? `"${clip(value, 120)}"` : clip(JSON.stringify(value) ?? 'nothing', 120);
}

/** "a, b, c and 4 more". */
export function listSome(items: readonly string[], limit = 5): string {
  const shown = items.slice(0, limit).join(', ');
  return items.length > limit ? `${shown} and ${items.length - limit} more` : shown;
}

// Controls, format characters (bidirectional overrides among them), lone surrogates, line separators and non-characters.
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Noncharacter_Code_Point}]/gu;
// GitHub's `##[error]`, Azure's `##vso[` and TeamCity's `##teamcity[` act anywhere in a line of a job's log.
const CI_COMMAND_BRACKET = /\[(?<=##\w{0,16}\[)/g;

// GitHub's `::error::` acts at the start of a line, however far that is indented.
const CI_COMMAND_COLON = /:(?=:)(?<=^[^\S\n]*:)/gm;

export function holdsCiCommand(text: string): boolean {
  return text.search(CI_COMMAND_BRACKET) >= 0 || text.search(CI_COMMAND_COLON) >= 0;
}

/** For JSON, or YAML in which such text stands in double quotes. It reads back to the same data. */
export function withCiCommandsEscaped(document: string): string {
  return document.replace(CI_COMMAND_BRACKET, '\\u005b').replace(CI_COMMAND_COLON, '\\u003a');
}

/** One line in which every character that could steer a terminal or a parser is spelled out. */
export function printable(text: string): string {
  const spellOut = (character: string): string =>
    /[\t\r\n]/.test(character) ? ' ' : `\\u{${character.codePointAt(0)?.toString(16)}}`;
  return text.replace(UNPRINTABLE, spellOut).replace(CI_COMMAND_BRACKET, spellOut);
}

/** As `printable`, for a text that is a whole line of output. */
export function printableLine(text: string): string {
  return printable(text).replace(CI_COMMAND_COLON, '\\u{3a}');
}

export function mebibytes(bytes: number): string {
  return `${bytes / 2 ** 20} MiB`;
}

/** The wildcard stands for any text. A server may have chosen the text, so no regular expression runs on it. */
export function fitsPattern(text: string, pattern: string, wildcard: string): boolean {
  const [first = '', ...parts] = pattern.split(wildcard);
  const last = parts.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let end = first.length;
  for (const part of parts) {
    const start = text.indexOf(part, end);
    if (start < 0) return false;
    end = start + part.length;
  }
  return text.slice(end).endsWith(last);
}
