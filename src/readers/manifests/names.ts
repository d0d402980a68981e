/** For a table that is too long to write with quotes. */
export function names(list: string): string[] {
  return list.trim().split(/\s+/);
}
