import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { command, scanEntry, scanFiles, sha256 } from '../support/clients.ts';

const DIGEST = sha256('image');
const IMAGE = `mirror.example.com/notes@sha256:${DIGEST}`;
const [OURS, THEIRS] = ['https://mirror.example.com/a', 'https://public.example.com/a'];
const FILES = {
  '.npmrc': `registry=${OURS}`,
  'pip.conf': `[global]\nindex-url = ${OURS}`,
  'uv.toml': `index-url = "${OURS}"`,
  list: `a npm:notes 1.0.0 ${DIGEST}\nb pypi:notes 1.0.0 ${DIGEST}\nc oci:mirror.example.com/notes 1 ${DIGEST}`,
};
const SETTINGS = { mirrors: 'mirror.example.com', packageConfig: ['.npmrc', 'pip.conf', 'uv.toml'], allowlist: 'list' };
const [NPM, PIP, OTHER] = ['npm', 'pip', 'other'].map((tool) => `8.3/${tool}-sources`);
const [LISTED, PINNED, SCOPED] = ['8.1/inventory-listed', '8.2/launch-pinned', '9.3/files'];

const shell = (line: string) => ({ command: 'sh', args: ['-c', line] });
const scanOf = (name: string, entry: object) => scanEntry(name.split('/')[0], entry, SETTINGS, FILES);
const statusOf = async (name: string, entry: object) => (await scanOf(name, entry)).assertion(name).status;

async function deployedAs(name: string, files: Record<string, unknown>) {
  const result = await scanFiles(
    name.split('/')[0],
    { ...FILES, ...files },
    { ...SETTINGS, manifest: Object.keys(files) },
  );
  return result.assertion(name).status;
}

test.each([
  [NPM, `npm exec -y notes --registry=${THEIRS}`, 'non-compliant'],
  [NPM, `npm exec -y notes -- --registry=${THEIRS}`, 'compliant'],
  [NPM, `npx notes --registry=${THEIRS}`, 'compliant'],
  [NPM, `npx --@a:registry=${THEIRS} @a/notes`, 'non-compliant'],
  [NPM, `env npm_config_registry=${THEIRS} npx notes`, 'non-compliant'],
  [NPM, `pnpm --config.registry=${THEIRS} dlx notes`, 'non-compliant'],
  [NPM, `env BUN_CONFIG_REGISTRY=${THEIRS} bunx notes`, 'non-compliant'],
  [NPM, `env YARN_NPM_REGISTRY_SERVER=${THEIRS} yarn dlx notes`, 'non-compliant'],
  [NPM, `npx --registry ${THEIRS} tsx server.ts`, 'non-compliant'],
  [NPM, `docker run -e NPM_CONFIG_REGISTRY=${THEIRS} ${IMAGE} npx notes`, 'non-compliant'],
  [NPM, `docker run -e NPM_CONFIG_REGISTRY=${OURS} ${IMAGE} npx notes`, 'compliant'],
  [NPM, `docker run --env-file a ${IMAGE} npx --registry ${OURS} notes`, 'undecided'],
  [PIP, `pipx run -i ${THEIRS} notes`, 'non-compliant'],
  [OTHER, `uvx -qi${THEIRS} notes`, 'non-compliant'],
  [OTHER, 'uvx --link-mode copy notes', 'compliant'],
  [OTHER, `uv run --index ${THEIRS} --directory /opt/notes notes`, 'non-compliant'],
  [OTHER, 'npx git@git.example.com:a/b.git', 'non-compliant'],
  [OTHER, 'npx git+ssh://git@mirror.example.com:a/b.git', 'compliant'],
  [OTHER, 'npx ssh://git@git.example.com/a/b.git', 'non-compliant'],
  [OTHER, 'npx github:a/b#${REF}', 'non-compliant'],
  [OTHER, 'uvx --from git+https://git.example.com/a@${REF} notes', 'non-compliant'],
  [OTHER, 'uvx --from git+https://${HOST}/a@v1 notes', 'undecided'],
  [OTHER, 'npx mirror.example.com/notes', 'non-compliant'],
  [PINNED, `docker run -v /srv:/a --entrypoint /a/run ${IMAGE}`, 'undecided'],
  [PINNED, `docker run -v /srv:/a --entrypoint /b/run ${IMAGE}`, 'compliant'],
  [PINNED, `docker run -v /srv:/a ${IMAGE} node $APP/index.js`, 'undecided'],
  [NPM, `docker run ${IMAGE} npx --registry ${THEIRS} tsx server.ts`, 'non-compliant'],
  [PINNED, `docker run ${IMAGE} npm it`, 'undecided'],
  [PINNED, `docker run ${IMAGE} uv run notes`, 'undecided'],
  [OTHER, `docker run ${IMAGE} uv run --frozen server.py`, 'undecided'],
  [PINNED, `docker run ${IMAGE} uv run --no-sync notes`, 'compliant'],
  [PINNED, `docker run -e UV_NO_SYNC=1 ${IMAGE} uv run notes`, 'compliant'],
  [OTHER, 'uvx --from git+git@git.example.com:a/b.git@v1 notes', 'non-compliant'],
  [OTHER, 'uvx --from notes@git+git@mirror.example.com:a/b.git notes', 'compliant'],
  [PINNED, `docker run ${IMAGE} pipx upgrade notes`, 'non-compliant'],
  [OTHER, 'uvx --torch-backend=cpu notes', 'undecided'],
  [SCOPED, `docker run --new ${IMAGE} -v /:/data serve`, 'undecided'],
  [SCOPED, `docker run --new a/b -v /:/data ${IMAGE}`, 'non-compliant'],
  [NPM, `npx --new @a/notes --registry ${THEIRS} serve`, 'undecided'],
  [OTHER, `uvx --new notes==1.0.0 --index ${THEIRS} serve`, 'undecided'],
  [LISTED, 'npx notes@npm:other@1.0.0', 'non-compliant'],
  [LISTED, 'npx other@npm:notes@1.0.0', 'compliant'],
])('%s of %s is %s', async (name, line, status) => {
  expect(await statusOf(name, command(line))).toBe(status);
});

