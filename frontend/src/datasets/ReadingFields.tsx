import { useId, useState } from "react";
import { findIssue } from "../api/errors";
import { useFormSchemas } from "../api/service";
import type { FileOverview } from "../api/types";
import { InlineError } from "../components/Banner";
import { Select, TextInput, type Option } from "../components/inputs";
import type { JsonSchema } from "../forms/jsonSchema";
import { getChoiceText, getOptionLabel, isRole, isSet, NO_COLUMN, type Reading } from "./readingOptions";
import { findNamedColumns } from "./roles";

const MAX_COLUMNS = 200;
const FORMATS_WITH_NAMES = ["json", "hdf5"];
const MAIN_ROLES = ["observation", "action", "reward", "episode", "terminated", "truncated"];
const ENCODINGS = ["utf-8", "cp1252", "latin-1", "utf-16", "shift_jis", "gb18030"];

interface Props {
  overview: FileOverview;
  reading: Reading;
  /** Options that a message on the page refers to. They are shown even if they do not seem to apply. */
  mentioned: string[];
  error: Error | null;
  onChange: (option: string, value: string | null) => void;
}

/** The inputs for the reading options that apply to a file. A role gets one only if its columns cannot be shown. */
export function ReadingFields({ overview, reading, mentioned, error, onChange }: Props) {
  const { data: schemas } = useFormSchemas();
  const { columns, format } = overview;
  const lacksColumns = columns.length === 0 ? FORMATS_WITH_NAMES.includes(format ?? "") : columns.length >= MAX_COLUMNS;
  const isShown = (option: string) => {
    const value = reading[option];
    if (!isRole(option)) return overview.options.includes(option) || mentioned.includes(option) || isSet(value);
    const isHidden = isSet(value) && value !== NO_COLUMN && findNamedColumns(value, columns).length === 0;
    return isHidden || (lacksColumns && (MAIN_ROLES.includes(option) || mentioned.includes(option)));
  };
  const shown = Object.entries(schemas?.reading.properties ?? {}).filter(([option]) => isShown(option));
  return (
    <div className="fields">
      {shown.map(([option, schema]) => (
        <OptionField
          key={option}
          option={option}
          schema={option === "sheet" ? { ...schema, enum: overview.sheets } : schema}
          detected={option === "format" ? format : null}
          value={isSet(reading[option]) ? reading[option] : null}
          issue={findIssue(error, ["body", option])}
          onChange={(value) => onChange(option, value)}
        />
      ))}
    </div>
  );
}

interface OptionFieldProps {
  option: string;
  schema: JsonSchema;
  /** The value that was inferred, if that is known. */
  detected: string | null;
  value: string | null;
  issue: string | undefined;
  onChange: (value: string | null) => void;
}

function OptionField({ option, schema, detected, value, issue, onChange }: OptionFieldProps) {
  const id = useId();
  const shared = { id, "aria-invalid": issue !== undefined, "aria-describedby": `${id}-help` };
  const choices = schema.enum && [...new Set([...schema.enum.map(String), value ?? "auto"])].filter(isSet);
  const automatic = detected && !value ? `Automatic: ${getChoiceText(option, detected)}` : "Automatic";
  const options = choices?.map((choice): Option<string | null> => [choice, getChoiceText(option, choice)]);
  return (
    <div className="field">
      <label htmlFor={id}>{getOptionLabel(option)}</label>
      {options ? (
        <Select {...shared} options={[[null, automatic], ...options]} value={value} onChange={onChange} />
      ) : (
        <CommittedInput {...shared} list={`${id}-list`} value={value ?? ""} onCommit={(x) => onChange(x || null)} />
      )}
      {option === "encoding" && (
        <datalist id={`${id}-list`}>
          {ENCODINGS.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </datalist>
      )}
      <div id={`${id}-help`}>
        {issue && <InlineError>{issue}</InlineError>}
        <small>{schema.description}</small>
      </div>
    </div>
  );
}

/** A text input that reports its value on Enter or on losing the focus, since each report reads the file again. */
function CommittedInput({ value, onCommit, ...rest }: { value: string; list: string; onCommit(value: string): void }) {
  const [typed, setTyped] = useState<string>();
  const commit = () => {
    if (typed !== undefined) onCommit(typed.trim());
    setTyped(undefined);
  };
  return (
    <TextInput
      {...rest}
      placeholder="Automatic"
      value={typed ?? value}
      onChange={setTyped}
      onBlur={commit}
      onKeyDown={({ key }) => key === "Enter" && commit()}
    />
  );
}
