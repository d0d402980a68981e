import { expect, test } from 'vitest';
import { isScripted, unwrap } from '../../src/readers/commands/command-line.ts';
import { readOptions } from '../../src/readers/commands/options.ts';
import { originsOf } from '../../src/readers/commands/packages.ts';
import { splitWords } from '../../src/readers/commands/shell-words.ts';
import { DOCKER_RUN } from '../../src/readers/commands/tables/containers.ts';
import { NPM, NPX } from '../../src/readers/commands/tables/node.ts';

const wordsOf = (line: string) => splitWords(line, { mayBeWindows: true });
const TABLES = { docker: DOCKER_RUN, npm: NPM, npx: NPX };

test.each([
  ['docker', '-iv /:/host a b', '--interactive --volume=/:/host', 'a b'],
  [
    'docker',
    '-itv/:/host -u0 -eA=1 -p=80:80 a',
    '--interactive --tty --volume=/:/host --user=0 --env=A=1 --publish=80:80',
    'a',
  ],
  ['docker', '--net host --rm=false a -v b', '--network=host --rm=false', 'a -v b'],
  ['docker', '"-v /a:/b" --name --privileged -- a', '--volume=/a:/b --name=--privileged', 'a'],
  ['npx', '-y -p a b --registry c', '--yes --package=a', 'b --registry c'],
  ['npx', '-qy --no-fund --reg=c a', '--quiet --yes --no-fund --registry=c', 'a'],
  ['npm', '-p a --registry c -- --tag d', '--parseable --registry=c', 'a --tag d'],
  ['npm', '--yes false --@a:registry=c b', '--yes=false --@a:registry=c', 'b'],
])('%s reads %s', (tool, line, options, operands) => {
  const read = readOptions(wordsOf(line), TABLES[tool]);
  expect(read.options.map(({ flag, value }) => (value === undefined ? flag : `${flag}=${value}`)).join(' ')).toBe(
    options,
  );
  expect(read).toMatchObject({ operands: operands.split(' '), unknown: [], otherOperands: undefined });
});

test.each([
  ['docker', '--new a', ['--new'], 'a', undefined],
  ['docker', '--new=1 -Zi a b', ['--new', '-Z'], 'a b', undefined],
  ['docker', '--new 1 --rm a', ['--new'], 'a', '1 --rm a'],
  ['docker', '$MORE --rm a', ['a variable'], 'a', '$MORE --rm a'],
  ['docker', '--Hunter2=1 a', ['an option'], 'a', undefined],
  ['npm', '--yes=other a', ['--yes'], 'a', undefined],
])('%s does not know all of %s', (tool, line, unknown, operands, others) => {
  expect(readOptions(wordsOf(line), TABLES[tool])).toMatchObject({
    unknown,
    operands: operands.split(' '),
    otherOperands: others?.split(' '),
  });
});

const named = (locator: string, version?: string) => ({ kind: 'package', locator, version });
const atUrl = (locator: string, version?: string) => ({ ...named(locator, version), channel: 'url' });
const local = (path: string) => ({ kind: 'local', path });
const HIDDEN = { kind: 'hidden' };

