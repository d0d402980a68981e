import { expect, test } from 'vitest';
import { readDockerfile } from '../../src/readers/manifests/dockerfile.ts';
import { scanFiles } from '../support/manifests.ts';

const read = (text: string) => readDockerfile({ role: 'manifest', path: 'Dockerfile', sha256: '', text });
const imageOf = (text: string) => read(text).workloads?.[0];

test.each([
  ["RUN cat << 'EOF' > /a", 'EOF'],
  ['RUN cat <<\t"END OF TEXT"', 'END OF TEXT'],
  ['RUN cat <<\\EOF', 'EOF'],
  ['RUN cat 3<<1.txt', '1.txt'],
  ['RUN <<-EOF', '\t\tEOF'],
  ['RUN <<EOF\n  EOF\nEOF \n\tEOF\neof', 'EOF'],
  ['RUN <<EOF\n# a \\', 'EOF'],
  ['RUN <<A cat && <<B cat\nB\nA', 'B'],
  ['RUN --network=none \\\n  # note\n  cat <<EOF \\\n  > /a', 'EOF'],
  ['copy --chmod=644 <<EOF /a', 'EOF'],
  ['ONBUILD RUN <<EOF', 'EOF'],
])('a here-document starts at %j', (start, end) => {
  const text = `FROM a\nUSER 1\n${start}\nUSER 2\n${end}\nUSER 3\n`;
  for (const saved of [text, text.replaceAll('\n', '\r\n')]) {
    expect(imageOf(saved)?.account.value?.uid).toBe(3);
    expect(imageOf(saved.replace('USER 3', ''))?.account.value?.uid).toBe(1);
  }
});

test.each([
  'RUN echo "<<END"',
  "RUN echo 'a <<END b'",
  'RUN echo "a \\" <<END b"',
  'RUN echo \\<<END',
  'RUN cat <<<END',
  'RUN echo $((1<<END))',
  'RUN ["cat", "<<END"]',
  "RUN echo it's <<END",
  'CMD cat <<END',
  'ENV A=b\\\\',
  '# RUN <<END \\',
])('%j takes no further line', (line) => {
  expect(imageOf(`FROM a\nUSER 1\n${line}\nUSER root`)?.account.value?.isRoot).toBe(true);
});

test.each([
  ['FROM a\nUSER 1\nUS\\\nER 0', true],
  ['FROM a\nUSER 1\\\n0', false],
  ['FROM a\nUSER 0\nRUN a \\ \n\nUSER 1', true],
  ['# note\n# escape=`\nFROM a\nUSER 0\nRUN a \\\nUSER 1', true],
  ['FROM a AS b\nUSER 1\nONBUILD USER 0', false],
  ['FROM a AS b\nUSER 1\nONBUILD USER 0\nFROM b', true],
  ['FROM a AS b\nUSER 1\nONBUILD USER 0\nFROM b\nUSER 2', false],
  ['FROM a\nRUN <<EOF\nuseradd \\\n  -r app\nEOF\nUSER app', false],
  ['FROM a\nRUN useradd -U app\nUSER app', false],
  ['FROM a\nRUN echo "useradd app" > /later.sh\nUSER app', undefined],
  ['FROM a\nRUN useradd app && usermod -ou 0 app\nUSER app', true],
  ['FROM a\nRUN useradd -o --uid=0 app && adduser app staff\nUSER app', true],
  ['FROM a\nRUN usermod -aG staff app\nUSER app', undefined],
])('whether %j runs as root', (text, isRoot) => {
  expect(imageOf(text)?.account.value?.isRoot).toBe(isRoot);
});

test.each([
  ['FROM a\nENTRYPOINT ["b"]\nCMD ["c"]', ['b', 'c']],
  ['FROM a\nCMD ["c"]\nENTRYPOINT ["b"]', ['b', 'c']],
  ['FROM a\nENTRYPOINT b\nCMD ["c"]', ['b']],
  ['FROM a AS one\nCMD ["c"]\nFROM one\nENTRYPOINT ["b"]', ['b']],
])('the command of %j', (text, words) => {
  expect(imageOf(text)?.command?.value).toEqual(words);
});

