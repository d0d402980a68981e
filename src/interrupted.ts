/** Ctrl-C at a prompt. The terminal is in raw mode then, so it arrives as a key and not as a signal. */
export class Interrupted extends Error {}
