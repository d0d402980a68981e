import { indexBy, type Lookup } from '../../model/lookup.ts';
import type { Client } from '../../readers/clients/catalog.ts';
import type { ClientConfig, ClientEntry } from '../../readers/clients/config.ts';
import { tidyPath } from '../../readers/files.ts';
import type { SharedInputs } from '../shared-inputs.ts';
import type { Clients } from '../target.ts';
import { learnSecrets } from './display.ts';

/** Client configs that were named together. An inventory may name the same ones for each of their entries. */
export class ClientFiles {
  readonly entries: ClientEntry[];
  readonly #byName: Lookup<ClientEntry>;
  readonly #byClient = new Map<Client, ClientConfig[]>();

  private constructor(
    readonly configs: ClientConfig[],
    { secrets }: SharedInputs,
  ) {
    this.entries = configs.flatMap(({ entries }) => entries);
    this.#byName = indexBy(this.entries, ({ name }) => [name, secrets.redact(name)]);
  }

  static read(written: string[], shared: SharedInputs): Promise<ClientFiles> {
    return shared.once(['client configs', written], async () => {
      const configs = new Set<ClientConfig>();
      for (const path of written)
        configs.add(await shared.once(['client config', tidyPath(path)], () => readOne(path, shared)));
      return new ClientFiles([...configs], shared);
    });
  }

  /** As the file or a report spells it. */
  named(name: string): ClientEntry | undefined {
    return this.#byName(name)[0];
  }

  viewOf(entry: ClientEntry | undefined, ownsFiles: boolean): Clients {
    const client = entry?.config.client;
    const configs = ownsFiles || !client ? this.configs : this.#configsOf(client);
    return { configs, entry, allEntries: this.entries, ownsFiles };
  }

  #configsOf(client: Client): ClientConfig[] {
    const configs = this.#byClient.get(client) ?? this.configs.filter((config) => (config.client ?? client) === client);
    this.#byClient.set(client, configs);
    return configs;
  }
}

async function readOne(path: string, { secrets }: SharedInputs): Promise<ClientConfig> {
  const config = await (await import('../../readers/clients/config.ts')).readClientConfig(path);
  learnSecrets(config, secrets);
  return config;
}
