import { execFile, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { readSarif } from '../report/readers.ts';
import { BIN, scratchFile, scratchFolder } from '../support/cli.ts';
import { mockServer, modernServer } from '../support/mock-server.ts';

const page = readFileSync('docs/ci.md', 'utf8');
/** Each YAML example, by the file name in its first line. */
const examples = Object.fromEntries(
  [...page.matchAll(/```yaml\n# (\S+)\n(.*?)```/gs)].map(([, name, text]) => [name, text]),
);
const [SINGLE, FLEET] = ['.github/workflows/mcp-compliance.yml', '.github/workflows/mcp-fleet.yml'];

function scriptOf(workflow: string, job: string, id: string): string {
  return parse(examples[workflow]).jobs[job].steps.find((step) => step.id === id).run;
}

/** A working folder with `tmaegis` on PATH and the files that a GitHub runner provides. */
function runner() {
  const [folder, bin] = [scratchFolder(), scratchFolder()];
  symlinkSync(BIN, join(bin, 'tmaegis'));
  const provided = {
    PATH: [bin, dirname(process.execPath), process.env.PATH].join(':'),
    GITHUB_OUTPUT: scratchFile('output', '', folder),
    GITHUB_STEP_SUMMARY: scratchFile('summary', '', folder),
  };
  return {
    folder,
    read: (name: string) => readFileSync(join(folder, name), 'utf8'),
    run: (script: string, env = {}, cwd = folder) =>
      promisify(execFile)('sh', ['-ec', script], { cwd, env: { ...provided, ...env } }).then(
        () => 0,
        ({ code }) => code,
      ),
  };
}

async function writeInventory(folder: string) {
  const { url } = await modernServer();
  scratchFile(
    'fleet.yaml',
    `servers:\n${['a', 'b', 'c'].map((name) => `  - { name: ${name}, url: "${url}" }\n`).join('')}`,
    folder,
  );
}

test.each([SINGLE, FLEET])('%s passes actionlint', (name) => {
  const { status, stdout, error } = spawnSync('actionlint', ['-'], { input: examples[name], encoding: 'utf8' });
  expect({ status, stdout, error }).toEqual({ status: 0, stdout: '', error: undefined });
});

test('the GitHub job fails on a finding, and lets its SARIF be uploaded', async () => {
  const { run, read } = runner();
  expect(await run(scriptOf(SINGLE, 'scan', 'scan'), { MCP_URL: (await modernServer()).url })).toBe(1);
  expect(read('output')).toBe('trusted=true\n');
  expect(read('summary')).toContain('## Findings');
  expect(readSarif(read('tmaegis.sarif')).results).not.toEqual([]);
});

test('the GitHub job uploads no SARIF after a scan that failed', async () => {
  const { run, read } = runner();
  const { url } = await mockServer((_, response) => response.writeHead(401).end());
  expect(await run(scriptOf(SINGLE, 'scan', 'scan'), { MCP_URL: url })).toBe(3);
  expect(read('output')).toBe('');
  expect(parse(examples[SINGLE]).jobs.scan.steps.find(({ uses }) => uses?.includes('upload-sarif')).if).toContain(
    "steps.scan.outputs.trusted == 'true'",
  );
});

test('the GitLab job writes the artifacts that it declares', async () => {
  const { run, folder } = runner();
  const { script, artifacts } = parse(examples['.gitlab-ci.yml'])['mcp-compliance'];
  expect(await run(script.join('\n'), { MCP_URL: (await modernServer()).url })).toBe(1);
  expect([...artifacts.paths, artifacts.reports.junit].filter((name) => !existsSync(join(folder, name)))).toEqual([]);
});

test('the matrix gates only once every shard is there', async () => {
  const { run, read, folder } = runner();
  await writeInventory(folder);
  const outcomes = [];
  for (const SHARD of ['1', '2', '3', '4']) {
    outcomes.push([
      await run(scriptOf(FLEET, 'shard', 'scan'), { SHARD }),
      await run(scriptOf(FLEET, 'merge', 'merge')),
    ]);
  }
  expect(outcomes.join(' ')).toBe('0,2 0,2 0,2 0,1');
  expect(read('summary')).toContain('on 3 servers');
});

test('the pods of the Indexed Job leave shards that merge', async () => {
  const { run, read, folder } = runner();
  await writeInventory(folder);
  const { completions, template } = parse(examples['fleet-job.yaml']).spec;
  // Installing from a tarball has a test of its own.
  const script = template.spec.containers[0].command.at(-1).replace(/^npm install .*\n/, '');
  for (let index = 0; index < completions; index += 1) {
    expect(await run(script, { JOB_NAME: 'job', JOB_COMPLETION_INDEX: String(index), HOME: folder })).toBe(0);
  }
  expect(await run(/^tmaegis report shard.*/m.exec(page)[0], {}, join(folder, 'job'))).toBe(1);
  expect(read('job/fleet.html')).toContain('<h1>3 servers</h1>');
});

test('the diff example passes while the findings stay the same', async () => {
  const { run } = runner();
  const env = { MCP_URL: (await modernServer()).url };
  expect(await run('tmaegis scan --url "$MCP_URL" -o released.json', env)).toBe(1);
  expect(await run(/^tmaegis scan .*new\.json.*\n.*/m.exec(page)[0], env)).toBe(0);
});
