import type { Data, Layout } from "plotly.js";
import { useMemo, useState } from "react";
import type { Metric, Result } from "../api/client";
import { useHeatmap } from "../api/queries";
import { Card } from "../components/Card";
import { Plot } from "../components/Plot";
import { Trouble } from "../components/Trouble";

const MEANINGS: Record<Metric, string> = {
  reward: "How differently two states are rewarded, now and later (Definition 7).",
  predictive: "How differently two states predict, now and later; 0 only if they are equivalent.",
};

const AXIS = { type: "category", constrain: "domain", showgrid: false, ticks: "" } as const;
const LAYOUT: Partial<Layout> = {
  xaxis: { ...AXIS, title: { text: "State" } },
  yaxis: { ...AXIS, title: { text: "State" }, autorange: "reversed", scaleanchor: "x" },
};

export function HeatmapCard({ id, result }: { id: string; result: Result }) {
  // Without rewards, the reward metric is 0 everywhere.
  const [metric, setMetric] = useState<Metric>(result.bounds ? "reward" : "predictive");
  const { data: heatmap, error } = useHeatmap(id, metric);
  const data = useMemo((): Data[] => {
    const states = heatmap?.states.map(String);
    // Zeros are left blank, so that the colours spread over the distances that differ.
    return [
      {
        type: "heatmap",
        x: states,
        y: states,
        z: heatmap?.distances.map((row) => row.map((distance) => distance || null)),
        hoverongaps: false,
        colorscale: "Viridis",
        colorbar: { thickness: 12, outlinewidth: 0 },
        hovertemplate: "States %{x} and %{y}: %{z:.6f}<extra></extra>",
      },
    ];
  }, [heatmap]);
  const allZero = heatmap?.distances.every((row) => !row.some(Boolean));
  const picker = (
    <select aria-label="Metric" value={metric} onChange={(e) => setMetric(e.target.value as Metric)}>
      <option value="reward">Reward metric</option>
      <option value="predictive">Predictive metric</option>
    </select>
  );
  return (
    <Card title="Bisimulation distances" note={MEANINGS[metric]} controls={picker}>
      <Trouble error={error} />
      {allZero && <p>Every distance is 0: this metric tells no two states apart.</p>}
      {heatmap && !allZero && (
        <>
          <Plot height={420} data={data} layout={LAYOUT} />
          <p className="note">
            White is 0. Discount {heatmap.discount}; solved to within {Math.max(heatmap.error, 1e-6).toExponential(0)} for the learned machine.
          </p>
        </>
      )}
    </Card>
  );
}
