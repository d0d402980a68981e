import { stripVTControlCharacters } from 'node:util';
import { clip } from '../model/words.ts';
import type { Secrets } from '../secrets/secrets.ts';

const KEPT_CHARACTERS = 2 ** 15;
const SHOWN_LINES = 6;
const SHOWN_LINE_LENGTH = 200;
/** What Node prints around an error would push the error itself out of view. */
const NODE_FILLER = /^\s+at |^Node\.js v\d|^[\s^{}[\],]*$/;

/** The end of what a started server wrote to stderr, which is where it says why it cannot run. */
export class StderrTail {
  #text = '';
  #isCut = false;

  add(text: string): void {
    this.#text += text;
    if (this.#text.length <= 2 * KEPT_CHARACTERS) return;
    this.#text = this.#text.slice(-KEPT_CHARACTERS);
    this.#isCut = true;
  }

  lastLines(secrets: Secrets): string[] {
    // A cut line may start in the middle of a secret. The rest is redacted whole, since a key spans many lines.
    const whole = this.#isCut ? this.#text.replace(/^[^\n]*/, '') : this.#text;
    return secrets
      .redactEcho(stripVTControlCharacters(whole))
      .split(/[\r\n]+/)
      .filter((line) => !NODE_FILLER.test(line))
      .slice(-SHOWN_LINES)
      .map((line) => clip(line.trim(), SHOWN_LINE_LENGTH));
  }
}
