import { useHeatmap } from "../../api/machines";
import type { MachineResult } from "../../api/types";
import { Card } from "../../components/Card";
import { Loading } from "../../components/Loading";
import { toSentence } from "../../format";
import { useWorkbench } from "../context";
import { HEATMAP_HEIGHT, HeatmapPlot, METRIC_NOTES } from "../HeatmapPlot";
import { AnalysisPrompt, MetricSelect } from "./distanceControls";

/** Shows the bisimulation distance between every pair of states. */
export function HeatmapCard({ result }: { result: MachineResult | undefined }) {
  const { runId, states, selectedState, comparedState, metricQuery, hasDistances, setView } = useWorkbench();
  const omissionReason = result?.omitted[`bisimulation_${metricQuery.metric}`];
  // A run stores the heatmap for its own discount, so that one needs no analysis job.
  const isStored = result && !result.omitted.heatmaps && (metricQuery.discount ?? result.discount) === result.discount;
  const isAvailable = Boolean(hasDistances || isStored) && !omissionReason;
  const { data: heatmap, error } = useHeatmap(runId, metricQuery, isAvailable);
  const note = `${METRIC_NOTES[metricQuery.metric]} Similar states are listed together. Click a cell to compare two states.`;
  return (
    <Card title="Bisimulation distances" note={note} controls={<MetricSelect />}>
      {omissionReason && <p className="empty">{toSentence(omissionReason)}</p>}
      {!omissionReason && !isAvailable && <AnalysisPrompt />}
      {isAvailable && !heatmap && <Loading error={error} height={HEATMAP_HEIGHT} />}
      {isAvailable && heatmap && (
        <HeatmapPlot
          runId={runId}
          model="machine"
          heatmap={heatmap}
          numStates={states.length}
          row={selectedState}
          column={comparedState}
          onSelect={(state, other) => setView({ state, comparedState: state === other ? null : other })}
        />
      )}
    </Card>
  );
}
