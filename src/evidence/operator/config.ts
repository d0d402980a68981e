/**
 * The one way from a config to a judge.
 * A value gets there only if it is the file's own, and its key's type reads it.
 */
import { attempt, type Scan, type Source, type Subject, source, sourcePerKey } from '../../define/source.ts';
import { dig, digestOf, isObject } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, undecided, type Verdict } from '../../model/verdict.ts';
import { clip } from '../../model/words.ts';
import type { Config, ConfigValue } from '../../readers/config.ts';
import type { Document } from '../../readers/document.ts';
import { holdsVariable, variableIn } from '../../readers/placeholders.ts';
import { flag, mayMeanOpposite, readAs } from '../../readers/setting-types.ts';
import { looksLikeKey } from '../../secrets/literals.ts';
import { isKeyUnder, mapValues } from '../../secrets/named-values.ts';
import { Secrets } from '../../secrets/secrets.ts';
import { HIDDEN } from '../../secrets/spans.ts';
import { BUILT_IN_PATHS, readMapped } from '../../settings/config.ts';
import type { SettingKey, ValueOf } from '../../settings/key-groups.ts';
import type { Target } from '../../settings/target.ts';

const MAX_SHOWN = 600;
const IN_UNUSED_BLOCK = 'in a block that may be switched off';

export const serverConfig = source({
  collect: (_, { target }): Config => target.config ?? halt(undecided('No server config was given.', INPUT.config)),
});

export interface Setting<T> {
  /** Its key under `map.config`. */
  name: string;
  /** Undefined when it is not set. */
  value: T | undefined;
  /** As the file has it, short and without secrets, for a message. */
  shown: string;
  evidence: Evidence;
}

interface Written extends ConfigValue {
  shown: string;
}

function mappingOf({ name }: SettingKey, { settings }: Target): ValueOf<'config', 'auth'> | undefined {
  return dig(settings, 'map', 'config', name) as ValueOf<'config', 'auth'> | undefined;
}

/** By the rules alone, so that its digest is the same in every run, and no password can be guessed from it. */
export function withoutSecrets({ value, key = '' }: Pick<ConfigValue, 'value' | 'key'>): unknown {
  const rules = new Secrets();
  return mapValues(value, key, (item, name) => {
    if (isKeyUnder(name, item)) return HIDDEN;
    return typeof item === 'string' ? rules.redact(item, 'name') : item;
  });
}

function withShown(found: ConfigValue, { secrets }: Scan): Written {
  // A filter that misses its mark may select a key that no rule knows.
  const masked = mapValues(withoutSecrets(found), '', (item) =>
    typeof item === 'string' ? item.replace(/[\w+=-]+/g, (part) => (looksLikeKey(part) ? HIDDEN : part)) : item,
  );
  // JSON would write an infinite number as null.
  const text = typeof masked === 'number' ? String(masked) : JSON.stringify(masked);
  return { ...found, shown: clip(secrets.redact(text ?? 'not set'), MAX_SHOWN) };
}

function subjectOf(name: string, found: Written): Subject | undefined {
  if (found.doubt === 'supplied by the filter') return undefined;
  const remarks = found.mayBeUnused ? [IN_UNUSED_BLOCK] : [];
  return {
    digest: digestOf([name, withoutSecrets(found) ?? null, ...remarks]),
    evidence: [{ ...found.evidence, summary: [`${name} is ${found.shown}`, ...remarks].join(', ') }],
  };
}

const atMapping = sourcePerKey((key: SettingKey) =>
  source({
    async collect(_, scan): Promise<Written> {
      const mapping = mappingOf(key, scan.target);
      if (mapping === undefined) {
        halt(undecided('The settings do not say where this is configured.', INPUT.setting(`map.config.${key.name}`)));
      }
      const config = typeof mapping === 'string' ? await scan.get(serverConfig) : undefined;
      const { shared } = scan.target;
      // The file may be a client config, which each of its entries asks about.
      const { found, documents } = await shared.once(
        ['setting', key.name, mapping, config?.document.path],
        async () => {
          const read: Document[] = [];
          const value = await readMapped(key.name, mapping, config, (document) => {
            read.push(document);
            shared.secrets.learn(document.value);
          });
          return { found: value, documents: read };
        },
      );
      for (const document of documents) scan.addInput(document);
      return withShown(found, scan);
    },
    subject: (found) => subjectOf(key.name, found),
  }),
);

/** What an attester or a better mapping has to settle. */
export function unreadable({ name, evidence }: Pick<Setting<unknown>, 'name' | 'evidence'>, why: string): Verdict {
  return undecided(`The setting mapped as ${name} ${why}.`, INPUT.setting(`map.config.${name}`), evidence);
}

function typed<T>({ name, type }: SettingKey<T>, written: Written, scan: Scan): Setting<T> {
  const { value, key, blocks, holders, doubt, mayBeUnused, shown, evidence } = written;
  const giveUp = (why: string): never => halt(unreadable({ name, evidence }, why));
  if (doubt) giveUp(`is ${doubt}, so the file does not show it`);
  if (value === undefined || value === null || value === '') return { name, value: undefined, shown, evidence };
  if (mayMeanOpposite(type, value, key, blocks)) {
    giveUp(`is ${shown} under a key that may mean the opposite; if it does, end the filter with "| not"`);
  }
  // What is off stays off, whatever the block around it.
  if (mayBeUnused && readAs(flag, value) !== false) {
    scan.holdBack(evidence, unreadable({ name, evidence }, `stands ${IN_UNUSED_BLOCK}`));
  }
  // A block or a list may hold a part for each key.
  if (typeof value !== 'object') {
    const origin = JSON.stringify([evidence.file, key === undefined ? evidence.summary : [key, blocks], value]);
    scan.countOnce(evidence, origin, unreadable({ name, evidence }, 'is the same value that another key is mapped to'));
  }
  const read = readAs(type, value, key, blocks, holders);
  if (read !== undefined) return { name, value: read, shown, evidence };
  const variable = typeof value === 'string' && variableIn(value);
  if (variable) giveUp(holdsVariable(variable));
  if (readAs(type, value, key) !== undefined) giveUp(`is ${shown}, but the keys around it may change what it means`);
  return giveUp(
    `is ${isObject(value) ? 'the block ' : ''}${clip(shown, 120)}, which does not say whether it is good (expected: ${type.kind})`,
  );
}

/** A setting at the path that the operator mapped under `map.config`. Such a key is never guessed. */
export const mapped = sourcePerKey((key: SettingKey) =>
  source({ needs: { written: atMapping(key) }, collect: ({ written }, scan) => typed(key, written, scan) }),
) as <T>(key: SettingKey<T>) => Source<Setting<T>>;

/** As `mapped`, for the few keys with built-in paths. It is not set if the config has none of them. */
export const configured = sourcePerKey((key: SettingKey) =>
  source({
    needs: { setting: attempt(mapped(key)) },
    async collect({ setting }, scan) {
      if (mappingOf(key, scan.target) !== undefined) return setting.value ?? halt(setting.halted);
      const config = await scan.get(serverConfig);
      const unset = { value: undefined, evidence: config.cite([], `${key.name} is not set`) };
      return typed(key, withShown(config.find(BUILT_IN_PATHS[key.name] ?? []) ?? unset, scan), scan);
    },
  }),
) as <T>(key: SettingKey<T>) => Source<Setting<T>>;
