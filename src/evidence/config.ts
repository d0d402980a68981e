import { fail, halt, INPUT, notApplicable, source, sourcePerKey, undecided } from '../check.ts';
import type { Verdict } from '../engine/verdict.ts';
import type { Evidence } from '../report/model.ts';
import { BUILT_IN_PATHS, type Config, type ConfigKey, type ConfigValue, readMapped } from '../settings/config.ts';
import type { Document } from '../settings/document.ts';

export const serverConfig = source({
  collect: (_, { target }): Config => target.config ?? halt(undecided('No server config was given.', INPUT.config)),
});

/** A setting at the path that the operator mapped under `map.config`. Such a key is never guessed. */
export const mapped = sourcePerKey((key: ConfigKey) =>
  source({
    async collect(_, scan): Promise<ConfigValue> {
      const mapping = scan.target.settings.map?.config?.[key];
      if (mapping === undefined) {
        halt(undecided('The settings do not say where this is configured.', INPUT.setting(`map.config.${key}`)));
      }
      const config = typeof mapping === 'string' ? await scan.get(serverConfig) : undefined;
      const { shared } = scan.target;
      // The file may be a client config, which each of its entries asks about.
      const { value, documents } = await shared.once(['mapped', key, mapping, config?.document.path], async () => {
        const read: Document[] = [];
        const found = await readMapped(key, mapping, config, (document) => {
          read.push(document);
          shared.secrets.learn(document.value);
        });
        return { value: found, documents: read };
      });
      for (const document of documents) scan.addInput(document);
      return value;
    },
  }),
);

/** As `mapped`, for the few keys with built-in paths. The value is undefined if the config has none of them. */
export const configured = sourcePerKey((key: ConfigKey) =>
  source({
    async collect(_, scan): Promise<ConfigValue> {
      if (scan.target.settings.map?.config?.[key] !== undefined) return scan.get(mapped(key));
      const config = await scan.get(serverConfig);
      return (
        config.find(BUILT_IN_PATHS[key] ?? []) ?? { value: undefined, evidence: config.cite([], `${key} is not set`) }
      );
    },
  }),
);

/** The top-level key by which a config can own up to missing a recommendation: `cis_7_1_2`. */
export function markerOf(checkId: string): string {
  return `cis_${checkId.replaceAll('.', '_')}`;
}

/** A failure if the config sets the check's marker to false. No value of it is a pass. */
export function judgeMarker(config: Config, checkId: string): Verdict {
  const marker = markerOf(checkId);
  return config.at([marker]) === false
    ? fail(`The config sets ${marker} to false.`, config.cite([marker], `${marker} is false`))
    : notApplicable(`${marker} is not false.`);
}

/** The keys that the benchmark's shell audit searches for. They are shown, and never passed on. */
export function declaredKeys(config: Config | undefined, checkId: string): Evidence[] {
  const keys = [markerOf(checkId), 'protocolVersion', 'capabilities', 'auth'];
  return keys.flatMap((key) =>
    config?.at([key]) === undefined ? [] : [config.cite([key], `declares ${key}, which proves nothing`)],
  );
}
