/** Generates the inputs of a form from a JSON Schema. */

import { useId, useState } from "react";
import { findIssue } from "../api/errors";
import { InlineError } from "../components/Banner";
import { Select } from "../components/inputs";
import { findSchema, getDefaults, getSchemaKind, type FormValues, type JsonSchema } from "./jsonSchema";
import { PICKERS } from "./pickers";
import { getSettingName } from "./settings";
import { useDraft } from "./useDraft";

interface Props {
  schema: JsonSchema;
  values: FormValues;
  onChange: (values: FormValues) => void;
  /** The location of `values` in the request, in the form that the service uses for validation errors. */
  path: string[];
  /** The error of the last submission. Its validation issues are shown beside their fields. */
  error: Error | null;
  /** The name of the form's draft, under which the values of unselected union members are kept. */
  draftName?: string;
}

/** The inputs for the properties of an object: single values, unions, groups of single values, and nested objects. */
export function SchemaFields(props: Props) {
  const { schema, values, onChange, path, error } = props;
  const editable = Object.entries(schema.properties ?? {}).filter(([, field]) => field.const === undefined);
  const {
    scalars = [],
    unions = [],
    grouped = [],
    objects = [],
  } = Object.groupBy(editable, ([, field]) =>
    field.oneOf ? "unions" : field.properties ? "objects" : field.group ? "grouped" : "scalars",
  );
  const propsFor = (name: string, field: JsonSchema) => ({
    schema: field,
    path: [...path, name],
    onChange: (value: unknown) => onChange({ ...values, [name]: value }),
  });
  const renderScalars = (fields: typeof editable) => (
    <div className="fields">
      {fields.map(([name, field]) => (
        <ScalarField key={name} {...propsFor(name, field)} value={values[name]} error={error} />
      ))}
    </div>
  );
  const renderNested = ([name, field]: (typeof editable)[number]) => {
    const Fields = field.oneOf ? UnionFields : DescribedFields;
    return (
      <fieldset key={name}>
        <legend>{name}</legend>
        <Fields {...props} {...propsFor(name, field)} values={values[name] as FormValues} />
      </fieldset>
    );
  };
  // An issue with the whole request is shown beside the form's buttons.
  const issue = path.length > 1 && findIssue(error, path, true);
  return (
    <>
      {scalars.length > 0 && renderScalars(scalars)}
      {issue && <InlineError>{issue}</InlineError>}
      {unions.map(renderNested)}
      {[...Map.groupBy(grouped, ([, field]) => field.group)].map(([group, fields]) => (
        <fieldset key={group}>
          <legend>{group}</legend>
          {renderScalars(fields)}
        </fieldset>
      ))}
      {objects.map(renderNested)}
    </>
  );
}

/** The description of an object, followed by its inputs. */
function DescribedFields(props: Props) {
  return (
    <>
      <p className="note">{props.schema.description}</p>
      <SchemaFields {...props} />
    </>
  );
}

/** The inputs for a union that is discriminated by `kind`. Switching back to a kind restores its earlier values. */
function UnionFields(props: Props) {
  const { schema, values, onChange, path, draftName } = props;
  const kind = String(values.kind);
  const [valuesByKind, setValuesByKind] = useDraft<Record<string, FormValues>>(`${draftName}/${path.join(".")}`, {});
  const changeKind = (newKind: string) => {
    setValuesByKind({ ...valuesByKind, [kind]: values });
    onChange(valuesByKind[newKind] ?? getDefaults(findSchema(schema.oneOf, newKind)));
  };
  const options = schema.oneOf!.map((member) => [getSchemaKind(member), member.title!] as const);
  return (
    <>
      <Select label={`Kind of ${path.at(-1)}`} options={options} value={kind} onChange={changeKind} />
      <DescribedFields key={kind} {...props} schema={findSchema(schema.oneOf, kind)!} path={[...path, kind]} />
    </>
  );
}

type ScalarFieldProps = Pick<Props, "schema" | "path" | "error"> & { value: unknown; onChange(value: unknown): void };

/** The input for one value. A dictionary without fixed properties is edited as JSON. */
export function ScalarField({ schema, value, onChange, path, error }: ScalarFieldProps) {
  const id = useId();
  const isJson = typeof value === "object" && value !== null;
  // The text is kept as it was typed, because "0." would otherwise turn into "0" before the user could finish "0.5".
  const [text, setText] = useState(isJson ? JSON.stringify(value) : String(value ?? ""));
  const issue = findIssue(error, path);
  const setting = path.slice(1).join(".");
  const Picker = PICKERS[setting];
  const emptyOption = schema.anyOf && (
    <option value="" aria-label={schema.placeholder ?? "Empty"}>
      {schema.placeholder}
    </option>
  );
  // A cloned run may name a method that is no longer offered, and the form must show what it would send.
  const options = schema.enum && [...new Set([...schema.enum.map(String), text])].filter(Boolean);
  const inputProps = {
    id,
    value: text,
    "aria-invalid": issue !== undefined,
    "aria-describedby": `${id}-help`,
    onChange: ({ target }: { target: { value: string } }) => {
      setText(target.value);
      onChange(parseField(target.value, schema));
    },
  };
  return (
    <div className="field">
      <label htmlFor={id}>{getSettingName(setting, schema)}</label>
      {Picker ? (
        <Picker {...inputProps} />
      ) : schema.type === "boolean" ? (
        <select {...inputProps}>
          {emptyOption}
          <option value="false">no</option>
          <option value="true">yes</option>
        </select>
      ) : options ? (
        <select {...inputProps}>
          {emptyOption}
          {options.map((option) => (
            <option key={option}>{option}</option>
          ))}
        </select>
      ) : schema.multiline ? (
        <textarea {...inputProps} rows={4} spellCheck={false} />
      ) : (
        <input {...inputProps} placeholder={schema.placeholder} inputMode={isNumeric(schema) ? "decimal" : "text"} />
      )}
      <div id={`${id}-help`}>
        {issue && <InlineError>{issue}</InlineError>}
        <small>{!(Picker && path.at(-1) === "id") && schema.description}</small>
      </div>
    </div>
  );
}

const isNumeric = ({ type }: JsonSchema) => type === "integer" || type === "number";

/** Converts an input's text to the schema's type. Invalid text is returned unchanged, for the service to report. */
function parseField(text: string, schema: JsonSchema): unknown {
  if (schema.anyOf && text.trim() === "") return null;
  if (schema.type === "boolean") return text === "true";
  if (schema.type === "object") {
    try {
      return JSON.parse(text.trim() || "{}");
    } catch {
      return text;
    }
  }
  if (text.trim() === "") return null;
  return isNumeric(schema) && Number.isFinite(Number(text)) ? Number(text) : text;
}
