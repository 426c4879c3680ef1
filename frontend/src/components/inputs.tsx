/** Controlled inputs whose `onChange` receives the new value instead of an event. */

import type { ComponentProps, MouseEvent } from "react";

/** The props of a native element, with a typed value. `label` is the accessible name, for inputs without a `<label>`. */
type InputProps<Tag extends "input" | "select", Value> = Omit<ComponentProps<Tag>, "value" | "onChange"> & {
  label?: string;
  value: Value;
  onChange: (value: Value) => void;
};

export type Option<Value> = readonly [value: Value, text: string];

/** Converts an object that maps each value to its text into a list of options. */
export const toOptions = <Value extends string>(texts: Partial<Record<Value, string>>) =>
  Object.entries(texts) as unknown as Option<Value>[];

/** Converts a list of names into options whose text is the name itself. */
export const namesToOptions = <Name extends string>(names: readonly Name[]) =>
  names.map((name) => [name, name] as const);

/** Wraps a click handler so that it ignores the second click of a double click, which may have begun on another button. */
export const ignoreDoubleClick = (onClick: () => unknown) => (event: MouseEvent) => event.detail < 2 && onClick();

export function TextInput({ label, onChange, ...rest }: InputProps<"input", string>) {
  return <input aria-label={label} onChange={({ target }) => onChange(target.value)} {...rest} />;
}

export function SearchInput(props: InputProps<"input", string>) {
  return <TextInput type="search" size={28} maxLength={200} placeholder={props.label} {...props} />;
}

type FileInputProps = { label?: string; disabled: boolean; onChoose: (file: File) => void };

/** An input that hands over each chosen file and then forgets it, so that the same file can be chosen again. */
export function FileInput({ label, disabled, onChoose }: FileInputProps) {
  const handOver = ({ target }: { target: HTMLInputElement }) => {
    if (target.files?.[0]) onChoose(target.files[0]);
    target.value = "";
  };
  return <input type="file" aria-label={label} disabled={disabled} onChange={handOver} />;
}

export function Slider({ label, onChange, ...rest }: InputProps<"input", number>) {
  return <input type="range" aria-label={label} onChange={({ target }) => onChange(Number(target.value))} {...rest} />;
}

export function Checkbox({ label, value, onChange }: InputProps<"input", boolean>) {
  return (
    <label>
      <input type="checkbox" checked={value} onChange={({ target }) => onChange(target.checked)} /> {label}
    </label>
  );
}

type SelectProps<Value> = InputProps<"select", Value> & { options: Option<NoInfer<Value>>[] };

/** A drop-down list whose values keep their type. An option whose value is null stands for "no choice". */
export function Select<Value extends string | number | null>({
  label,
  options,
  value,
  onChange,
  ...rest
}: SelectProps<Value>) {
  return (
    <select
      aria-label={label}
      value={value ?? ""}
      onChange={({ target }) => onChange(options[target.selectedIndex]![0])}
      {...rest}
    >
      {options.map(([optionValue, text]) => (
        <option key={optionValue} value={optionValue ?? ""}>
          {text}
        </option>
      ))}
    </select>
  );
}

/** A row of buttons of which exactly one is pressed. */
export function SegmentedControl<Value extends string>({ label, options, value, onChange }: SelectProps<Value>) {
  return (
    <div className="segmented" role="group" aria-label={label}>
      {options.map(([optionValue, text]) => (
        <button key={optionValue} aria-pressed={optionValue === value} onClick={() => onChange(optionValue)}>
          {text}
        </button>
      ))}
    </div>
  );
}

/** A button that looks like a link, for use inside text. */
export function LinkButton(props: ComponentProps<"button">) {
  return <button className="inline link" {...props} />;
}
