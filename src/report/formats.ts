import type { Format, Report } from '../model/report.ts';
import type { PageOptions } from './text/page.ts';

const CHUNK_LENGTH = 2 ** 16;

export interface RenderOptions extends PageOptions {
  /** As text: only what is wrong, and the summary. */
  quiet: boolean;
  env: NodeJS.ProcessEnv;
}

type Render = (report: Report, options: RenderOptions) => string | Iterable<string>;

/** Only the formats that were asked for are loaded. */
export const FORMATS = {
  text: { extensions: ['.txt'], load: async () => (await import('./text/index.ts')).renderText },
  json: { extensions: ['.json'], load: async () => (await import('./json.ts')).renderJson },
  sarif: { extensions: ['.sarif'], load: async () => (await import('./sarif.ts')).renderSarif },
  junit: { extensions: ['.xml'], load: async () => (await import('./junit.ts')).renderJunit },
  html: { extensions: ['.html', '.htm'], load: async () => (await import('./html/index.tsx')).renderHtml },
  md: { extensions: ['.md', '.markdown'], load: async () => (await import('./markdown.ts')).renderMarkdown },
  csv: { extensions: ['.csv'], load: async () => (await import('./csv.ts')).renderCsv },
} satisfies Record<Format, { extensions: string[]; load: () => Promise<Render> }>;

export const FORMAT_NAMES = Object.keys(FORMATS) as Format[];

export async function render(report: Report, format: Format, options: RenderOptions): Promise<Iterable<string>> {
  const renderer: Render = await FORMATS[format].load();
  const output = renderer(report, options);
  return typeof output === 'string' ? [output] : inChunks(output);
}

/** A write for each small piece would cost more than making it. */
export function* inChunks(pieces: Iterable<string>): Iterable<string> {
  let chunk = '';
  for (const piece of pieces) {
    chunk += piece;
    if (chunk.length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = '';
  }
  if (chunk !== '') yield chunk;
}
