import { flagOr } from '../../readers/setting-types.ts';

/** The mode of a gate. A bare `allow` may name a list or an action, so it is neither. */
export const enforcement = flagOr('flag or mode, such as enforce or warn', {
  on: /^(?:enforc(?:e|ed|ing)|strict|block(?:ed|ing)?|deny|refuse|reject|required?|mandatory|failclosed)$/,
  off: /^(?:(?:warn(?:ing)?|audit|log|monitor|report)(?:only)?|permissive|advisory|dryrun|allowall|optional|partial|ignore|skip|failopen)$/,
});
