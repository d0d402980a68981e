import fc from 'fast-check';
import { expect, test } from 'vitest';
import { scanFiles } from '../support/manifests.ts';

const SEEDED = { seed: 20_270_102, numRuns: 15 };
const word = fc.stringMatching(/^[a-z]{3,9}$/).map((text) => `zz${text}`);

/** `addition` gives the line that takes the place of one `@`; `exempt` does so with a name that is exempt. */
interface Format {
  name: string;
  text: (user: string) => string;
  addition(name: string, value: string): string;
  exempt(name: string, value: string): string;
}

const FORMATS: Format[] = [
  {
    name: 'compose.yaml',
    text: (user) => `@
services:
  orders:
    @
    image: orders:1
    user: "${user}"
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges, apparmor=docker-default]
    networks: [inner]
    deploy:
      replicas: 1
      @
    volumes:
      - type: tmpfs
        target: /tmp
        @
    @
networks:
  inner:
    internal: true
    @
`,
    addition: (name, value) => `${name}: ${value}`,
    exempt: (name, value) => `x-${name}: ${value}`,
  },
  {
    name: 'orders.service',
    text: (user) => `[Unit]
@
[Service]
@
ExecStart=/opt/orders/server
User=${user}
NoNewPrivileges=yes
CapabilityBoundingSet=
ProtectSystem=strict
ProtectHome=yes
@
PrivateNetwork=yes
[Install]
@
[Other]
@
`,
    addition: (name, value) => `${name}=${value}`,
    exempt: (name, value) => `X-${name}=${value}`,
  },
  {
    name: 'Dockerfile',
    text: (user) => `FROM a AS build\n@\nFROM b\n@\nUSER ${user}\n@\n`,
    addition: (name, value) => `${['RUN', 'COPY', 'ADD', 'ONBUILD RUN'][value.length % 4]} --${name}=${value} a b`,
    exempt: (name, value) => `LABEL ${name}=${value}`,
  },
];

async function judged({ name, text }: Format, user: string, line = '', place = 0) {
  const places = text(user).split('@').length - 1;
  let index = 0;
  const filled = text(user).replaceAll('@', () => (index++ === place % places ? line : ''));
  const result = await scanFiles({ [name]: filled }, { declare: { gateway: true }, args: ['--check', '9.1,9.2,6.3'] });
  return { passes: result.assertionsThatAre('compliant'), breaches: result.assertionsThatAre('non-compliant') };
}

test.each(FORMATS)('in $name, an unknown setting leaves no pass, unless it is exempt', async (format) => {
  const { passes } = await judged(format, '1000');
  expect(passes).toContain('9.1/non-root');
  const holds = async (name: string, value: string, place: number) => {
    expect((await judged(format, '1000', format.addition(name, value), place)).passes).toEqual([]);
    expect((await judged(format, '1000', format.exempt(name, value), place)).passes).toEqual(passes);
  };
  await fc.assert(fc.asyncProperty(word, word, fc.nat(), holds), SEEDED);
});

test.each(FORMATS)('in $name, an unknown setting hides no breach', async (format) => {
  const { breaches } = await judged(format, '0');
  expect(breaches).toContain('9.1/non-root');
  const holds = async (name: string, value: string, place: number) => {
    expect((await judged(format, '0', format.addition(name, value), place)).breaches).toEqual(breaches);
  };
  await fc.assert(fc.asyncProperty(word, word, fc.nat(), holds), SEEDED);
});
