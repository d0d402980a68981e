import type { Faults } from './effects.ts';

export default {
  '6.1/size-cap': {},
  '6.1/payload-size': {},
  '6.1/include-context': {},
  '6.1/typed-binary': {},
  '6.1/no-secrets': {},
  '6.1/minimal-and-scrubbed': {},

  '6.2/config-clean': {},
  '6.2/artifacts-clean': {},
  '6.2/manifests-by-reference': {},
  '6.2/no-encrypted-embeds': {},
  '6.2/managed-store': {},
  '6.2/rotation': {},

  '6.3/direct-blocked': {},
  '6.3/egress-policy': { fails: ['8.3/public-blocked', '9.1/egress-confined'] },
  '6.3/proxy-allowlist': {},
  '6.3/resolvers-approved': {},
  '6.3/attempts-logged': {},
} satisfies Faults;
