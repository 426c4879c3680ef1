import type { Result } from "../api/client";
import { Card } from "../components/Card";
import { Figures } from "../components/Figures";
import { fixed } from "../format";

export function MeasuresCard({ measures }: { measures: Result["measures"] }) {
  const length = measures.synchronisation_length;
  const about = measures.sampled ? "about " : "";
  const excess = length === null ? "at least " + about : about;
  return (
    <Card title="Measures" note={measures.policy}>
      <Figures
        rows={[
          ["Entropy rate", `${fixed(measures.entropy_rate, 3)} bits a step`],
          ["Statistical complexity", `${fixed(measures.statistical_complexity, 3)} bits`],
          ["Excess entropy", `${excess}${fixed(measures.excess_entropy, measures.sampled ? 1 : 3)} bits`],
          ["Synchronisation length", length === null ? "Not reached" : `${about}${fixed(length, 1)} steps`],
        ]}
      />
    </Card>
  );
}
