import { LinkButton } from "../components/inputs";

interface Props {
  /** The number of states in the summary, or null if something else is shown. */
  numShown: number | null;
  numStates: number;
  /** Whether the summary that the machine opens on is shown. */
  isDefault: boolean;
  /** Receives the number of states to show, or null for that summary. */
  onChange: (maxStates: number | null) => void;
}

/** Offers more of a large machine, and the way back to its summary. */
export function SummaryButtons({ numShown, numStates, isDefault, onChange }: Props) {
  return (
    <span className="summary-buttons">
      {numShown !== null && 2 * numShown < numStates && (
        <LinkButton onClick={() => onChange(2 * numShown)}>Show more</LinkButton>
      )}
      {numShown !== null && <LinkButton onClick={() => onChange(numStates)}>Show all</LinkButton>}
      {!isDefault && <LinkButton onClick={() => onChange(null)}>Back to the summary</LinkButton>}
    </span>
  );
}
