/** Where npm, pip, uv and NuGet are told to download from. */
import { inFile, source } from '../../src/check.ts';
import type { Component } from '../../src/evidence/supply/inventory.ts';
import type { Evidence } from '../../src/report/model.ts';
import { unquote } from '../../src/secrets/text.ts';
import { type Tool, toolOf } from '../../src/settings/clients/named-files.ts';
import { readTextFile, type TextFile } from '../../src/settings/files.ts';

export interface SourceSetting {
  /** A later setting with the same key replaces an earlier one. `default` is the one that stands for the public source. */
  key: string;
  /** They may hold credentials: show only their hosts. Empty if the setting switches the source off. */
  places: string[];
  evidence: Evidence;
}

export interface ToolConfig {
  tool: Tool;
  settings: SourceSetting[];
  evidence: Evidence;
}

/** The setting that an option, a variable or a key of a config stands for. */
function keyOf(tool: Tool, written: string): string | undefined {
  const name = written.toLowerCase().replace(/^-+/, '').replaceAll('_', '-');
  if (tool === 'npm') return name === 'registry' ? 'default' : /^@.+:registry$/.test(name) ? name : undefined;
  if (tool === 'nuget') return name === 'source' ? 'default' : name === 'add-source' ? name : undefined;
  if (/^(?:i|index-url|default-index|no-index)$/.test(name)) return 'default';
  return /^(?:f|index|extra-index-url|find-links)$/.test(name) ? name : undefined;
}

function settingOf(tool: Tool, name: string, value: string | undefined, place: Evidence): SourceSetting[] {
  const key = keyOf(tool, name);
  const isSwitch = /no[-_]index$/i.test(name);
  if (!key || (isSwitch ? /^(?:false|no|off|0)$/i.test(value ?? '') : !value)) return [];
  const places = isSwitch ? [] : (value?.match(/(?:[a-z+]+:\/\/|[$/.~])[^\s"',\]]*|^\S+$/gi) ?? []);
  return [{ key, places, evidence: { ...place, summary: `sets ${name}` } }];
}

/** npmrc, pip.conf and uv.toml all put a key and its value on a line, and continue a list on indented lines. */
function settingsInLines(tool: Tool, { path, text }: TextFile): SourceSetting[] {
  const rows = text.split(/\r?\n/).map((row) => row.replace(/(?:^|\s)[#;].*/, ''));
  let section = { name: '', start: 0 };
  const found = rows.flatMap((row, index) => {
    const heading = /^\s*\[+([\w.:-]+)\]+\s*$/.exec(row)?.[1];
    if (heading) section = { name: heading.replace(/^tool\.uv\.?/, ''), start: index };
    const [, name, first = ''] =
      (tool === 'pip' ? /^\s*([\w-]+)\s*[=:](?!\/\/)(.*)$/ : /^\s*"?([^\s="]+)"?\s*=(.*)$/).exec(row) ?? [];
    if (name === undefined) return [];
    const until = (ends: (next: string) => boolean, from: number): string[] => {
      const length = rows.slice(from).findIndex(ends);
      return rows.slice(from, length < 0 ? undefined : from + length);
    };
    const place = inFile(path, index + 1, '');
    if (tool === 'uv' && section.name === 'index' && name === 'url') {
      const isDefault = until((next) => /^\s*\[/.test(next), section.start + 1).some((next) =>
        /^\s*default\s*=\s*true/.test(next),
      );
      return settingOf(tool, isDefault ? 'default-index' : 'index', unquote(first.trim()), place).map((setting) => ({
        setting: isDefault ? setting : { ...setting, key: `index ${index}` },
        rank: 0,
      }));
    }
    // These sections are for other commands than the ones that fetch a server.
    if (!(tool === 'pip' ? /^(?:global|install)$/i : /^$/).test(section.name)) return [];
    const more = tool === 'npm' ? [] : until((next) => !/^\s+(?![\w-]+\s*=)\S/.test(next), index + 1);
    const rank = section.name === 'install' ? 1 : 0;
    return settingOf(tool, name, [unquote(first.trim()), ...more].join(' ').trim(), place).map((setting) => ({
      setting,
      rank,
    }));
  });
  return found.sort((a, b) => a.rank - b.rank).map(({ setting }) => setting);
}

/** Feeds add up, and only `<clear />` removes the public one. */
function settingsInNuget({ path, text }: TextFile): SourceSetting[] {
  const bare = text.replace(/<!--.*?-->/gs, (comment) => comment.replace(/[^\n]/g, ' '));
  const block = /<packageSources>(.*?)<\/packageSources>/is.exec(bare);
  const evidence = inFile(path, bare.slice(0, block?.index ?? 0).split('\n').length, 'sets packageSources');
  const parts = (block?.[1] ?? '').split(/<clear\s*\/>/i);
  const places = [...(parts.at(-1) ?? '').matchAll(/\bvalue\s*=\s*["']([^"']+)/g)].map(([, value = '']) => value);
  return [{ key: parts.length > 1 ? 'default' : `feeds of ${path}`, places, evidence }];
}

/** In the operator's order: a later file wins. The scanner's own configs and environment never count. */
export const toolConfigs = source({
  async collect(_, scan): Promise<ToolConfig[]> {
    const files = await Promise.all(
      (scan.target.settings.packageConfig ?? []).map((path) => readTextFile(path, 'package config')),
    );
    return files.map((file) => {
      scan.addInput(file);
      const tool = toolOf(file.path);
      return {
        tool,
        settings: tool === 'nuget' ? settingsInNuget(file) : settingsInLines(tool, file),
        evidence: inFile(file.path, undefined, `a config of ${tool}`),
      };
    });
  },
});

/** What a launch lays over the files: its variables, then its options. */
export function overridesOf(tool: Tool, item: Component): SourceSetting[] {
  const prefix = { npm: /^npm_config_/i, pip: /^PIP_/, uv: /^UV_/, nuget: /^$/ }[tool];
  const variables = Object.entries(item.env).filter(([name]) => prefix.test(name));
  const options = item.kind === 'package' ? item.options : [];
  const fromOptions = options.flatMap(({ flag, value }) => settingOf(tool, flag, value, item.evidence));
  return [
    ...variables.flatMap(([name, value]) => settingOf(tool, name.replace(prefix, ''), value, item.evidence)),
    // An extra index on the command line adds to the others.
    ...fromOptions.map((setting, index) =>
      setting.key === 'default' || tool === 'npm' ? setting : { ...setting, key: `option ${index}` },
    ),
  ];
}
