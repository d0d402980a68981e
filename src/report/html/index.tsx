/** One self-contained page. It has no script and loads nothing, and its policy keeps it so. */
import { createHash } from 'node:crypto';
import type { Report } from '../../model/report.ts';
import { count } from '../../model/words.ts';
import { Overview } from '../overview.ts';
import { Checks } from './checks.tsx';
import { htmlPieces } from './parts.tsx';
import { Exceptions, Scope, showTime } from './scope.tsx';
import { STYLES } from './styles.ts';
import { Chart, Matrix, Verdict } from './summary.tsx';

const STYLES_HASH = createHash('sha256').update(STYLES).digest('base64');
const POLICY = `default-src 'none'; style-src 'sha256-${STYLES_HASH}'; base-uri 'none'; form-action 'none'`;

export function* renderHtml(report: Report): Iterable<string> {
  const { servers, tool, benchmark } = report;
  const overview = new Overview(report);
  const subject = overview.server?.name ?? count(servers.length, 'server');
  const page = (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content={POLICY} />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{`MCP compliance report: ${subject}`}</title>
        <style dangerouslySetInnerHTML={{ __html: STYLES }} />
      </head>
      <body>
        <header>
          <p>MCP compliance report</p>
          <h1>{subject}</h1>
          <p>{`${benchmark} · ${showTime(report.startedAt)}`}</p>
          <nav>
            {overview.isFleet && <a href="#matrix">Servers</a>}
            <a href="#checks">Checks</a>
            <a href="#not-examined">Not examined</a>
            <a href="#waivers">Waivers</a>
            <a href="#attestations">Attestations</a>
            <a href="#scope">Scope</a>
          </nav>
        </header>
        <main>
          <Verdict overview={overview} />
          <Chart overview={overview} />
          {overview.isFleet && <Matrix overview={overview} />}
          <Checks overview={overview} />
          <Exceptions overview={overview} />
          <Scope overview={overview} />
        </main>
        <footer>
          <p>
            A check is compliant only on evidence. Undecided and manual mean that an input or a person's review is
            missing; error means that a probe went unanswered. None of these is a pass. A waiver lifts a finding from
            the gate and leaves its status as it is.
          </p>
          <p>{`Made by ${tool.name} ${tool.version}, which is independent of CIS. This report is no certification.`}</p>
        </footer>
      </body>
    </html>
  );
  yield '<!doctype html>\n';
  yield* htmlPieces(page);
  yield '\n';
}
