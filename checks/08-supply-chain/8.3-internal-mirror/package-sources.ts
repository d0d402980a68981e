/** Where npm, pip, uv and NuGet download from, going by their settings. */
import { join } from 'node:path';
import {
  type Document,
  dig,
  type Evidence,
  inFile,
  isText,
  membersOf,
  readIfThere,
  readTextFile,
  readToml,
  secrets,
  source,
  supply,
  type TextFile,
} from '../../../src/check.ts';

export interface SourceSetting {
  /** It replaces an earlier setting with the same key; with none, it adds to them. `default` is the public source. */
  key?: string;
  /** pip's `[install]` section beats `[global]`, whichever file each is in. */
  isForInstall?: boolean;
  /** They may hold credentials: show only their hosts. Empty if the setting switches the source off. */
  places: string[];
  evidence: Evidence;
}

export interface ToolConfig {
  tool: supply.Tool;
  settings: SourceSetting[];
  evidence: Evidence;
}

const OF_PYTHON = {
  replaces: /^(?:index-url|default-index|no-index)$/,
  adds: /^(?:index|extra-index-url|find-links)$/,
};

/** The names that replace the public source and those that add another, and how the tool's variables start. */
const SOURCE_NAMES = {
  npm: { replaces: /^registry$/, adds: /^@.+:registry$/, prefix: /^npm_config_/i },
  pip: { ...OF_PYTHON, prefix: /^PIP_/ },
  uv: { ...OF_PYTHON, prefix: /^UV_/ },
  nuget: { replaces: /^source$/, adds: /^add-source$/, prefix: /^$/ },
};

