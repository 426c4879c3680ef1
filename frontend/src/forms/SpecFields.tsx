import type { ComponentProps } from "react";
import { useDataset } from "../api/datasets";
import { isLog } from "../datasets/contents";
import type { JsonSchema } from "./jsonSchema";
import { ScalarField, SchemaFields } from "./SchemaFields";
import { doesApply, findDefault, getSetting, getSettingName, MAIN_SETTINGS, withSetting } from "./settings";

const MAX_LISTED_CHANGES = 4;

/** Returns each single value in a schema with its dotted path. Unions and constants are left out. */
function listSettings(schema: JsonSchema, prefix = ""): [setting: string, field: JsonSchema][] {
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]): [string, JsonSchema][] => {
    if (field.oneOf || field.const !== undefined) return [];
    return field.properties ? listSettings(field, `${prefix}${name}.`) : [[prefix + name, field]];
  });
}

/** Returns a schema that has only the given settings, and only the nested objects that hold some of them. */
function pickSettings(schema: JsonSchema, fields: Map<string, JsonSchema>, prefix = ""): JsonSchema {
  const properties = Object.entries(schema.properties ?? {}).flatMap(([name, field]): [string, JsonSchema][] => {
    const picked = field.properties ? pickSettings(field, fields, `${prefix}${name}.`) : fields.get(prefix + name);
    return !picked || (picked.properties && Object.keys(picked.properties).length === 0) ? [] : [[name, picked]];
  });
  return { ...schema, properties: Object.fromEntries(properties) };
}

/**
 * The inputs for a run's spec. The main settings and the environment come first, and the others are folded away.
 * A setting that does not apply is left out, unless it has been changed.
 */
export function SpecFields({ kind, ...props }: ComponentProps<typeof SchemaFields> & { kind: string }) {
  const { schema, values, onChange, path, error } = props;
  const datasetId = getSetting(values, "environment.kind") === "dataset" && getSetting(values, "environment.id");
  const { data: dataset } = useDataset(String(datasetId), Boolean(datasetId));
  const isOnLog = dataset !== undefined && isLog(dataset.preview);
  const isChanged = ([setting, field]: [string, JsonSchema]) =>
    JSON.stringify(getSetting(values, setting) ?? null) !== JSON.stringify(field.default ?? null);
  const showDefault = ([setting, field]: [string, JsonSchema]): [string, JsonSchema] => {
    const value = field.placeholder === "default" && findDefault(field.description, values.method);
    return [setting, { ...field, placeholder: value ? `default: ${value}` : field.anyOf && "default" }];
  };
  const fields = listSettings(schema)
    .filter((entry) => doesApply(entry[0], kind, values, isOnLog) || isChanged(entry))
    .map(showDefault);
  const mainSettings = MAIN_SETTINGS[kind] ?? fields.map(([setting]) => setting);
  const main = mainSettings.flatMap((name) => fields.filter(([setting]) => setting === name));
  const others = fields.filter((entry) => !main.includes(entry));
  const changed = others.filter(isChanged).map((entry) => getSettingName(...entry));
  const unions = Object.entries(schema.properties ?? {}).filter(([, field]) => field.oneOf);
  return (
    <>
      <div className="fields space-above">
        {main.map(([setting, field]) => (
          <ScalarField
            key={setting}
            schema={field}
            path={[...path, ...setting.split(".")]}
            error={error}
            value={getSetting(values, setting)}
            onChange={(value) => onChange(withSetting(values, setting, value))}
          />
        ))}
      </div>
      <SchemaFields {...props} schema={{ properties: Object.fromEntries(unions) }} />
      {others.length > 0 && (
        <details className="more-settings">
          <summary>
            More settings{" "}
            {changed.length > 0 && (
              <small>
                {changed.length} changed: {changed.slice(0, MAX_LISTED_CHANGES).join(", ")}
                {changed.length > MAX_LISTED_CHANGES && ", …"}
              </small>
            )}
          </summary>
          <SchemaFields {...props} schema={pickSettings(schema, new Map(others))} />
        </details>
      )}
    </>
  );
}