test('each line of a script is a command, cited where it stands', () => {
  const text =
    'FROM a\nRUN --network=host <<EOF\n# note\npip install \\\n  a\nb\nEOF\nCOPY <<A <<B /\nc\nA\n#!/bin/sh\nd\nB';
  expect(read(text).commands?.map(({ value, evidence }) => `${evidence.line} ${value.join(' ')}`)).toEqual([
    '2 <<EOF',
    '4 pip install a',
    '6 b',
    '12 d',
  ]);
});

test.each([
  ['COPY <<EOF /app/.env\nDB_PASSWORD=plum-orchard-4417\nEOF', 'non-compliant'],
  ['ADD <<-"EOF" /app/a.yaml\n\tdb:\n\t  password: plum-orchard-4417\n\tEOF', 'non-compliant'],
  ['RUN <<EOF\nexport DB_PASSWORD=plum-orchard-4417\nEOF', 'non-compliant'],
  ['COPY <<EOF /app/.env\nPORT=8080\nDB_PASSWORD=${DB_PASSWORD}\nEOF', 'compliant'],
])('the secrets of %j', async (lines, status) => {
  const result = await scanFiles({ Dockerfile: `FROM a\n${lines}\n` }, { args: ['--check', '6.2'] });
  expect(result.assertion('6.2/manifests-by-reference').status).toBe(status);
  expect(result.stdout).not.toContain('orchard');
});

test('the sources are those of the stages that are needed', () => {
  const hash = 'a'.repeat(64);
  const text = `FROM tools:1 AS Build
ADD --checksum=sha256:${hash} https://example.com/a.tgz ./local /
FROM unused:1 AS test
FROM scratch
COPY --from=build / /
COPY --from=0 / /
COPY --link --from="example.com/uv:1" /uv /
RUN --mount=type=cache,target=/a --mount=type=bind,From=b:2,target=/b c
ADD ["git@example.com:a/b.git#v1", "/b"]`;
  expect(imageOf(text)?.buildSources?.map(({ kind, value, digest }) => [kind, value, digest])).toEqual([
    ['image', 'example.com/uv:1', undefined],
    ['image', 'b:2', undefined],
    ['url', 'git@example.com:a/b.git#v1', undefined],
    ['image', 'tools:1', undefined],
    ['url', 'https://example.com/a.tgz', hash],
  ]);
});

test.each([
  ['# syntax=docker/dockerfile:1.7-labs\nFROM a\nCOPY --parents a b', []],
  ['# syntax=mirror.example.com/docker/dockerfile:1\nFROM a', []],
  ['# syntax=example.com/plus\nINCLUDE+ other\nFROM a', [1]],
  ['FROM a\nCOPY --form=b / /\nONBUILD RUN --as=root c', [2, 3]],
])('the gaps of %j', (text, lines) => {
  expect(read(text).gaps?.map(({ line }) => line)).toEqual(lines);
});

test.each([
  ['FROM a\nRUN <<EOF\nb\n EOF\nUSER 1', /Dockerfile:2: this here-document never ends/],
  ['FROM a\nONBUILD USR 1', /Dockerfile:2: this is not a Dockerfile instruction/],
  [`FROM a\nRUN ${'a'.repeat(70_000)}`, /Dockerfile:2: this line is over/],
  ['FROM a\n'.repeat(10_001), /limit of 10000 instructions/],
])('an invalid file is refused (%#)', (text, message) => {
  expect(() => read(text)).toThrow(message);
});

test.each([
  ['COPY --from=mirror.example.com/uv:1 /uv /', 'compliant'],
  ['COPY --from=public.example.com/uv:1 /uv /', 'undecided'],
  ['RUN --mount=from=public.example.com/uv:1,target=/uv true', 'undecided'],
  ['ADD https://public.example.com/a.tgz /', 'undecided'],
  ['ADD git@public.example.com:a/b.git#v1 /b', 'undecided'],
])('the source of %j is %s', async (line, status) => {
  const files = { Dockerfile: `FROM mirror.example.com/node:24\n${line}\nCMD ["node", "/app/a.js"]` };
  const result = await scanFiles(files, { settings: { mirrors: ['mirror.example.com'] }, args: ['--check', '8.3'] });
  expect(result.assertion('8.3/other-sources').status).toBe(status);
});
