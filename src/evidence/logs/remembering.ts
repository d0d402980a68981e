const MAX_REMEMBERED = 2000;

/** Caches work on the few words that a log repeats on every line. Its memory is bounded. */
export function remembering<T>(compute: (word: string) => T): (word: string) => T {
  const known = new Map<string, T>();
  let lastWord: string | undefined;
  let lastResult: T;
  return (word) => {
    if (word === lastWord) return lastResult;
    let result = known.get(word);
    if (result === undefined) {
      result = compute(word);
      if (known.size >= MAX_REMEMBERED) known.clear();
      if (word.length <= 200) known.set(word, result);
    }
    lastWord = word;
    lastResult = result;
    return result;
  };
}

/** Longer texts are mostly ids and sentences, which do not repeat. */
const WORD_LENGTH = 12;

/** Tests a value of a log against a pattern, and remembers the answer for a word. */
export function wordTest(pattern: RegExp): (text: string) => boolean {
  const fits = remembering((word) => pattern.test(word));
  return (text) => (text.length <= WORD_LENGTH ? fits(text) : pattern.test(text));
}
