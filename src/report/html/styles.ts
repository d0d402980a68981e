import { CHECK_STATUSES, SEVERITIES } from '../../model/report.ts';

const SECTIONS = Array.from({ length: 10 }, (_, index) => String(index + 1));

/** Choosing an option hides the checks without that value, and the groups that have none with it. */
function filterRules(name: string, values: readonly string[]): string {
  return values
    .map((value) => {
      const match = `[data-${name}~="${value}"]`;
      const chosen = `#checks:has(#filter-${name} [value="${value}"]:checked)`;
      return `  ${chosen} :is(.check:not(${match}), .group:not(:has(${match}))) { display: none }`;
    })
    .join('\n');
}

export const STYLES = `
:root { --ink: #1b2430; --soft: #566272; --line: #dde2e9; --wash: #f5f7fa; --link: #1a56b0 }
.non-compliant { --tone: #b9232b; --tint: #fdeced }
.error { --tone: #7d3ab5; --tint: #f4ecfc }
.undecided { --tone: #8f5f00; --tint: #fdf3dc }
.manual { --tone: #1b65b3; --tint: #e7f1fc }
.compliant { --tone: #17753f; --tint: #e6f6ec }
.not-applicable { --tone: #626d7b; --tint: #eff1f4 }

* { box-sizing: border-box; print-color-adjust: exact }
body { margin: 0; color: var(--ink); background: var(--wash); overflow-wrap: anywhere;
  font: 15px/1.5 system-ui, -apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif }
header > *, main, footer { max-width: 1080px; margin-inline: auto; padding-inline: 20px }
header { background: var(--ink); color: #fff; padding-block: 26px 16px }
header p { margin: 0 auto; color: #c3ccd8 }
h1 { font-size: 26px; line-height: 1.25; margin-block: 4px }
nav { display: flex; flex-wrap: wrap; gap: 4px 20px; margin-top: 14px }
nav a { color: #fff; font-size: 14px }
h2 { font-size: 18px; margin: 0 0 12px }
h3 { font-size: 13px; margin: 20px 0 8px; color: var(--soft); text-transform: uppercase; letter-spacing: .04em }
h4 { font-size: 15px; margin: 0 0 4px }
p { margin: 6px 0 }
a { color: var(--link); text-underline-offset: 3px }
small, footer { color: var(--soft); font-size: 12.5px; font-weight: 400 }
footer { padding-bottom: 28px }
time, td > a { white-space: nowrap }
code, pre, .evidence { font-family: ui-monospace, Menlo, Consolas, "Liberation Mono", monospace; font-size: 12.5px }
pre { margin: 6px 0; padding: 10px 12px; background: #fff; border: 1px solid var(--line); border-radius: 6px;
  white-space: pre-wrap }
summary { cursor: pointer }
section { margin-block: 16px; padding: 20px; background: #fff; border: 1px solid var(--line); border-radius: 10px }
section > details { margin-top: 12px }

.verdict { margin-top: 20px; padding: 12px 18px; background: var(--tint); border-left: 6px solid var(--tone);
  border-radius: 8px }
.verdict strong { font-size: 21px; color: var(--tone) }
.verdict p { margin: 2px 0 }
.tiles { display: grid; grid-template-columns: repeat(6, 1fr); gap: 10px; margin: 16px 0; padding: 0; list-style: none }
.tiles li { padding: 8px 12px; font-size: 13px; background: #fff; border: 1px solid var(--line);
  border-top: 4px solid var(--tone); border-radius: 8px; white-space: nowrap }
.tiles b { display: block; font-size: 26px; line-height: 1.2; color: var(--tone) }

.chart { display: grid; grid-template-columns: max-content 1fr; gap: 5px 18px; align-items: center; font-size: 14px }
.chart b { display: inline-block; width: 24px; color: var(--soft) }
.chart svg { width: 100%; height: 22px }
.chart rect { fill: var(--tone); stroke: #fff; stroke-width: 2 }
.chart text { fill: #fff; font-size: 12px; font-weight: 600; text-anchor: middle; dominant-baseline: central }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; margin: 12px 0 0; font-size: 13px; color: var(--soft) }
.legend span::before { content: ""; display: inline-block; width: 10px; height: 10px; margin-right: 6px;
  border-radius: 2px; background: var(--tone) }

.facts { display: grid; grid-template-columns: 96px minmax(0, 1fr); gap: 2px 12px; margin: 6px 0 }
.facts dt { color: var(--soft); font-size: 13.5px; padding-top: 1px }
.facts dd { margin: 0 }
table { border-collapse: collapse }
.list { width: 100%; margin-top: 8px; font-size: 14px }
.list th { color: var(--soft); font-size: 12.5px; text-align: left; white-space: nowrap }
.list :is(th, td) { padding: 6px 14px 6px 0; border-bottom: 1px solid var(--line); vertical-align: top }
.list td { min-width: 64px }
.digest { font-size: 11.5px }

.filters { display: flex; flex-wrap: wrap; gap: 8px 20px; color: var(--soft); font-size: 14px }
select { max-width: 230px; padding: 4px 8px; font: inherit; color: var(--ink); background: #fff;
  border: 1px solid #b8c0cb; border-radius: 6px }
.badge { display: inline-block; padding: 1px 9px; border-radius: 12px; font-size: 12.5px; font-weight: 600;
  color: var(--tone); background: var(--tint) }
.check { margin-bottom: 6px; border: 1px solid var(--line); border-left: 4px solid var(--tone); border-radius: 7px }
.check:target { outline: 2px solid var(--link) }
.check > summary { display: flex; gap: 2px 10px; align-items: baseline; padding: 8px 12px }
.check > summary::before { content: "▸"; color: var(--soft) }
.check[open] > summary::before { content: "▾" }
.check > summary > b { flex: none; min-width: 46px; white-space: nowrap }
.title { flex: 1 1 45% }
.badges { display: flex; flex-wrap: wrap; gap: 4px 8px; align-items: baseline; justify-content: end }
.body { padding: 4px 16px 12px; border-top: 1px solid var(--line) }
.assertion { margin: 14px 0; padding-left: 12px; border-left: 2px solid var(--tone); font-size: 14px }
.assertion h4 code { font-size: 13.5px }
.evidence { margin: 0; padding: 0; list-style: none }
.evidence li { margin-top: 3px; padding: 3px 8px; background: var(--wash); border-radius: 4px }
.evidence small { display: block; font-size: 11px }
.advice { margin-top: 12px; padding: 10px 14px; background: var(--wash); border-radius: 7px; font-size: 14px }
.body > details { margin-top: 12px }
.body > details > summary { color: var(--soft); font-size: 14px }
ol.advice { margin-bottom: 0; padding-left: 34px }

.matrix { max-height: 80vh; overflow: auto }
.matrix table { border-collapse: separate; border-spacing: 0; font-size: 11px }
.matrix th { position: sticky; background: #fff; font-weight: 400; white-space: nowrap }
.matrix thead th { top: 0; z-index: 1; padding: 4px 0; vertical-align: bottom }
.matrix thead a { writing-mode: vertical-rl; rotate: 180deg; line-height: 1; text-decoration: none }
.matrix th:first-child { left: 0; padding-right: 10px; font-size: 13px; text-align: left }
.matrix thead th:first-child { z-index: 2; color: var(--soft) }
.matrix tbody th { min-width: min(190px, 32vw); max-width: 260px; white-space: normal }
.matrix td { width: 22px; min-width: 14px; padding: 0; color: var(--tone); background: var(--tint); border: 1px solid #fff;
  text-align: center }
.matrix td:is(.non-compliant, .error) { color: #fff; background: var(--tone) }
.matrix tbody tr:hover th { background: var(--wash) }

/* In print nothing is filtered or folded away. */
@media screen {
${filterRules('status', CHECK_STATUSES)}
${filterRules('severity', SEVERITIES)}
${filterRules('section', SECTIONS)}
  #matrix:has(#only-troubled:checked) .untroubled { display: none }
}
@media screen and (max-width: 680px) {
  header > *, main, footer { padding-inline: 12px }
  h1 { font-size: 21px }
  section { padding: 14px 12px }
  .tiles { grid-template-columns: repeat(3, 1fr); gap: 6px }
  .tiles li { padding: 6px 8px; font-size: 12px }
  .chart, .assertion .facts { grid-template-columns: minmax(0, 1fr); gap: 1px }
  .check > summary { flex-wrap: wrap }
  .badges { flex-basis: 100% }
  .body { padding-inline: 10px }
  .list thead { display: none }
  .list tr { display: block; padding: 8px 0; border-top: 1px solid var(--line) }
  .list td { display: grid; grid-template-columns: 96px minmax(0, 1fr); gap: 12px; padding: 0; border: 0 }
  .list td::before { content: attr(data-title); color: var(--soft) }
}
@page { margin: 14mm }
@media print {
  body { background: #fff; zoom: .8 }
  header { background: none; color: inherit; padding: 0 }
  header p { color: var(--soft) }
  header > *, main, footer { max-width: none; padding-inline: 0 }
  nav, .filters, .check > summary::before { display: none }
  section { padding: 0; border: 0; margin-block: 24px }
  details::details-content { content-visibility: visible }
  h2, h3, h4, summary { break-after: avoid }
  .assertion, .chart, tr, pre { break-inside: avoid }
  .matrix { max-height: none; overflow: visible }
  .matrix th { position: static }
  .matrix tbody th { min-width: 110px; font-size: 10px }
  .matrix td { min-width: 0; padding: 0; font-size: 9px }
}
`;
