import { useId } from "react";
import type { RunSpec } from "../api/client";

interface Props {
  presets: Record<string, RunSpec>;
  value: string;
  onChange: (name: string) => void;
}

export function PresetPicker({ presets, value, onChange }: Props) {
  const id = useId();
  return (
    <>
      <label htmlFor={id}>Preset</label>
      <select id={id} value={value} onChange={(event) => onChange(event.target.value)}>
        {Object.entries(presets).map(([name, spec]) => (
          <option key={name} value={name}>
            {spec.name}
          </option>
        ))}
      </select>
    </>
  );
}
