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
  idleFilters: [[]],
  // Any other name is in no manifest, which is a usage error.
  workloads: [['reference']],
  otherListeners: [[1]],
  taskCleanup: [1],
  fileConfinement: ['mounts', 'mac', 'acl', 'other'],
  capabilityGate: ['server', 'gateway', 'host'],
};

/** Findings that are inferred, not observed, and the declarations that take the ground from them: `fault key=value`. */
const EXPLAINED = [
  // The host's gate stands in front of the server, where no probe passes it.
  '1.3/staged-denied capabilityGate=host',
  // Another replica may have the record, the twin request or a clock of its own.
  '7.1.1/reads-logged replicas=3',
  '7.1.2/in-flight-id replicas=3',
  '7.1.3/ordered replicas=3',
  // What is seen is a breach only by the example's own declaration.
  '2.1/transport-fits-use local=false',
  '2.1/transport-fits-use singleUser=false passes',
  '2.5/local-bind local=false',
  '5.2.3/no-gateway-bypass gateway=false',
  // With no process, the sentinel tests file modes alone.
  ...['4.2.1', '9.2'].flatMap((id) =>
    ['mounts', 'mac', 'other'].map((means) => `${id}/outside-denied fileConfinement=${means}`),
  ),
  // A manifest shows one layer of the network.
  '6.3/egress-policy egressFirewall=true',
  '9.1/egress-confined egressFirewall=true',
];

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
      if (status === 'non-compliant') continue;
      hiding.push(`${fault} ${key}=${value}${status === 'compliant' ? ' passes' : ''}`);
    }
  }
  expect(hiding).toEqual(EXPLAINED.filter((entry) => entry.startsWith(`${fault} `)));
});