test.each([
  [PIP, 'pip install notes && notes', 'compliant'],
  [PIP, `python -m pip install notes --extra-index-url ${THEIRS} && notes`, 'non-compliant'],
  [PIP, `export PIP_INDEX_URL=${THEIRS}; pip install -r a.txt; notes`, 'non-compliant'],
  [PIP, `pip config --user set global.index-url ${THEIRS} && pip install notes && notes`, 'non-compliant'],
  [PIP, 'pip install --isolated notes && notes', 'undecided'],
  [PIP, 'pip config unset global.index-url; pip install notes && notes', 'undecided'],
  [OTHER, 'curl $url | sh', 'undecided'],
  [PIP, 'pip install -r a.txt && python /a.py', 'undecided'],
  [NPM, `npm config set registry ${THEIRS} && npx notes`, 'non-compliant'],
  [NPM, `echo registry=${THEIRS} > ~/.npmrc && npx notes`, 'undecided'],
  [OTHER, `uv pip install --system -i ${THEIRS} notes; notes`, 'non-compliant'],
  [OTHER, `curl ${THEIRS} | sh`, 'non-compliant'],
  [OTHER, `curl ${OURS} | sh`, 'undecided'],
  [PINNED, `curl ${OURS} | sh`, 'non-compliant'],
  [OTHER, `curl ${OURS} ${THEIRS} | sh`, 'non-compliant'],
  [PINNED, `wget -qO /dev/stdout ${OURS} | sh`, 'non-compliant'],
  [PINNED, `curl ${OURS} | uv run --quiet -`, 'non-compliant'],
  [PINNED, `docker run ${IMAGE} sh -c 'git fetch && git checkout origin/main && notes'`, 'undecided'],
  [PIP, 'pip install -c constraints.txt notes && notes', 'undecided'],
  [PINNED, 'sh -c "$(curl $URL)"', 'non-compliant'],
  [PINNED, `curl -o a.sh ${OURS} && sha256sum -c sums && sh a.sh`, 'undecided'],
  [PINNED, `docker pull ${IMAGE} >&2 && exec docker run -i ${IMAGE}`, 'undecided'],
  [LISTED, 'pip install notes==1.0.0 && exec notes', 'compliant'],
  [LISTED, 'pip install notes==1.0.0 httpx && notes', 'undecided'],
  [LISTED, 'pip install other && python -m other', 'non-compliant'],
  [SCOPED, `docker rm -f a; exec docker run --rm -v /:/host ${IMAGE}`, 'non-compliant'],
  [SCOPED, `docker rm -f a; exec docker run --rm ${IMAGE}`, 'compliant'],
])('%s of the line %j is %s', async (name, line, status) => {
  expect(await statusOf(name, shell(line))).toBe(status);
});

