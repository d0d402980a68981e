/** Takes a program's own record out of whatever stands around it, in any nesting. */
import { stripVTControlCharacters } from 'node:util';
import { isObject, isTooDeep, type JsonObject, parseJson } from '../../model/json.ts';
import {
  batchIn,
  type Carrier,
  carrierOf,
  type Envelope,
  isRecordItself,
  journalCarrierOf,
  mayBeEnvelope,
  type Wrapping,
} from './envelopes.ts';
import { MAX_LINE_BYTES } from './lines.ts';
import { parseLogfmt } from './logfmt.ts';
import { otlpRecordsIn } from './otlp.ts';
import { loggerHeaderOf, runtimePrefixOf } from './prefixes.ts';

export interface Entry {
  data: JsonObject;
  /** `data` as JSON text. */
  text: string;
  line: number;
  envelope: Envelope | undefined;
}

/** Text that holds no record, out of its envelopes. */
export interface Leftover {
  text: string;
  line: number;
  /** It is part of a record, whatever it looks like. */
  isDamaged?: boolean;
  isSystemds?: boolean;
}

const MAX_LAYERS = 8;
const MAX_STREAMS = 1000;

function within(outer: Envelope | undefined, { time, writer, fields, objects }: Envelope): Envelope {
  return {
    time: time ?? outer?.time,
    writer: writer ?? outer?.writer,
    fields: outer?.fields && fields ? { ...outer.fields, ...fields } : (fields ?? outer?.fields),
    objects: outer?.objects && objects ? [...outer.objects, ...objects] : (objects ?? outer?.objects),
  };
}

/** Without colours, and without the zeros that stand before the first line of a file that was emptied. */
function tidy(text: string): string {
  return (text.includes('\x1b') ? stripVTControlCharacters(text) : text).replace(/^\0+/, '').trim();
}

/** A failed parse costs as much as fifty good ones, and a log may be all plain text. */
function parseIfJson(text: string): unknown {
  return /^(?:\{|"|\[\s*[{"])/.test(text) ? parseJson(text.replace(/,$/, '')) : undefined;
}

export class Unwrapper {
  /** What the lines so far have given. The caller takes them away. */
  entries: Entry[] = [];
  leftovers: Leftover[] = [];
  /** By stream, the start of a line that goes on in a later one. */
  readonly #pieces = new Map<string, Leftover>();
  #heldLength = 0;
  #line = 0;

  unwrap(text: string, line: number): void {
    const data = text[0] === '{' ? (parseJson(text) as JsonObject | undefined) : undefined;
    if (data && !mayBeEnvelope(data)) {
      this.entries.push({ data, text, line, envelope: undefined });
      return;
    }
    this.#line = line;
    if (data) this.#fromObject(data, text, undefined, 0);
    else this.#fromText(text, undefined, 0);
  }

  /** The lines whose last piece never came. */
  get unfinished(): Leftover[] {
    return [...this.#pieces.values()];
  }

  #fromText(written: string, envelope: Envelope | undefined, layer: number): void {
    const text = tidy(written);
    if (text === '') return;
    if (layer > MAX_LAYERS) return this.#leave(text, true);
    const value = parseIfJson(text);
    if (isObject(value)) return this.#fromObject(value, text.replace(/,$/, ''), envelope, layer);
    if (value !== undefined) return this.#fromValue(value, envelope, layer + 1);
    // A piece may end with a space that belongs to the record.
    const prefix = runtimePrefixOf(written.startsWith(text) ? written.replace(/\r?\n?$/, '') : text);
    if (prefix) return this.#fromWrapping(prefix, envelope, layer);
    const pairs = parseLogfmt(text);
    if (pairs) return this.#fromObject(pairs, undefined, envelope, layer);
    const header = loggerHeaderOf(text);
    if (!header || !this.#givesRecord(() => this.#fromWrapping(header, envelope, layer))) this.#leave(text);
  }

  #fromValue(value: unknown, envelope: Envelope | undefined, layer: number): void {
    if (layer > MAX_LAYERS) this.#leave('', true);
    else if (typeof value === 'string') this.#fromText(value, envelope, layer);
    else if (isObject(value)) this.#fromObject(value, undefined, envelope, layer);
    else if (Array.isArray(value)) for (const item of value) this.#fromValue(item, envelope, layer + 1);
    else this.#leave(String(value));
  }

