const WITH_ESCAPES = {
  word: /(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|\S)+/gs,
  quoting: /"((?:\\.|[^"\\])*)"|'([^']*)'|\\([\s"'\\])/gs,
};
const WITHOUT_ESCAPES = { word: /(?:"[^"]*"|'[^']*'|\$\([^()]*\)|\S)+/g, quoting: /"([^"]*)"|'([^']*)'/g };

/**
 * Splits at white space outside quotes, and drops the quotes, as a shell, systemd and Docker all do. Nothing is
 * expanded. In a client's line, which may be for Windows, a backslash escapes nothing and `$(…)` is one word.
 */
export function splitWords(line: string, { mayBeWindows = false } = {}): string[] {
  const { word, quoting } = mayBeWindows ? WITHOUT_ESCAPES : WITH_ESCAPES;
  const unquoted = (_: string, double?: string, single?: string, escaped?: string): string =>
    (mayBeWindows ? double : double?.replace(/\\(["\\])/g, '$1')) ?? single ?? escaped ?? '';
  return (line.match(word) ?? []).map((written) => written.replace(quoting, unquoted));
}