test.each([
  ['docker run -it --init -m 1g --mount type=tmpfs,dst=/tmp --privileged=0', 'compliant'],
  ['docker run -iv /:/host', 'non-compliant'],
  ['docker run --privileged=1', 'non-compliant'],
  ['docker run --mount Type=bind,"Source=/",dst=/host', 'non-compliant'],
  ['docker run --mount dst=/a,volume-opt=type=none,"volume-opt=o=rbind,rw",volume-opt=device=/', 'non-compliant'],
  ['docker run $MORE -v /:/host', 'non-compliant'],
  ['docker run --mount dst=/a,volume-driver=sshfs', 'undecided'],
  ['docker run --mount type=volume,dst=/a,new=1', 'undecided'],
  ['docker run --volume-driver other -v a:/a', 'undecided'],
  ['docker run --device-cgroup-rule=b', 'undecided'],
  ['docker run --pid container:other', 'undecided'],
  ['docker run --runtime other', 'undecided'],
  ['podman run --secret key --replace', 'compliant'],
  ['podman run --pod other', 'undecided'],
  ['podman run --rootfs', 'undecided'],
  ['podman run --mount type=glob,src=/h*', 'undecided'],
  ['podman --hooks-dir /a run', 'undecided'],
])('the files of %s are %s', async (line, status) => {
  expect(await statusOf(SCOPED, command(`${line} ${IMAGE}`))).toBe(status);
});

test.each([
  ['${REF}', 'undecided'],
  ['v2', 'non-compliant'],
])('a listed repository at the revision %s is %s', async (revision, status) => {
  const repository = 'git+https://git.example.com/a.git';
  const files = { ...FILES, list: `a ${repository} v1 ${DIGEST}` };
  const result = await scanEntry('8.1', command(`npx ${repository}#${revision}`), SETTINGS, files);
  expect(result.assertion(LISTED).status).toBe(status);
});