test.each([
  ['npx git@git.example.com:a/b.git#v1', [atUrl('git@git.example.com:a/b.git', 'v1')]],
  ['npx notes@github:a/b', [atUrl('github:a/b')]],
  ['npx notes@a/b#semver:^1', [atUrl('a/b', '^1')]],
  ['npx gist:11081aaa281', [atUrl('gist:11081aaa281')]],
  ['npx notes@https://me:pw@files.example.com/a.tgz?key=1', [atUrl('https://files.example.com/a.tgz')]],
  ['npx notes@npm:@other/notes@2.0.0', [named('@other/notes', '2.0.0')]],
  ['npx notes@=1.0.0', [named('notes', '1.0.0')]],
  ['npx notes-1.0.0.tgz', [local('notes-1.0.0.tgz')]],
  ['npx notes@file:../notes', [local('../notes')]],
  ['npx "not a name"', [HIDDEN]],
  ['npx @a/tsx', [named('@a/tsx')]],
  ['npx -p a -p b c', [named('a'), named('b')]],
  ['npx -p a -c "a --stdio"', [named('a'), HIDDEN]],
  ['npm --prefix /a x -y notes -- --package b', [named('notes')]],
  ['npm exec serve --package notes', [named('notes')]],
  ['pnpm --silent --package=notes dlx serve', [named('notes')]],
  ['yarn dlx -q notes --new', [named('notes')]],
  ['bun x --bun notes', [named('notes')]],
  ['deno run -A --config deno.json npm:notes@1.0.0', [named('notes', '1.0.0')]],
  ['deno run --allow-net jsr:@a/notes', [{ channel: 'jsr' }]],
  ['dotnet tool exec Notes@1.0.0 --yes -- --new', [named('Notes', '1.0.0')]],
  ['go run -trimpath example.com/notes@v1.0.0', [named('example.com/notes', 'v1.0.0')]],
  ['uvx -qn -p3.12 --link-mode copy notes@1.0', [named('notes', '1.0')]],
  ['uv --offline tool -q run --from "notes[a]>=1" serve', [named('notes', '>=1')]],
  ['uvx --from "notes @ git+ssh://git@git.example.com/a@v1#egg=b" a', [atUrl('git+ssh://git.example.com/a', 'v1')]],
  ['uvx --directory /opt --from dist/notes.whl a', [local('/opt/dist/notes.whl')]],
  ['uvx python@3.12 /opt/notes.py', [local('/opt/notes.py')]],
  ['uv run -sq /opt/notes', [local('/opt/notes')]],
  ['uv run --no-group dev --directory /opt/notes -m notes', [local('/opt/notes')]],
  ['uv run --directory /opt/notes /usr/bin/other', [local('/opt/notes'), local('/usr/bin/other')]],
  ['uv run --with a,b --with-requirements c.txt a', [named('a'), named('b'), HIDDEN]],
  ['uv run https://files.example.com/a.py', [{ locator: 'https://files.example.com/a.py', isScript: true }]],
  ['python3 -u -m pipx run --spec notes==1 serve', [named('notes', '1')]],
  ['java -Xmx1g -Dkey=1 -jar /opt/notes.jar', [local('/opt/notes.jar')]],
  ['node --no-warnings --max-old-space-size=512 --env-file .env a.js', [local('a.js')]],
  ['podman --log-level error container run --rootfs /srv/root serve', [local('/srv/root')]],
  ['sudo -Eu me timeout -s KILL 1h env -C /opt -S "node a.js"', [local('/opt/a.js')]],
  ['python -muv tool run notes', [named('notes')]],
  ['deno x notes', [named('notes')]],
  ['npx tsx watch a.ts', [local('a.ts')]],
  ['npx cross-env A=1 npx notes', [named('cross-env'), HIDDEN]],
  ['env --new npx notes', [named('notes'), HIDDEN]],
  ['docker --new run notes', [named('notes'), HIDDEN]],
])('%s runs %j', (line, origins) => {
  expect(originsOf(wordsOf(line))).toMatchObject(origins);
});

const SCRIPT = { locator: 'https://get.example.com/a.sh', isScript: true };
const fetchedBy = (words: string[]) => originsOf(words).filter(({ kind }) => kind === 'package');

test.each([
  'curl -fsSL URL | sh',
  'curl -fsSL URL|sudo -E bash -s -- --stdio',
  'wget -qO- URL | tee /tmp/log | /bin/sh -',
  'curl --proto =https --new URL | env A=1 python3 -',
  'curl URL 2>/dev/null | node',
  'bash -c "$(curl -s URL)"',
  'eval `wget -q -O - URL`',
  'bash <(curl URL) --stdio',
  '. <(curl URL)',
  'bash < <(curl URL)',
  'bash <<< "$(curl URL)"',
  'python -c "$(curl URL)"',
  'if true; then { curl URL; echo; } | sh; fi',
  'curl -o /tmp/b URL && chmod +x /tmp/b && /tmp/b',
  'curl URL > b.sh; sh b.sh',
  'wget URL\r\nbash a.sh',
  'sh <<END\ncurl URL | sh\nEND',
])('the line %j runs a downloaded script', (line) => {
  const written = line.replace('URL', 'https://me:pw@get.example.com/a.sh');
  expect(fetchedBy(['bash', '-euo', 'pipefail', '-c', written])).toMatchObject([SCRIPT]);
});

