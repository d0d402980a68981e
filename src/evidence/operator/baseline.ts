import { type Source, source } from '../../define/source.ts';
import { digestOf } from '../../model/json.ts';
import { halt, INPUT, inFile, undecided } from '../../model/verdict.ts';
import { listSome } from '../../model/words.ts';
import type { Baseline } from '../../settings/baseline.ts';
import { givenValue, type KeyOf, type ValueOf } from '../../settings/key-groups.ts';
import type { Stated } from './declarations.ts';

/** The baseline file, which may lack an entry for this server; undecided if none was given. */
export const baselineFile = source({
  collect(_, scan): Baseline {
    const { baseline, endpoint, isConfigOnly, name } = scan.target;
    if (!baseline) halt(undecided('No baseline was given.', INPUT.baseline));
    if (!baseline.entry && endpoint && !isConfigOnly) scan.gaveNothing(`${baseline.file} has no entry for "${name}"`);
    return baseline;
  },
});

/** As `baselineFile`, for an assertion whose attestation is about this server's whole entry. */
export const baselineUnderReview = source({
  needs: { baselineFile },
  collect: ({ baselineFile: baseline }): Baseline =>
    baseline.entry ? baseline : halt(undecided('The baseline has no entry for this server.', INPUT.baseline)),
  subject: ({ file, digest, lineOf }) => ({ digest, evidence: [inFile(file, lineOf([]), "this server's entry")] }),
});

/** One key of this server's baseline entry; undecided if it is not there. */
export function approved<Key extends KeyOf<'baseline'>>(key: Key): Source<Stated<ValueOf<'baseline', Key>>> {
  return source({
    needs: { baseline: baselineFile },
    collect({ baseline }, { target }) {
      const value = givenValue(target, 'baseline', key);
      if (!baseline.entry) halt(undecided('The baseline has no entry for this server.', INPUT.baseline));
      if (value === undefined) halt(undecided(`The baseline does not record ${key}.`, INPUT.inBaseline(key)));
      return { value, evidence: inFile(baseline.file, baseline.lineOf([key]), `the baseline's ${key}`) };
    },
  });
}

/** As `approved`, for a list or a name that an attestation is measured against, and so bound to. */
export function approvedUnderReview<Key extends KeyOf<'baseline'>>(key: Key): Source<Stated<ValueOf<'baseline', Key>>> {
  return source({
    needs: { stated: approved(key) },
    collect: ({ stated }) => stated,
    subject({ value, evidence }) {
      const items = [value].flat().map(String);
      const summary = `${evidence.summary}: ${listSome(items, 20) || 'none'}`;
      return { digest: digestOf(items.toSorted()), evidence: [{ ...evidence, summary }] };
    },
  });
}
