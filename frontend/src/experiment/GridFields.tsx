import { findIssue } from "../api/errors";
import { InlineError } from "../components/Banner";
import { namesToOptions, Select, TextInput } from "../components/inputs";
import { splitCommas } from "../format";
import { DatasetPicker } from "../forms/pickers";
import { ScalarField } from "../forms/SchemaFields";
import type { Axis, GridValues } from "./grid";

const TEXT_FIELDS = {
  name: { title: "Name" },
  seeds: { title: "Seeds", description: "A number of seeds, or a list of seeds with commas." },
};

interface Props {
  values: GridValues;
  /** The dotted paths of the settings that can be varied. Without any, the grid is not shown. */
  settings: string[];
  /** Whether the runs learn from uploaded datasets, which an axis can then choose from a list. */
  hasDatasets: boolean;
  /** The result of `locateIssues`. */
  error: Error | null;
  onChange: (changes: Partial<GridValues>) => void;
}

/** The inputs for an experiment's name, its seeds, and the settings that it varies. */
export function GridFields({ values, settings, hasDatasets, error, onChange }: Props) {
  const { axes } = values;
  const unused = settings.filter((path) => !axes.some(({ setting }) => setting === path));
  const renderAxis = ({ setting, values: text }: Axis, index: number) => {
    const replace = (axis: Axis) => onChange({ axes: axes.with(index, axis) });
    const issue = findIssue(error, ["axes", setting]);
    return (
      <p key={index} className="row">
        <Select
          label="Setting"
          options={namesToOptions([setting, ...unused])}
          value={setting}
          onChange={(path) => replace({ setting: path, values: "" })}
        />
        <TextInput
          label={`Values of ${setting}`}
          size={50}
          required
          aria-invalid={issue !== undefined}
          value={text}
          onChange={(newText) => replace({ setting, values: newText })}
        />
        {hasDatasets && setting === "environment.id" && (
          <DatasetPicker
            aria-label="Add a dataset"
            className="state-select"
            value=""
            onChange={({ target }) => replace({ setting, values: [...splitCommas(text), target.value].join(", ") })}
          />
        )}
        <button type="button" onClick={() => onChange({ axes: axes.toSpliced(index, 1) })}>
          Remove
        </button>
        {issue && <InlineError>{issue}</InlineError>}
      </p>
    );
  };
  return (
    <>
      <div className="fields space-above">
        {(["name", "seeds"] as const).map((name) => (
          <ScalarField
            key={name}
            schema={TEXT_FIELDS[name]}
            path={["body", name]}
            error={error}
            value={values[name]}
            onChange={(text) => onChange({ [name]: text ?? "" })}
          />
        ))}
      </div>
      {settings.length > 0 && (
        <fieldset>
          <legend>Grid</legend>
          <p className="note">Every combination of values is a variant. Separate the values with commas.</p>
          {axes.map(renderAxis)}
          <button
            type="button"
            disabled={!unused[0]}
            onClick={() => onChange({ axes: [...axes, { setting: unused[0]!, values: "" }] })}
          >
            Vary another setting
          </button>
        </fieldset>
      )}
    </>
  );
}