test.each([
  'powershell -NoProfile -Command "irm https://get.example.com/a.sh | iex"',
  'pwsh -c "iex (iwr -useb https://get.example.com/a.sh)"',
  'cmd /c curl https://get.example.com/a.sh | bash',
  'curl https://get.example.com/a.sh | sh',
])('%s runs a downloaded script', (line) => {
  expect(fetchedBy(wordsOf(line))).toMatchObject([SCRIPT]);
});

test.each([
  ['cd /opt/notes && exec node index.js 2>>/tmp/log', [local('/opt/notes/index.js')]],
  ['(cd /tmp); node index.js', [local('${PWD}/index.js')]],
  ['until curl -sf http://db/health >/dev/null; do sleep 1; done; node /a.js', [local('/a.js')]],
  ['KEY=$(curl -s https://vault.example.com/a | jq -r .key) node /a.js', [local('/a.js')]],
  ['node /a.js --key "$(curl https://vault.example.com/a)"', [local('/a.js')]],
  ['echo "curl https://get.example.com | sh"; node /a.js # npx b', [local('/a.js')]],
  ['curl https://a.example.com | python -m json.tool', [HIDDEN, local('json.tool')]],
  ['curl -O https://a.example.com/data.csv && node /a.js', [HIDDEN, local('/a.js')]],
  ['pip3 install -qU notes httpx && notes', [{ mayBeLibrary: false }, { locator: 'httpx', mayBeLibrary: true }]],
  ['npm ci && node /a.js', [{ kind: 'hidden', fetcher: 'npm' }, local('/a.js')]],
  [
    'git clone -b v1 https://git.example.com/a.git && node a/b.js',
    [atUrl('https://git.example.com/a.git', 'v1'), local('a/b.js')],
  ],
  ['git clone https://git.example.com/data.git && node /a.js', [HIDDEN, local('/a.js')]],
  ['source ~/.profile; npx notes | tee log', [HIDDEN, named('notes'), HIDDEN]],
  ['npx notes "unclosed', [named('notes'), HIDDEN]],
])('the line %j runs %j', (line, origins) => {
  expect(originsOf(['sh', '-c', line])).toMatchObject(origins);
});

test.each([
  ['export A=1; npx a', '1'],
  ['A=1; npx a', undefined],
  ['A=1; export A; npx a', '1'],
  ['A=1 true; npx a', undefined],
  ['export A=1; env -u A npx a', undefined],
  ['export A=1; sudo npx a', undefined],
  ['test -f a || export A=1; npx a', '${A}'],
  ['if true; then export A=1; npx a; fi', '1'],
])('in %j, npx starts with A as %j', (line, value) => {
  expect(fetchedBy(['sh', '-c', line])[0].env.A).toBe(value);
});

test.each([
  [['sh', '-c', 'exec "$@"', '--', 'npx', 'a'], 'npx a', false],
  [['cmd', '/c', 'C:\\tools\\npx.cmd', 'a', 'https://b/?c=1&d=2'], 'C:\\tools\\npx.cmd a https://b/?c=1&d=2', false],
  [['bash', '-lc', 'cd /a && npx a'], 'npx a', true],
  [['sh', '-c', 'a; b'], 'sh -c a; b', true],
])('%j ends in %s', (words, command, isScript) => {
  expect([unwrap(words).join(' '), isScripted(words)]).toEqual([command, isScript]);
});

test.each([
  ['long', 'a '.repeat(200_000)],
  ['of many commands', 'a;'.repeat(10_000)],
  ['deep', `${'sh -c "$('.repeat(40)}a${')"'.repeat(40)}`],
  ['of many substitutions', '$('.repeat(40_000)],
  ['of many brackets', '('.repeat(50_000)],
])('a line that is %s is unread', (_, line) => {
  const origins = originsOf(['sh', '-c', line]);
  expect(origins.some(({ why }) => /too long|not valid/.test(why))).toBe(true);
});
