import { Select, TextInput } from "../../components/inputs";
import { shortenDescription } from "../../format";
import { clamp } from "../../math";
import { getStateName, useWorkbench } from "../context";

// A list of thousands of states is slow to render and hard to use, so a large machine gets a number input instead.
const MAX_LISTED_STATES = 200;

interface Props {
  label: string;
  /** The text of the option that selects no state. If this is omitted, there is no such option. */
  placeholder?: string;
  value: number | null;
  onChange: (state: number | null) => void;
}

/** An input that chooses one of the machine's states. */
export function StateSelect({ placeholder, ...props }: Props) {
  const { states } = useWorkbench();
  if (states.length > MAX_LISTED_STATES) {
    const max = states.length - 1;
    const parse = (text: string) => (text === "" ? null : clamp(Math.trunc(Number(text)), 0, max));
    return (
      <TextInput
        label={props.label}
        className="state-select"
        type="number"
        min={0}
        max={max}
        placeholder={placeholder}
        value={String(props.value ?? "")}
        onChange={(text) => props.onChange(parse(text))}
      />
    );
  }
  const options = states.map(
    (state) => [state.id, `${state.id}: ${shortenDescription(getStateName(state), 40)}`] as const,
  );
  return (
    <Select className="state-select" options={placeholder ? [[null, placeholder], ...options] : options} {...props} />
  );
}
