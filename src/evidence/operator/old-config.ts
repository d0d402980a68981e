import { source, sourcePerKey } from '../../define/source.ts';
import { halt, INPUT, undecided } from '../../model/verdict.ts';
import type { ConfigValue } from '../../readers/config.ts';
import type { Document } from '../../readers/document.ts';
import { BUILT_IN_PATHS, type ConfigKey, readMapped } from '../../settings/config.ts';
import { givenValue } from '../../settings/key-groups.ts';
import { serverConfig } from './config.ts';

/** A setting at the path that the operator mapped under `map.config`. Such a key is never guessed. */
export const oldMapped = sourcePerKey((key: ConfigKey) =>
  source({
    async collect(_, scan): Promise<ConfigValue> {
      const mapping = givenValue(scan.target, 'config', key);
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
export const oldConfigured = sourcePerKey((key: ConfigKey) =>
  source({
    async collect(_, scan): Promise<ConfigValue> {
      if (givenValue(scan.target, 'config', key) !== undefined) return scan.get(oldMapped(key));
      const config = await scan.get(serverConfig);
      return (
        config.find(BUILT_IN_PATHS[key] ?? []) ?? { value: undefined, evidence: config.cite([], `${key} is not set`) }
      );
    },
  }),
);
