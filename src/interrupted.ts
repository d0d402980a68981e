/** Ctrl-C at a prompt. The terminal is in raw mode then, so it arrives as a key and not as a signal. */
export class Interrupted extends Error {}

/** Aborted by the first signal to this process. Any path may be a pipe, so every reader and writer heeds it. */
export const processInterrupt = new AbortController();
