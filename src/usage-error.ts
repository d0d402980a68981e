/** Wrong usage or a bad input: shown without a stack trace, exit 2. The message names the place and the fix. */
export class UsageError extends Error {
  static at(file: string, line: number | undefined, message: string): UsageError {
    return new UsageError(`${file}${line === undefined ? '' : `:${line}`}: ${message}`);
  }
}