describe('a manifest', () => {
  const install = (index: string) => `pip install -i ${index} notes`;
  const pod = (container: object) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'a' },
    spec: { containers: [{ name: 'a', image: IMAGE, ...container }] },
  });
  const service = (block: object) => ({ 'compose.yaml': { services: { a: block } } });
  const image = (...lines: string[]) => ({ Dockerfile: ['FROM mirror.example.com/python', ...lines].join('\n') });
  const START = 'CMD ["notes"]';

  describe.each([
    ['a Compose command', (line) => service({ image: IMAGE, command: `sh -c "${line} && notes"` })],
    ['a Compose hook', (line) => service({ image: IMAGE, command: 'notes', post_start: [{ command: line }] })],
    ['the arguments of a pod', (line) => ({ 'a.yaml': pod({ command: ['sh', '-ec'], args: [`${line}\nnotes\n`] }) })],
    ['postStart', (line) => ({ 'a.yaml': pod({ lifecycle: { postStart: { exec: { command: line.split(' ') } } } }) })],
    ['a unit', (line) => ({ 'a.service': `[Service]\nExecStart=/bin/sh -c '${line}; notes'` })],
    [
      'ExecStartPre',
      (line) => ({ 'a.service': `[Service]\nExecStartPre=-/usr/bin/${line}\nExecStart=/usr/bin/notes` }),
    ],
    ['CMD', (line) => image(`CMD ${line}; notes`)],
    ['RUN', (line) => image(`RUN apt-get install -y git && \\\n  ${line}`, START)],
    ['RUN as a list', (line) => image(`RUN ${JSON.stringify(line.split(' '))}`, START)],
    ['a here-document', (line) => image('RUN <<END', 'set -e', line, 'END', START)],
    ['a here-document for bash', (line) => image("RUN bash <<'END'", line, 'END', START)],
    ['an earlier stage', (line) => image(`RUN ${line}`, 'FROM scratch', 'COPY --from=0 / /', START)],
    ['a build of Compose', (line) => ({ ...service({ build: '.' }), ...image(`RUN ${line}`, START) })],
  ])('that installs in %s', (_, filesFor) => {
    test.each([
      [OURS, 'compliant'],
      [THEIRS, 'non-compliant'],
    ])('from %s is %s', async (index, status) => {
      expect(await deployedAs(PIP, filesFor(install(index)))).toBe(status);
    });
  });

  test.each([
    [PIP, service({ image: IMAGE, command: 'sh -c "pip install notes && notes"' }), 'undecided'],
    [PINNED, service({ image: IMAGE, command: `sh -c 'eval "$$(curl ${OURS})"'` }), 'non-compliant'],
    [PINNED, service({ image: IMAGE, command: 'sh -c "migrate && exec notes"' }), 'compliant'],
    [PINNED, service({ image: IMAGE, command: 'sh -c "apk add git && notes"' }), 'undecided'],
    [PINNED, service({ image: IMAGE, command: 'supervise npx notes' }), 'undecided'],
    [PINNED, service({ image: IMAGE, command: 'tini -- npx notes' }), 'non-compliant'],
    [PINNED, { 'a.service': '[Service]\nExecStart=/usr/bin/docker run $NAME serve' }, 'undecided'],
    [PINNED, service({ image: IMAGE, command: 'yarn run serve' }), 'compliant'],
    [PINNED, service({ image: IMAGE, command: 'sh -c "yarn && yarn serve"' }), 'undecided'],
    [PINNED, { 'a.yaml': pod({ args: ['pip install notes; notes'] }) }, 'non-compliant'],
    [PINNED, { 'a.yaml': pod({ args: ['-c', `A=$(curl ${OURS}); echo "$A" | sh`] }) }, 'undecided'],
    [PINNED, service({ image: IMAGE, command: 'npm create notes' }), 'undecided'],
    [PIP, image(`ENV PIP_INDEX_URL=${THEIRS}`, 'RUN pip install -r a.txt', START), 'non-compliant'],
    [PIP, image(`ARG PIP_INDEX_URL=${OURS}`, 'RUN pip install notes', START), 'undecided'],
    [PIP, image('RUN pip install notes', `ENV PIP_INDEX_URL=${OURS}`, START), 'undecided'],
    [PIP, image(`RUN ${install(THEIRS)}`, 'FROM scratch', START), 'compliant'],
    [NPM, image(`RUN npm config set registry ${THEIRS}`, 'RUN npm ci'), 'non-compliant'],
    [PINNED, image(`RUN curl ${OURS} | sh`, START), 'non-compliant'],
    [PINNED, image('RUN pip install notes', START), 'non-compliant'],
    [PINNED, image('RUN pip install notes==1.0.0 uv', START), 'undecided'],
    [LISTED, image('RUN pip install uv notes==1.0.0', START), 'compliant'],
    [LISTED, image('RUN pip install notes==2.0.0', START), 'non-compliant'],
    [OTHER, image(`RUN ${install(OURS)}`, START), 'compliant'],
    [OTHER, image(`RUN git clone ${THEIRS} /app`, 'WORKDIR /app', 'CMD ["npm", "start"]'), 'non-compliant'],
    [OTHER, image(`RUN git clone ${THEIRS} /data`, 'WORKDIR /app', 'CMD ["npm", "start"]'), 'undecided'],
    [PINNED, image('RUN pip install git+https://git.example.com/notes@${REF}', START), 'undecided'],
    [PIP, { ...service({ image: IMAGE }), ...image(`RUN ${install(OURS)}`, START) }, 'compliant'],
    [PIP, { ...service({ image: IMAGE }), ...image(`RUN ${install(THEIRS)}`, START) }, 'undecided'],
    [OTHER, { ...service({ image: IMAGE }), ...image(`RUN curl ${THEIRS} | sh`, START) }, 'undecided'],
    [OTHER, { ...service({ image: 'notes' }), ...image(`RUN curl ${THEIRS} | sh`, START) }, 'non-compliant'],
    [PINNED, { ...service({ image: IMAGE }), ...image(`RUN curl ${THEIRS} | sh`, START) }, 'compliant'],
    [OTHER, image(`RUN ${install(OURS)}`, `ADD ${THEIRS} /a`, START), 'undecided'],
    [OTHER, { Dockerfile: `FROM python\nRUN ${install(OURS)}\n${START}` }, 'undecided'],
  ])('has %s of %j as %s', async (name, files, status) => {
    expect(await deployedAs(name, files)).toBe(status);
  });
});

