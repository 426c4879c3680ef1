import { useDistinction } from "../api/machines";
import { Card } from "../components/Card";
import { Figures } from "../components/Figures";
import { Waiting } from "../components/Trouble";
import { brief, figure } from "../format";
import { DifferenceView } from "./DifferenceView";
import { StatePicker } from "./StatePicker";
import type { Subject } from "./view";

export function PairCard({ subject }: { subject: Subject }) {
  const { states, selected, other, change } = subject;
  return (
    <Card title="Why two states differ">
      <div className="row filters">
        <StatePicker label="First state" empty="One state" states={states} value={selected} onChange={(state) => change({ state })} />
        and
        <StatePicker label="Second state" empty="Another" states={states} value={other} onChange={(state) => change({ other: state })} />
      </div>
      {selected === null || other === null || selected === other ? (
        <p className="empty">Choose two states, or click the heatmap, for the shortest experiment that tells them apart.</p>
      ) : (
        <Distinction subject={subject} first={selected} second={other} />
      )}
    </Card>
  );
}

function Distinction({ subject: { id, asked, discount, rewarded, analysed }, first, second }: { subject: Subject; first: number; second: number }) {
  const { data, error } = useDistinction(id, first, second, asked, analysed);
  if (!data) return <Waiting error={error} />;
  const { difference, complete, values, value_gap, distance, bound } = data;
  return (
    <>
      {difference && <DifferenceView difference={difference} sides={[`State ${first}`, `State ${second}`]} />}
      {!difference && complete && <p>No experiment tells them apart.</p>}
      {!complete && <p className="caution">The search stopped at its limit, and a longer experiment may part them clearly.</p>}
      {rewarded && (
        <>
          <h3>Their values, at γ = {discount}</h3>
          <Figures
            rows={[
              ["Value gap", `|${figure(values[0])} − ${figure(values[1])}| = ${figure(value_gap)}`],
              ["Theorem 2's bound on it", bound === null ? "Needs the reward metric" : `${brief(distance!)} / (1 − γ) = ${figure(bound)}`],
            ]}
          />
        </>
      )}
    </>
  );
}
