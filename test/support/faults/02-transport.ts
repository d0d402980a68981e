import type { Faults } from './effects.ts';

export default {
  '2.1/transport-fits-use': {},
  '2.1/transport-recorded': {},
  '2.1/network-reason': {},

  '2.2/no-plaintext': {},
  '2.2/no-tls-1-0': {},
  '2.2/no-tls-1-1': {},
  '2.2/modern-tls': { fails: ['2.2/no-tls-1-1'], blocksContact: true },
  '2.2/cert-dates': { blocksContact: true },

  '2.3/stream-needs-auth': { fails: ['2.3/no-cached-credential'] },
  // The proxy drops the token of every streamed call, so these two lose their control.
  '2.3/stream-with-auth': { errors: ['5.2.3/stream-isolation', '7.2.2/progress-logged'] },
  '2.3/no-cached-credential': {},
  '2.3/identity-reaches-backend': { fails: ['7.2.2/signals-correlate'] },
  '2.3/listen-needs-auth': { fails: ['3.1.2/anonymous-refused', '3.3.1/token-required'] },

  '2.4/missing-version-header': { fails: ['1.1/missing-header'] },
  '2.4/version-mismatch': { fails: ['1.1/version-mismatch'] },
  '2.4/missing-method': {},
  '2.4/method-mismatch': {},
  '2.4/missing-name': {},
  '2.4/name-mismatch': {},
  '2.4/encoded-mismatch': {},
  '2.4/encoded-match': {},
  '2.4/config-revision': {},

  '2.5/foreign-origin': { fails: ['2.5/near-miss-origin', '2.5/rebinding-shape'] },
  '2.5/allowed-origin': {},
  '2.5/near-miss-origin': {},
  '2.5/rebinding-shape': {},
  '2.5/server-side-check': {},
  '2.5/refusal-logged': {},
  '2.5/local-bind': { fails: ['9.1/gateway-only', '5.2.3/no-gateway-bypass'] },
} satisfies Faults;
