import { expect, test } from 'vitest';
import { scanWith } from '../support/cli.ts';

const ASSERTIONS = {
  gatewayAuthorization: '9.1/gateway-controls',
  gatewayRateLimit: '9.1/gateway-controls',
  secretRotation: '6.2/rotation',
};
const OTHERS = [
  'gatewayAuthorization',
  'gatewayRateLimit',
  'gatewayAnomalyDetection',
  'gatewayKillSwitch',
  'secretExpiryAlert',
];

test.for([
  ['gatewayAuthorization', { allowAnonymous: true }, '.allowAnonymous', 'undecided'],
  ['gatewayAuthorization', { anonymous: { enabled: true } }, '.anonymous.enabled', 'undecided'],
  ['gatewayAuthorization', { disableAuth: false }, '.disableAuth', 'undecided'],
  ['gatewayAuthorization', { skipAuth: true }, '.skipAuth // false', 'undecided'],
  ['gatewayAuthorization', { skipAuth: true }, '.skipAuth | not', 'non-compliant'],
  ['gatewayAuthorization', { skipAuth: false }, '.skipAuth | not', 'compliant'],
  ['gatewayAuthorization', { allowListOnly: true }, '.allowListOnly', 'compliant'],
  ['gatewayRateLimit', { RATE_LIMIT_DISABLED: 1 }, '.RATE_LIMIT_DISABLED', 'undecided'],
  ['gatewayRateLimit', { anonymousRpm: 60 }, '.anonymousRpm', 'compliant'],
  ['secretRotation', { disable_automated_rotation: true }, '.disable_automated_rotation', 'undecided'],
] as const)('%s in %j, mapped to %s, is %s', async ([key, config, filter, status]) => {
  const map = {
    config: { ...Object.fromEntries(OTHERS.map((name, index) => [name, `.good[${index}]`])), [key]: filter },
  };
  const [check] = ASSERTIONS[key].split('/');
  const result = await scanWith(check, { config: { good: OTHERS.map(() => true), ...config }, map });
  expect(result.assertion(ASSERTIONS[key]).status).toBe(status);
});