  #fromObject(data: JsonObject, text: string | undefined, envelope: Envelope | undefined, layer: number): void {
    if (!mayBeEnvelope(data)) return this.#add(data, text, envelope);
    if (data.__REALTIME_TIMESTAMP !== undefined) {
      const entry = journalCarrierOf(data);
      return this.#fromCarrier(entry, envelope, layer, () => this.#add(data, text, within(envelope, entry)));
    }
    if (Array.isArray(data.resourceLogs ?? data.resourceSpans)) return this.#fromOtlp(data, envelope, layer);
    const batch = batchIn(data);
    if (batch) return this.#fromValue(batch, within(envelope, { writer: data.logStream }), layer);
    const carrier = carrierOf(data);
    if (carrier && !isRecordItself(data)) {
      return this.#fromCarrier(carrier, envelope, layer, () => this.#add(data, text, envelope));
    }
    this.#add(data, text, envelope);
  }

  #fromOtlp(batch: JsonObject, envelope: Envelope | undefined, layer: number): void {
    const records = isTooDeep(batch) ? [] : otlpRecordsIn(batch);
    if (records.length === 0) this.#leave('', true);
    for (const record of records) {
      const seen = within(envelope, { time: record.observedTimeUnixNano });
      const [entries, { body }] = [this.entries.length, record];
      // The body stays in its place, beside the attributes.
      const isWrapped = typeof body === 'string' && this.#givesRecord(() => this.#fromText(body, undefined, layer + 1));
      const bodies = isWrapped ? this.entries.splice(entries).map(({ data }) => data) : [body];
      for (const read of bodies) this.#add({ ...record, body: read }, undefined, seen);
    }
  }

  #fromCarrier(carrier: Carrier, envelope: Envelope | undefined, layer: number, addItself: () => void): void {
    const open = (): void => this.#fromWrapping(carrier, envelope, layer);
    if (carrier.isShipped) open();
    else if (!this.#givesRecord(open)) addItself();
  }

  #fromWrapping(wrapping: Wrapping, outer: Envelope | undefined, layer: number): void {
    const { inner, stream, isPartial, isSystemds } = wrapping;
    const envelope = within(outer, wrapping);
    const read = (value: unknown): void => this.#fromValue(value, envelope, layer + 1);
    if (isSystemds) {
      if (!this.#givesRecord(() => read(inner))) this.leftovers.push({ text: '', line: this.#line, isSystemds });
      return;
    }
    if (typeof inner !== 'string' || stream === undefined || (!isPartial && this.#pieces.size === 0))
      return read(inner);

    const key = keyOfStream(stream, envelope);
    const start = this.#pieces.get(key);
    const text = (start?.text ?? '') + inner;
    this.#pieces.delete(key);
    this.#heldLength -= start?.text.length ?? 0;
    // A shipper may have taken the line break off a long line that is whole.
    if (isPartial && (start || !isObject(parseIfJson(inner)))) return this.#hold(key, text);
    if (!start) return read(inner);
    if (this.#givesRecord(() => read(text))) return;
    // The rest of the earlier line may be lost, and this one whole.
    if (this.#givesRecord(() => read(inner))) this.leftovers.push(start);
    else this.#leave(text);
  }

  #hold(key: string, text: string): void {
    if (this.#heldLength + text.length > MAX_LINE_BYTES || this.#pieces.size >= MAX_STREAMS)
      return this.#leave('', true);
    this.#pieces.set(key, { text, line: this.#line, isDamaged: true });
    this.#heldLength += text.length;
  }

  /** Tries one reading. If it gives no record, it leaves nothing behind. */
  #givesRecord(read: () => void): boolean {
    const [entries, leftovers] = [this.entries.length, this.leftovers.length];
    read();
    if (this.entries.length > entries) return true;
    this.leftovers.length = leftovers;
    return false;
  }

  #add(own: JsonObject, written: string | undefined, envelope: Envelope | undefined): void {
    const fields = envelope?.fields;
    if (isTooDeep(fields) || (written === undefined && isTooDeep(own))) return this.#leave('', true);
    const ownText = written ?? JSON.stringify(own);
    const text = fields ? joinObjects(JSON.stringify(fields), ownText) : ownText;
    // Parsing again is faster than spreading, and so is all later work on the result.
    const data = fields ? (JSON.parse(text) as JsonObject) : own;
    this.entries.push({ data, text, line: this.#line, envelope });
  }

  #leave(text: string, isDamaged = false): void {
    this.leftovers.push({ text, line: this.#line, isDamaged });
  }
}

/** Of two JSON texts, the first not empty. Where both have a key, the second's counts. */
function joinObjects(first: string, second: string): string {
  return /^\{\s*\}/.test(second) ? first : `${first.slice(0, -1)},${second.slice(1)}`;
}

/** A shipper may mix the streams of several containers. */
function keyOfStream(stream: unknown, { writer, fields }: Envelope): string {
  const pod = isObject(fields?.kubernetes) ? fields.kubernetes : {};
  const parts = [stream, writer, pod.pod_name, pod.container_name, fields?.container_id];
  return parts.map((part) => (typeof part === 'string' ? part.slice(0, 200) : '')).join('\n');
}
