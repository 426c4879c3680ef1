import { useId } from "react";
import type { AnySpec } from "../api/client";

const GROUPS = {
  machine: "Learn a machine",
  agent: "Train an agent",
  "pixel-agent": "Train an agent on pixels",
  invariance: "Find causal features",
  misa: "Learn an invariant representation",
  experiment: "Compare agents",
};

interface Props {
  presets: Record<string, AnySpec>;
  value: string;
  onChange: (name: string) => void;
}

export function PresetPicker({ presets, value, onChange }: Props) {
  const id = useId();
  return (
    <>
      <label htmlFor={id}>Preset</label>
      <select id={id} value={value} onChange={(event) => onChange(event.target.value)}>
        {Object.entries(GROUPS).map(([kind, label]) => {
          const options = Object.entries(presets).filter(([, spec]) => spec.kind === kind);
          return (
            options.length > 0 && (
              <optgroup key={kind} label={label}>
                {options.map(([name, spec]) => (
                  <option key={name} value={name}>
                    {spec.name}
                  </option>
                ))}
              </optgroup>
            )
          );
        })}
      </select>
    </>
  );
}