/** Every word is kept, so that one which is no URL or path holds back a pass. uv may name an index: `NAME=URL`. */
function placesIn(value: string, tool: supply.Tool): string[] {
  const words = tool === 'npm' || tool === 'nuget' ? [value] : (value.match(/[^\s"']+/g) ?? [value]);
  return words.map((word) => word.replace(/^[\w-]+=(?=\w+:\/\/)/, ''));
}

/** The setting that an option, a variable or a key of a config stands for, if it names a source. */
function settingOf(tool: supply.Tool, name: string, value: string | undefined, place: Evidence): SourceSetting[] {
  const plain = name.toLowerCase().replace(/^-+/, '').replaceAll('_', '-');
  const { replaces, adds } = SOURCE_NAMES[tool];
  if (!replaces.test(plain) && !adds.test(plain)) return [];
  const key = replaces.test(plain) ? 'default' : plain;
  const isSwitch = plain === 'no-index';
  if (isSwitch ? /^(?:false|no|off|0)$/i.test(value ?? '') : !value) return [];
  const places = isSwitch ? [] : placesIn(value ?? '', tool);
  const addsUp = key !== 'default' && (tool === 'uv' || tool === 'nuget');
  return [{ key: addsUp ? undefined : key, places, evidence: { ...place, summary: `sets ${name}` } }];
}

interface IniEntry {
  section: string;
  name: string;
  value: string;
  line: number;
}

/** npmrc and pip.conf put a key and its value on a line, and pip.conf continues a list on indented lines. */
export function entriesInIni(tool: supply.Tool, text: string): IniEntry[] {
  const lines = text.split(/\r\n?|\n/).map((line) => line.replace(/(?:^|\s)[#;].*/, ''));
  let section = '';
  return lines.flatMap((line, index) => {
    section = /^\s*\[([\w.:-]+)\]\s*$/.exec(line)?.[1] ?? section;
    const [, name, first = ''] =
      (tool === 'pip' ? /^\s*([\w-]+)\s*[=:](?!\/\/)(.*)$/ : /^\s*"?([^\s="]+)"?\s*=(.*)$/).exec(line) ?? [];
    // The other sections are for commands that fetch no server.
    if (name === undefined || !(tool === 'pip' ? /^(?:global|install)$/i : /^$/).test(section)) return [];
    const after = tool === 'pip' ? lines.slice(index + 1) : [];
    const end = after.findIndex((next) => !/^\s*$|^\s+(?![\w-]+\s*=)\S/.test(next));
    const value = [secrets.unquote(first.trim()), ...after.slice(0, end < 0 ? undefined : end)].join(' ').trim();
    return { section, name, value, line: index + 1 };
  });
}

function settingsInIni(tool: supply.Tool, { path, text }: TextFile): SourceSetting[] {
  return entriesInIni(tool, text).flatMap(({ section, name, value, line }) => {
    const isForInstall = section === 'install';
    return settingOf(tool, name, value, inFile(path, line, '')).map((setting) => ({ ...setting, isForInstall }));
  });
}

function settingsInUv(document: Document): SourceSetting[] {
  const { path, value } = document;
  const root = isProjectFile(path) ? ['tool', 'uv'] : [];
  return membersOf(dig(value, ...root)).flatMap(([name, written]) =>
    [written].flat().flatMap((item: unknown) => {
      const place = dig(item, 'url') ?? item;
      const key = dig(item, 'default') === true ? 'default-index' : name;
      const text = isText(place) || typeof place === 'boolean' ? String(place) : undefined;
      return settingOf('uv', key, text, inFile(path, document.lineOf([...root, name]), ''));
    }),
  );
}

function isProjectFile(path = ''): boolean {
  return /pyproject\.toml$/i.test(path);
}

function feedsIn(block = ''): { key?: string; value: string }[] {
  return block.split('<').flatMap((element) => {
    const value = /\bvalue\s*=\s*["']([^"']+)/.exec(element)?.[1];
    return value ? { key: /\bkey\s*=\s*["']([^"']+)/.exec(element)?.[1], value } : [];
  });
}

/** Feeds add up, and only `<clear />` removes the public one. */
function settingsInNuget({ path, text }: TextFile): SourceSetting[] {
  const bare = text.replace(/<!--.*?-->/gs, (comment) => comment.replace(/[^\n]/g, ' '));
  const block = /<packageSources>(.*?)<\/packageSources>/is.exec(bare);
  const evidence = inFile(path, bare.slice(0, block?.index ?? 0).split('\n').length, 'sets packageSources');
  const parts = (block?.[1] ?? '').split(/<clear\s*\/>/i);
  const disabled = feedsIn(/<disabledPackageSources>(.*?)<\/disabledPackageSources>/is.exec(bare)?.[1]);
  const isOn = (name?: string): boolean => !disabled.some(({ key, value }) => key === name && /^true$/i.test(value));
  const places = feedsIn(parts.at(-1)).flatMap(({ key, value }) => (isOn(key) ? value : []));
  return [{ key: parts.length > 1 ? 'default' : undefined, places, evidence }];
}

async function settingsIn(tool: supply.Tool, file: TextFile): Promise<SourceSetting[]> {
  if (tool === 'uv') return settingsInUv(await readToml(file));
  return tool === 'nuget' ? settingsInNuget(file) : settingsInIni(tool, file);
}

/** In the operator's order: a later file wins. The scanner's own configs and environment never count. */
export const toolConfigs = source({
  async collect(_, scan): Promise<ToolConfig[]> {
    const configs: ToolConfig[] = [];
    for (const path of scan.target.settings.packageConfig ?? []) {
      const [file, tool] = [await readTextFile(path, 'package config'), supply.toolOf(path)];
      scan.addInput(file);
      const evidence = inFile(file.path, undefined, `a config of ${tool}`);
      configs.push({ tool, settings: await settingsIn(tool, file), evidence });
    }
    return configs;
  },
});

export const installSettings = source({
  needs: { inventory: supply.inventory },
  async collect({ inventory: { installs } }): Promise<SourceSetting[]> {
    const found: SourceSetting[] = [];
    for (const { folder } of installs) {
      const file = await readIfThere(join(folder, '.npmrc'));
      if (file) found.push(...settingsInIni('npm', file));
    }
    return found;
  },
});

/** The options and variables with which a launch sets the account's configs aside. */
const OTHER_CONFIG =
  /^(?:--(?:(?:user|global)config|config-?file|no-config)|npm_config_(?:user|global)config|(?:PIP|UV)_(?:CONFIG_FILE|NO_CONFIG))$/i;

/** The files that a launch reads, the settings that hold for it, and what it sets the files aside with, if anything. */
type InForce = { read: ToolConfig[]; inForce: SourceSetting[]; redirect?: string };

/** With no launch, those of the files alone. */
export function settingsInForce(tool: supply.Tool, files: ToolConfig[], user?: supply.Component): InForce {
  const flags = user?.options?.map(({ flag }) => flag) ?? [];
  const redirect = [...flags, ...Object.keys(user?.env ?? {})].find(
    (name) => OTHER_CONFIG.test(name) || (tool === 'pip' && name === '--isolated'),
  );
  // uvx reads no file of a project.
  const isRead = ({ evidence }: ToolConfig): boolean => user?.kind !== 'package' || !isProjectFile(evidence.file);
  const read = redirect ? [] : files.filter(isRead);
  const inFiles = read.flatMap(({ settings }) => settings);
  inFiles.sort((a, b) => Number(a.isForInstall ?? false) - Number(b.isForInstall ?? false));
  const written = [...inFiles, ...(user ? overridesOf(tool, user) : [])];
  const cleared = tool === 'nuget' ? written.findLastIndex(({ key }) => key === 'default') : 0;
  const latest = new Map(written.slice(Math.max(cleared, 0)).map((setting) => [setting.key ?? setting, setting]));
  return { read, inForce: [...latest.values()], redirect };
}

/** What a launch lays over the files: its variables, then its options. */
export function overridesOf(tool: supply.Tool, item: supply.Component): SourceSetting[] {
  const { prefix } = SOURCE_NAMES[tool];
  const variables = Object.entries(item.env ?? {}).filter(([name]) => prefix.test(name));
  const fromOptions = (item.options ?? []).flatMap(({ flag, value }) => settingOf(tool, flag, value, item.evidence));
  return [
    ...variables.flatMap(([name, value]) => settingOf(tool, name.replace(prefix, ''), value, item.evidence)),
    // An extra index on the command line adds to the others.
    ...fromOptions.map((setting) =>
      setting.key === 'default' || tool === 'npm' ? setting : { ...setting, key: undefined },
    ),
  ];
}
