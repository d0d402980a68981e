import { existsSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { UsageError } from '../model/errors.ts';
import { count } from '../model/words.ts';
import { type ClientConfig, readClientConfig } from '../readers/clients/config.ts';
import { managedPlaces, projectPlaces, userPlaces } from '../readers/clients/places.ts';
import { learnSecrets } from '../settings/clients/display.ts';
import { describeFile, inventoryText } from '../settings/clients/inventory-text.ts';
import type { Context, DefineCommand } from './context.ts';
import { nonEmpty } from './option-values.ts';
import { ensureWritable, neverOverwritten, writeNewFile } from './output/atomic-write.ts';
import { isStdout } from './output/destinations.ts';

interface DiscoverOptions {
  output: string;
  home?: string;
}

export const define: DefineCommand = (command, context) => {
  command
    .argument('[folders...]', 'projects to search as well (default: the working folder)')
    .option('-o, --output <file>', 'the inventory to create, or - for stdout', nonEmpty, 'inventory.yaml')
    .option('--home <folder>', "search this home folder, and not yours or the machine's", nonEmpty)
    .action((folders: string[], options: DiscoverOptions) => discover(folders, options, context));
};

async function discover(folders: string[], { output, home }: DiscoverOptions, context: Context): Promise<void> {
  const { env, say, secrets } = context;
  for (const folder of [...folders, ...(home ? [home] : [])]) {
    if (!existsSync(folder) || !statSync(folder).isDirectory()) throw new UsageError(`${folder} is not a folder.`);
  }
  if (!isStdout(output)) {
    if (existsSync(output)) throw neverOverwritten(output);
    await ensureWritable(output);
  }

  const homeFolder = home ?? (env.HOME || env.USERPROFILE || homedir());
  const places = [
    ...userPlaces({ home: homeFolder, env: home ? {} : env }),
    ...(home ? [] : managedPlaces({ platform: process.platform, env })),
    ...(folders.length > 0 ? folders : ['.']).flatMap(projectPlaces),
  ];
  const { configs, problems } = await readAll(places, homeFolder);
  for (const config of configs) learnSecrets(config, secrets);
  for (const config of configs)
    say(`${describeFile(config)}${config.document.path}, ${count(config.entries.length, 'server')}`);
  for (const problem of problems) say(`Not read: ${problem}`);
  if (configs.length === 0) {
    say('Found no MCP client config, so nothing was written. Name project folders to search them too.');
    context.exitWith(problems.length > 0 ? 2 : 0);
    return;
  }

  const text = inventoryText(configs, problems, secrets);
  if (isStdout(output)) {
    context.stdout.write(text);
    return;
  }
  await writeNewFile(output, text);
  say(`Wrote ${output}. Review it, then run: tmaegis scan --inventory ${output} --include-manual`);
}

/** A file that cannot be read is reported, and hides no other. */
async function readAll(places: string[], home: string): Promise<{ configs: ClientConfig[]; problems: string[] }> {
  const files = places.filter((path) => existsSync(path) && statSync(path).isFile() && statSync(path).size > 0);
  const seen = new Set<string>();
  const distinct = files.filter((path) => seen.size < seen.add(realpathSync(path)).size);
  const configs: ClientConfig[] = [];
  const problems: string[] = [];
  for (const path of distinct) {
    try {
      const config = await readClientConfig(path, home);
      // Most editors' settings files have nothing to do with MCP.
      if (
        config.entries.length > 0 ||
        /mcp|autoApprove|bypassPermissions/i.test(config.document.text) ||
        config.straySecrets.length > 0
      ) {
        configs.push(config);
      }
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      problems.push(error.message);
    }
  }
  return { configs, problems };
}
