import { coveragePage } from './coverage.ts';
import { JSON_SCHEMAS } from './json-schemas.ts';
import { settingsPage } from './settings.ts';
import { settingsType } from './settings-type.ts';

/** Each generated file, and the way to its text. */
export const GENERATED: Record<string, () => string | Promise<string>> = {
  ...Object.fromEntries(
    Object.entries(JSON_SCHEMAS).map(([name, schema]) => [
      `schemas/${name}.schema.json`,
      () => `${JSON.stringify(schema, null, 2)}\n`,
    ]),
  ),
  'schemas/settings.d.ts': settingsType,
  'docs/settings.md': settingsPage,
  'docs/coverage.md': coveragePage,
};
