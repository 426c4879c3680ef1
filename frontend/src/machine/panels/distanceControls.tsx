/** The parts that the heatmap and the Merge panel share, since both need the distances between states. */

import { isActive } from "../../api/client";
import { useStartAnalysisJob } from "../../api/machines";
import { ErrorBanner, InlineError } from "../../components/Banner";
import { Select, toOptions } from "../../components/inputs";
import { toSentence } from "../../format";
import { useWorkbench } from "../context";

export const METRIC_OPTIONS = toOptions({ reward: "Reward metric", predictive: "Predictive metric" });

export function MetricSelect() {
  const { metricQuery, setView } = useWorkbench();
  return (
    <Select
      label="Metric"
      options={METRIC_OPTIONS}
      value={metricQuery.metric}
      onChange={(metric) => setView({ metric, mergeLevel: 0 })}
    />
  );
}

/** Offers to compute the distances of a large machine on a worker, and shows the progress of that job. */
export function AnalysisPrompt() {
  const { runId, metricQuery, analysisJob } = useWorkbench();
  const startJob = useStartAnalysisJob(runId, metricQuery);
  if (analysisJob && isActive(analysisJob)) {
    return (
      <div className="empty" role="status">
        {analysisJob.stage ?? "The analysis is waiting for a worker, ahead of any queued runs."}
        <progress aria-label="Analysis" />
      </div>
    );
  }
  return (
    <div className="empty">
      {analysisJob?.error ? (
        <InlineError>{toSentence(analysisJob.error)}</InlineError>
      ) : (
        <p>This machine is large, so a worker must compute its distances. A thousand states take about a minute.</p>
      )}
      <button className="needs-write" onClick={() => startJob.mutate()} disabled={startJob.isPending}>
        Analyse on a worker
      </button>
      <ErrorBanner error={startJob.error} />
    </div>
  );
}
