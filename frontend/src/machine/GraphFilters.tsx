import { useId } from "react";
import { Checkbox, SearchInput, Select, type Option } from "../components/inputs";
import { formatCount, formatShort } from "../format";
import { useWorkbench } from "./context";
import { DiscountField } from "./DiscountField";
import { needsSummary } from "./filters";
import { MAX_FOCUS_RADIUS } from "./view";

const MIN_PROBABILITIES = [0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.9];
const COVERAGES = [0.5, 0.8, 0.9, 0.95, 0.99, 1];
const FOCUS_RADII = Array.from({ length: MAX_FOCUS_RADIUS + 1 }, (_, radius) => radius);

interface Props {
  /** The states that match the search, or undefined if there is no search. */
  matches: Set<number> | undefined;
  /** This is null while a summary is shown. */
  coverage: number | null;
  focusRadius: number;
  /** This is undefined if the graph is too large to have edge labels. */
  showLabels: boolean | undefined;
}

/** The controls that search a machine's states and choose how much of it is drawn, and a menu of the rarer ones. */
export function GraphFilters({ matches, coverage, ...menuProps }: Props) {
  const { machine, usualPath, selectedState, view, setView } = useWorkbench();
  const selectNextMatch = () => {
    const states = [...(matches ?? [])];
    if (states.length > 0) void setView({ state: states[(states.indexOf(selectedState!) + 1) % states.length] });
  };
  // A link can hold a value that is not among the usual choices, so the current value is always offered too.
  const coverages = new Set([...(needsSummary(machine, usualPath) ? [null] : []), ...COVERAGES, coverage]);
  const describe = (value: number) => (value === 1 ? "All the data" : `${formatShort(100 * value)}% of the data`);
  const coverageOptions = [...coverages].map((value): Option<number | null> => [
    value,
    value !== null ? describe(value) : usualPath ? "Main paths" : "Summary",
  ]);
  return (
    <>
      <output className="muted">{matches && `${formatCount(matches.size, "state")} found`}</output>
      <SearchInput
        label="Find a state"
        size={10}
        value={view.search}
        onChange={(search) => setView({ search })}
        onKeyDown={({ key }) => key === "Enter" && selectNextMatch()}
      />
      {view.display === "graph" && menuProps.focusRadius === 0 && (
        <Select
          label="Share of the data"
          options={coverageOptions}
          value={coverage}
          onChange={(value) => setView({ coverage: value, maxStates: null })}
        />
      )}
      <OptionsMenu {...menuProps} />
    </>
  );
}

/** Its button counts the filters that are on, since the menu hides them. */
function OptionsMenu({ focusRadius, showLabels }: Pick<Props, "focusRadius" | "showLabels">) {
  const { states, actions, discount, selectedState, defaultState, view, setView } = useWorkbench();
  const menuId = useId();
  const isGraph = view.display === "graph";
  const isActionFiltered = view.action !== null && view.action in actions;
  const numFilters = [isActionFiltered, view.minProbability > 0, isGraph && focusRadius > 0].filter(Boolean).length;
  const actionOptions = actions.map((name, index) => [index, String(name)] as const);
  const probabilityOptions = [...new Set([...MIN_PROBABILITIES, view.minProbability])].map(
    (value) => [value, value ? `Probability ≥ ${value}` : "Any probability"] as const,
  );
  const focusOptions = FOCUS_RADII.map(
    (n) => [n, n ? `Within ${formatCount(n, "step")} of the selection` : "No focus"] as const,
  );
  return (
    <>
      <button popoverTarget={menuId}>Options{numFilters > 0 && ` (${numFilters})`}</button>
      <div id={menuId} popover="auto" className="card menu options-menu">
        {actions.length > 1 && (
          <Select
            label="Filter by action"
            options={[[null, "All actions"], ...actionOptions]}
            value={view.action}
            onChange={(action) => setView({ action })}
          />
        )}
        <Select
          label="Filter by probability"
          options={probabilityOptions}
          value={view.minProbability}
          onChange={(minProbability) => setView({ minProbability })}
        />
        {isGraph && (
          <>
            <Select
              label="Focus"
              options={focusOptions}
              value={focusRadius}
              onChange={(radius) => setView({ focusRadius: radius, state: selectedState ?? defaultState })}
            />
            <Checkbox
              label="Name by history"
              value={view.nameByHistory}
              onChange={(nameByHistory) => setView({ nameByHistory })}
            />
            {showLabels !== undefined && (
              <Checkbox label="Label edges" value={showLabels} onChange={(value) => setView({ showLabels: value })} />
            )}
          </>
        )}
        {states.length > 1 && <DiscountField key={discount} />}
      </div>
    </>
  );
}
