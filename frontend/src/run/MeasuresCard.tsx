import type { Result } from "../api/client";
import { Card } from "../components/Card";
import { Figures } from "../components/Figures";
import { fixed } from "../format";

const span = (interval: number[] | null | undefined) => (interval ? ` (${interval.map((end) => fixed(end, 3)).join(" to ")})` : "");

export function MeasuresCard({ result: { measures, uncertainty } }: { result: Result }) {
  const length = measures.synchronisation_length;
  const about = measures.sampled ? "about " : "";
  const excess = length === null ? "at least " + about : about;
  const bars = uncertainty ? " In brackets are 95% intervals, from resamples on which the graph was searched for again." : "";
  return (
    <Card title="Measures" note={measures.policy + bars}>
      <Figures
        rows={[
          ["Entropy rate", `${fixed(measures.entropy_rate, 3)} bits a step${span(uncertainty?.entropy_rate)}`],
          ["Statistical complexity", `${fixed(measures.statistical_complexity, 3)} bits${span(uncertainty?.statistical_complexity)}`],
          ["Excess entropy", `${excess}${fixed(measures.excess_entropy, measures.sampled ? 1 : 3)} bits${span(uncertainty?.excess_entropy)}`],
          ["Synchronisation length", length === null ? "Not reached" : `${about}${fixed(length, 1)} steps`],
          uncertainty && [`States in ${uncertainty.resamples} resamples`, uncertainty.states.map(({ states, share }) => `${states} (${fixed(100 * share, 0)}%)`).join(", ")],
        ]}
      />
    </Card>
  );
}
