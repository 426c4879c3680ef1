import type { UseQueryResult } from "@tanstack/react-query";
import type { StateComparison } from "../../api/types";
import { Card } from "../../components/Card";
import { Loading } from "../../components/Loading";
import { formatShort, formatValue } from "../../format";
import { CAUSAL_STATES_PAPER } from "../../glossary";
import { KeyValueTable } from "../../tables/KeyValueTable";
import { useWorkbench } from "../context";
import { DifferenceView } from "../DifferenceView";
import { getExperimentView } from "../view";
import { StateSelect } from "./StateSelect";

/** Shows the experiment that best distinguishes the selected state from another, and the gap between their values. */
export function DifferencesPanel({ comparison: { data, error } }: { comparison: UseQueryResult<StateComparison> }) {
  const { selectedState, comparedState, setView } = useWorkbench();
  return (
    <Card title="Why two states differ">
      <div className="row filters">
        <StateSelect label="First state" value={selectedState} onChange={(state) => setView({ state })} />
        and
        <StateSelect
          label="Second state"
          value={comparedState}
          onChange={(state) => setView({ state: selectedState, comparedState: state })}
        />
      </div>
      {data ? <ComparisonDetails comparison={data} /> : <Loading error={error} />}
    </Card>
  );
}

function ComparisonDetails({ comparison }: { comparison: StateComparison }) {
  const { actions, selectedState, comparedState, discount, hasRewards, setView } = useWorkbench();
  const { difference, complete, values, value_gap, distance, bound } = comparison;
  const gapText = `|${formatValue(values[0])} − ${formatValue(values[1])}| = ${formatValue(value_gap)}`;
  const boundText =
    bound === null ? "Needs the reward metric" : `${formatShort(distance!)} / (1 − γ) = ${formatValue(bound)}`;
  return (
    <>
      {difference && (
        <>
          <DifferenceView difference={difference} names={[`State ${selectedState}`, `State ${comparedState}`]} />
          <p className="row filters">
            {[selectedState!, comparedState!].map((state) => (
              <button
                key={state}
                onClick={() => setView(getExperimentView(actions, state, difference, [selectedState!, comparedState!]))}
              >
                Try it from {state}
              </button>
            ))}
          </p>
        </>
      )}
      {!difference && complete && <p>No experiment distinguishes these states.</p>}
      {!complete && (
        <p className="warning-text">
          The search reached its limit. A longer experiment may still distinguish these states clearly.
        </p>
      )}
      {hasRewards && <h3>State values at γ = {discount}</h3>}
      {hasRewards && (
        <KeyValueTable
          rows={[
            ["Value gap", gapText],
            ["Upper bound on the gap", boundText],
          ]}
        />
      )}
      {hasRewards && (
        <p className="note">The bound is Theorem 2 of {CAUSAL_STATES_PAPER}, who take it from Ferns et al. (2011).</p>
      )}
    </>
  );
}
