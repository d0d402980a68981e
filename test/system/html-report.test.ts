import { execFileSync } from 'node:child_process';
import { pathToFileURL } from 'node:url';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { scanHostileServer } from '../report/hostile.ts';
import { fleetOf, mixedServer, rendered, reportOf } from '../report/sample.ts';
import { scratchFile } from '../support/cli.ts';
import { scanReference } from '../support/reference.ts';

let browser: Browser;
beforeAll(async () => {
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  browser = await chromium.launch({ executablePath });
});
afterAll(() => browser.close());

/** `trouble` collects console messages, errors, dialogs and every request but the one for the page. */
async function open(html: string, options = {}) {
  const url = pathToFileURL(scratchFile('report.html', html)).href;
  const page = await browser.newPage(options);
  onTestFinished(() => page.close());
  const trouble = [];
  page.on('console', (message) => trouble.push(message.text()));
  page.on('pageerror', (error) => trouble.push(error.message));
  page.on('dialog', (dialog) => trouble.push(dialog.message()) && void dialog.dismiss());
  await page.route(
    (requested) => requested.href !== url,
    (route) => trouble.push(route.request().url()) && route.abort(),
  );
  await page.goto(url);
  return { page, trouble, shownChecks: () => page.locator('.check:visible > summary > b').allTextContents() };
}

test.each([true, false])(
  'with JavaScript %s, the filters work and nothing is logged or requested',
  async (javaScriptEnabled) => {
    const { page, trouble, shownChecks } = await open(await rendered(reportOf([mixedServer()]), 'html'), {
      javaScriptEnabled,
    });
    expect(await shownChecks()).toHaveLength(9);
    await page.getByLabel('status').selectOption('non-compliant');
    expect(await shownChecks()).toEqual(['10.1', '2.2', '7.1.2']);
    await page.getByLabel('severity').selectOption('high');
    await page.locator('#filter-section').selectOption('10');
    expect(await shownChecks()).toEqual(['10.1']);
    expect(trouble).toEqual([]);
  },
);

test('a print has every check and its evidence, whatever was filtered or folded', async () => {
  const { page, shownChecks } = await open(await rendered(reportOf([mixedServer()]), 'html'));
  await page.getByLabel('status').selectOption('manual');
  expect(await page.innerText('main')).not.toContain('probe of served');
  await page.emulateMedia({ media: 'print' });
  expect(await shownChecks()).toHaveLength(9);
  expect(await page.innerText('main')).toContain('probe of served');
});

test('a real report and a fleet fit a phone', async () => {
  const { report } = await scanReference({ faults: ['2.4/missing-name'] });
  for (const shown of [report, fleetOf(30)]) {
    const { page, trouble } = await open(await rendered(shown, 'html'), { viewport: { width: 360, height: 740 } });
    await page.locator('details').evaluateAll((all) => all.forEach((details) => details.setAttribute('open', '')));
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
    expect(trouble).toEqual([]);
  }
});

test("a fleet's matrix can be narrowed to the servers in trouble", async () => {
  const { page } = await open(await rendered(fleetOf(31), 'html'));
  await page.getByLabel('only servers with findings or errors').check();
  expect(await page.locator('.matrix tbody tr:visible').count()).toBe(11);
});

test("a hostile server's text is shown as text, and its JUnit is well-formed", async () => {
  const { files } = await scanHostileServer();
  const { page, trouble } = await open(files.html);
  expect(await page.innerText('#scope')).toContain('<script>alert(1)</script>');
  expect(await page.locator('script, img, a:not([href^="#"])').count()).toBe(0);
  expect(trouble).toEqual([]);
  const failure = execFileSync('xmllint', ['--xpath', 'string(//failure)', '-'], {
    input: files.junit,
    encoding: 'utf8',
  });
  expect(failure).toContain(']]> &nbsp; "quoted"');
});
