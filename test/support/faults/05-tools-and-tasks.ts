import type { Faults } from './effects.ts';

export default {
  '5.4.1/dot-dot': {},
  '5.4.1/symlink': {},
  '5.4.1/sibling-prefix': {},
  '5.4.1/absolute-path': {},
  '5.4.1/roots-configured': {},
  '5.4.1/refusal-logged': {},

  '5.5.1/other-identity': {},
  '5.5.1/id-alone': {},
  '5.5.1/stale-credential': {},
  '5.5.1/creation-authorized': {},
  '5.5.1/other-identity-cancel': {},
  '5.5.1/id-random': {},
  '5.5.1/finite-ttl': {},
  '5.5.1/expired-task-gone': {},
  '5.5.1/config-ttl': {},

  '5.6.1/key-required': {},
  '5.6.1/duplicate-replayed': {},
  '5.6.1/effect-once': {},
  '5.6.1/conflict-refused': {},
  '5.6.1/per-caller-keys': {},
  '5.6.1/store-settings': {},
  '5.6.1/all-tools-covered': {},
} satisfies Faults;
