import { useState } from "react";
import { useGeneratorHeatmap } from "../../api/machines";
import type { Metric } from "../../api/types";
import { Card } from "../../components/Card";
import { Select } from "../../components/inputs";
import { Loading } from "../../components/Loading";
import { HEATMAP_HEIGHT, HeatmapPlot, METRIC_NOTES } from "../HeatmapPlot";
import { METRIC_OPTIONS } from "../panels/distanceControls";

interface Props {
  runId: string;
  numStates: number;
  selected: number | null;
  onSelect: (state: number) => void;
}

/** Shows the bisimulation distances between a generator's states. A run does not store them, so the user asks for them. */
export function GeneratorDistancesCard({ runId, numStates, selected, onSelect }: Props) {
  const [isRequested, setIsRequested] = useState(false);
  const [metric, setMetric] = useState<Metric>("predictive");
  const { data: heatmap, error } = useGeneratorHeatmap(runId, metric, isRequested);
  const controls = isRequested ? (
    <Select label="Generator's metric" options={METRIC_OPTIONS} value={metric} onChange={setMetric} />
  ) : (
    <button onClick={() => setIsRequested(true)}>Show the heatmap</button>
  );
  return (
    <Card title="Distances between hidden states" note={METRIC_NOTES[metric]} controls={controls}>
      {isRequested && !heatmap && <Loading error={error} height={HEATMAP_HEIGHT} />}
      {heatmap?.approximate && (
        <p className="note">They are approximate, because measurements were replaced by symbols.</p>
      )}
      {heatmap && (
        <HeatmapPlot
          runId={runId}
          model="generator"
          heatmap={heatmap}
          numStates={numStates}
          row={selected}
          column={null}
          onSelect={onSelect}
        />
      )}
    </Card>
  );
}
