import * as z from 'zod';
import { CHECKS } from '../../checks/index.ts';
import { reportSchema } from '../../src/cli/saved-reports/schema.ts';
import { attestationsSchema } from '../../src/settings/attestations.ts';
import { baselineSchemaFor } from '../../src/settings/baseline.ts';
import { inventorySchemaFor, settingsSchemaFor } from '../../src/settings/schema.ts';
import { waiversSchema } from '../../src/settings/waivers.ts';

export type JsonSchema = z.core.JSONSchema.JSONSchema;

/** Says what the readers accept, where zod cannot see through their preprocessing. */
function matchReader({ zodSchema, jsonSchema }: { zodSchema: z.core.$ZodTypes; jsonSchema: JsonSchema }): void {
  if (zodSchema instanceof z.ZodObject) {
    const required = Object.keys(zodSchema.shape).filter(
      (key) => !z.safeParse(zodSchema.shape[key], undefined).success,
    );
    jsonSchema.required = required.length > 0 ? required : undefined;
  }
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  // Unquoted, the check 2.4 is a number to an editor.
  if (jsonSchema.type === 'string' && jsonSchema.minLength === 1)
    Object.assign(jsonSchema, { type: ['string', 'number'] });
  if (jsonSchema.title === 'variables') {
    Object.assign(jsonSchema, { type: ['object', 'array', 'string'], items: { type: 'string' } });
    jsonSchema.additionalProperties = {
      anyOf: [{ type: ['number', 'boolean'] }, jsonSchema.additionalProperties as JsonSchema],
    };
  }
  if (jsonSchema.listOrItem && jsonSchema.items) {
    const { items } = jsonSchema as { items: JsonSchema };
    jsonSchema.anyOf = [{ type: 'array', items }, items];
    for (const key of ['listOrItem', 'type', 'items']) delete jsonSchema[key];
  }
}

function ofInput(title: string, schema: z.ZodType): JsonSchema {
  const { $schema, properties, ...rest } = z.toJSONSchema(schema, { io: 'input', override: matchReader });
  return { $schema, title: `tmaegis ${title}`, ...rest, properties: { $schema: { type: 'string' }, ...properties } };
}

const settings = ofInput('settings', settingsSchemaFor(CHECKS));

/** Both of its keys hold settings, which are spelled out once. */
function ofInventory(): JsonSchema {
  const inventory = ofInput('inventory', inventorySchemaFor(CHECKS));
  const { $schema: link, defaults, servers } = inventory.properties as Record<string, JsonSchema>;
  const { $schema: _link, ...properties } = settings.properties ?? {};
  const $ref = '#/$defs/settings';
  return {
    ...inventory,
    properties: {
      $schema: { ...link },
      defaults: { description: defaults?.description, $ref },
      servers: { ...servers, items: { $ref } },
    },
    $defs: { settings: { type: 'object', additionalProperties: false, properties } },
  };
}

export const JSON_SCHEMAS = {
  settings,
  inventory: ofInventory(),
  waivers: ofInput('waivers', waiversSchema),
  attestations: ofInput('attestations', attestationsSchema),
  baseline: ofInput('baseline', baselineSchemaFor(CHECKS)),
  // As an input, it leaves room for fields that later versions add.
  report: z.toJSONSchema(reportSchema.meta({ title: 'tmaegis report' }), { io: 'input' }),
};
