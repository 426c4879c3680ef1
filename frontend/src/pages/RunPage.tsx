import { Link, useParams } from "react-router";
import { isActive } from "../api/client";
import { hasStatus } from "../api/errors";
import { useRun } from "../api/runs";
import { useAccess } from "../api/service";
import type { Run } from "../api/types";
import { Banner } from "../components/Banner";
import { LoadingPage } from "../components/Loading";
import { formatDuration, toSentence } from "../format";
import { SpecCard } from "../forms/SpecCard";
import { CausalFeaturesBanner, selectsCausalFeatures } from "../invariance/CausalFeaturesBanner";
import { getRunKind } from "../run/kinds";
import { LinkedRunsCard } from "../run/LinkedRunsCard";
import { ProvenanceCard } from "../run/ProvenanceCard";
import { RunHeader } from "../run/RunHeader";
import { RunLog } from "../run/RunLog";

/** The page of one run. The parts that depend on its kind come from the registry in `run/kinds.tsx`. */
export function RunPage() {
  const { id = "" } = useParams();
  const { data: run, error } = useRun(id);
  if (!run || hasStatus(error, 404)) return <LoadingPage error={error} />;
  const { spec, result, status, stage } = run;
  const { ProgressView, ResultView, followUpsTitle } = getRunKind(spec);
  return (
    <div key={id}>
      <RunHeader run={run} />
      {isActive(run) && <ProgressCard run={run} />}
      {status === "cancelled" && (
        <Banner tone="warning">The run was cancelled{stage && ` at “${stage}”`}, and has no result.</Banner>
      )}
      {status === "failed" && (
        <Banner tone="error" title="The run failed.">
          {toSentence(run.error ?? "")}
        </Banner>
      )}
      {result && selectsCausalFeatures(run) && <CausalFeaturesBanner runId={id} />}
      {result ? <ResultView run={{ ...run, result }} /> : <ProgressView run={run} />}
      {result && followUpsTitle && <FollowUpRuns id={id} title={followUpsTitle} />}
      <RunLog run={run} />
      <SpecCard spec={spec} />
      <ProvenanceCard run={run} />
    </div>
  );
}

/** The probes and other runs that build on this one. A guest may not see them. */
function FollowUpRuns({ id, title }: { id: string; title: string }) {
  const isMember = useAccess().data?.shares === null;
  return isMember && <LinkedRunsCard title={title} sourceId={id} />;
}

function ProgressCard({ run: { status, stage, progress, seconds_left } }: { run: Run }) {
  return (
    <div className="card progress">
      <span role="status">{stage ?? "Waiting for a worker"}</span>
      <progress aria-label="Progress of this stage" value={progress ?? undefined} />
      {status === "queued" && <Link to="/workers">See the queue</Link>}
      {seconds_left !== null && <span className="muted">About {formatDuration(seconds_left)} left in this stage</span>}
    </div>
  );
}
