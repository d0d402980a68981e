/** Each planted fault is scanned again under every other value of each declaration that its check looks at. */
import { expect, test } from 'vitest';
import { scanExample } from '../../support/example.ts';
import { FAULTS } from '../../support/faults/index.ts';
import { checkOf } from '../../support/reference.ts';

const OTHER_VALUES = {
  replicas: [1, 3],
  credentials: [[]],
  firstParty: [['another']],
  loggedAs: [['another']],
  workloads: [['another']],
  otherListeners: [[1]],
  taskCleanup: [1],
  fileConfinement: ['mounts', 'mac', 'acl', 'other'],
  capabilityGate: ['server', 'gateway', 'host'],
};

/** Findings that are inferred from an absence, and the declarations that explain it: `fault key=value`. */
const EXPLAINED: string[] = [];

test.for(Object.keys(FAULTS))('no declaration hides the fault %s', async (fault, { skip }) => {
  const ids = [checkOf(fault), FAULTS[fault].showsWith];
  const read = new Map<string, unknown>();
  const watch = ({ settings }) => {
    settings.declare = new Proxy(settings.declare, {
      get: (declared, key) => read.set(String(key), declared[key]).get(String(key)),
      getOwnPropertyDescriptor(declared, key) {
        read.set(String(key), declared[key]);
        return Reflect.getOwnPropertyDescriptor(declared, key);
      },
    });
  };
  const found = await scanExample(ids, watch, { faults: [fault] });
  skip(found.assertion(fault)?.status !== 'non-compliant', 'only an attestation shows this fault');

  const hiding: string[] = [];
  for (const [key, usual] of read) {
    for (const value of (OTHER_VALUES[key] ?? [true, false]).filter((other) => other !== usual)) {
      const declare = ({ settings }) => Object.assign(settings.declare, { [key]: value });
      const { status } = (await scanExample(ids, declare, { faults: [fault] })).assertion(fault) ?? {};
      if (status !== 'non-compliant') hiding.push(`${fault} ${key}=${value}`);
    }
  }
  expect(hiding).toEqual(EXPLAINED.filter((entry) => entry.startsWith(`${fault} `)));
});