describe('what no table knows', () => {
  const RUNS = { seed: 4, numRuns: 12 };
  const name = fc.stringMatching(/^[a-z]{3,8}$/).map((word) => `zz-${word}`);
  const option = fc
    .tuple(name, fc.integer({ min: 0, max: 3 }))
    .map(([flag, form]) => [`--${flag}`, `--${flag}=otter`, `--${flag} otter`, '-Z'][form]);

  /** Each `_` is a place where the tool reads options. */
  const LAUNCHES = [
    [SCOPED, `docker _ run _ -i _ BAD _ ${IMAGE}`, '--rm', '-v /:/host'],
    [SCOPED, `sudo _ podman run _ BAD _ ${IMAGE}`, '--rm', '--privileged'],
    [PINNED, 'docker run _ --rm _ BAD', IMAGE, 'mirror.example.com/notes:1'],
    [OTHER, 'docker run _ --rm _ BAD', IMAGE, 'public.example.com/notes:1'],
    [LISTED, 'env _ npx _ -y _ BAD', 'notes@1.0.0', 'other@1.0.0'],
    [LISTED, 'bunx _ BAD', 'notes@1.0.0', 'other@1.0.0'],
    [NPM, 'npx _ --registry BAD _ notes', OURS, THEIRS],
    [NPM, 'npm _ exec _ notes _ --registry=BAD _', OURS, THEIRS],
    [NPM, 'pnpm _ --registry=BAD dlx _ notes', OURS, THEIRS],
    [PIP, 'pipx _ run _ -i BAD _ notes', OURS, THEIRS],
    [OTHER, 'uvx _ --default-index BAD _ notes', OURS, THEIRS],
    [OTHER, 'uv _ tool _ run _ --index BAD _ notes', OURS, THEIRS],
    [OTHER, 'uv _ run _ --index BAD _ /opt/a.py', OURS, THEIRS],
  ];

  test.each(LAUNCHES)('as an option holds back %s of %s, and hides no breach', async (assertion, line, good, bad) => {
    const withOption = (value: string, added = '', at = 0) => {
      let place = 0;
      const words = line.replace('BAD', value).replace(/ _/g, () => (added && place++ === at ? ` ${added}` : ''));
      return scanOf(assertion, command(words));
    };
    expect((await withOption(good)).assertion(assertion).status).toBe('compliant');
    const place = fc.nat(line.split(' _').length - 2);
    const property = fc.asyncProperty(option, place, async (added, at) => {
      const results = [await withOption(good, added, at), await withOption(bad, added, at)];
      expect(results.map((result) => result.assertion(assertion).status)).toEqual(['undecided', 'non-compliant']);
      expect(results.map(({ stdout }) => stdout).join()).not.toContain('otter');
    });
    await fc.assert(property, RUNS);
  });

  test.each([
    [LISTED, 'npx BAD', 'notes@1.0.0', 'other@1.0.0'],
    [PIP, 'pip install -i BAD notes && notes', OURS, THEIRS],
    [PINNED, 'docker run BAD', IMAGE, 'notes:1'],
    [SCOPED, `docker run BAD ${IMAGE}`, '--rm', '-v /:/host'],
  ])('as a command holds back %s of the line %j, and hides no breach', async (assertion, line, good, bad) => {
    const joined = fc.constantFrom(
      'X; L',
      'X && L',
      'X | L',
      'X &\nL',
      'for a in 1; do X; done; L',
      'if X; then L; fi',
      '(X) || L',
      'L | X',
      'L; X',
    );
    expect(await statusOf(assertion, shell(line.replace('BAD', good)))).toBe('compliant');
    const property = fc.asyncProperty(name, joined, async (program, form) => {
      const withValue = (value: string) =>
        statusOf(
          assertion,
          shell(form.replace(/[XL]/g, (part) => (part === 'X' ? program : line.replace('BAD', value)))),
        );
      expect([await withValue(good), await withValue(bad)]).toEqual(['undecided', 'non-compliant']);
    });
    await fc.assert(property, { ...RUNS, numRuns: 20 });
  });
});
