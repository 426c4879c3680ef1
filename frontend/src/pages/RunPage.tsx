import { Link, useParams } from "react-router";
import { AgentFindings } from "../agent/AgentFindings";
import type { Run } from "../api/client";
import { isLive, useChangeRun, useRun } from "../api/queries";
import { Status } from "../components/Status";
import { Trouble } from "../components/Trouble";
import { sentence, when } from "../format";
import { FeatureFindings } from "../invariance/FeatureFindings";
import { FoundFeatures } from "../invariance/FoundFeatures";
import { MisaFindings } from "../invariance/MisaFindings";
import { MisaLosses } from "../invariance/MisaLosses";
import { PixelFindings } from "../pixels/PixelFindings";
import { Curves } from "../run/Curves";
import { Downloads } from "../run/Downloads";
import { Findings } from "../run/Findings";

export function RunPage() {
  const { id = "" } = useParams();
  const { data: run, error } = useRun(id);
  if (!run) return <Trouble error={error} />;
  return (
    <div key={run.id}>
      <title>{`${run.spec.name} · Unifilar`}</title>
      <Heading run={run} />
      <Trouble error={error} />
      {isLive(run) && (
        <div className="card progress">
          <span>{run.stage ?? "Waiting for a worker"}</span>
          <progress aria-label="Progress of this stage" value={run.progress ?? undefined} />
        </div>
      )}
      {run.status === "failed" && (
        <p className="banner bad" role="alert">
          <strong>The run failed.</strong> {sentence(run.error ?? "")}
        </p>
      )}
      {run.result && searchedFirst(run) && <FoundFeatures id={run.id} />}
      <Body run={run} />
      <details className="card">
        <summary>Spec</summary>
        <pre>{JSON.stringify(run.spec, null, 2)}</pre>
      </details>
    </div>
  );
}

function searchedFirst({ spec: { environment } }: Run): boolean {
  return environment.kind === "distracted-key-door" && environment.features?.trim().toLowerCase() === "causal";
}

function Body({ run }: { run: Run }) {
  const { spec, result } = run;
  if (!result) return spec.kind === "misa" ? <MisaLosses run={run} /> : <Curves run={run} />;
  if (!("kind" in result)) return <Findings run={run} result={result} />;
  if (result.kind === "invariance") return spec.kind === "invariance" && <FeatureFindings spec={spec} result={result} />;
  if (result.kind === "misa") return spec.kind === "misa" && <MisaFindings run={run} spec={spec} result={result} />;
  if (spec.kind === "pixel-agent" && result.pixels) {
    return <PixelFindings run={run} spec={spec} result={result} pixels={result.pixels} />;
  }
  return spec.kind === "agent" && <AgentFindings run={run} spec={spec} result={result} />;
}

function method({ spec, result }: Run): string {
  if (spec.kind === "machine") return `${spec.discretiser} discretiser`;
  if (spec.kind === "pixel-agent") return `method ${spec.method}`;
  if (spec.kind === "invariance") return `${spec.test} test`;
  if (spec.kind === "misa") return `goal ${spec.goal}`;
  const input = result && "input" in result ? result.input : spec.input;
  return `method ${spec.method}${input ? ` · input ${input}` : ""}`;
}

function Heading({ run }: { run: Run }) {
  const change = useChangeRun(run.id);
  const pixels = run.spec.kind === "pixel-agent";
  const discretised = new URLSearchParams({ kind: "pixel-run", id: run.id, name: `Machine of ${run.spec.name}`.slice(0, 200) });
  return (
    <>
      <div className="row heading">
        <h1>{run.spec.name}</h1>
        <Status status={run.status} />
        <div className="controls">
          {isLive(run) && <button onClick={() => change.mutate("cancel")}>Cancel</button>}
          {pixels && !isLive(run) && !run.result && <button onClick={() => change.mutate("resume")}>Resume</button>}
          {pixels && run.result && (
            <Link className="button" to={`/new?${discretised}`}>
              Discretise
            </Link>
          )}
          {run.result && run.spec.kind === "machine" && (
            <Link className="button" to={`/new?reuse=${run.id}`}>
              Try another discretiser
            </Link>
          )}
          {run.result && <Downloads id={run.id} result={run.result} />}
        </div>
      </div>
      <p className="lead">
        Run {run.id} · seed {run.spec.seed} · {method(run)} · submitted {when(run.created_at)}
        {run.experiment && (
          <>
            {" · "}
            <Link to={`/experiments/${run.experiment}`}>its experiment</Link>
          </>
        )}
        {run.spec.environment.kind === "dataset" && (
          <>
            {" · "}
            <Link to={`/datasets/${run.spec.environment.id}`}>its dataset</Link>
          </>
        )}
        {run.spec.environment.kind === "pixel-run" && (
          <>
            {" · "}
            <Link to={`/runs/${run.spec.environment.id}`}>its pixel run</Link>
          </>
        )}
      </p>
      <Trouble error={change.error} />
    </>
  );
}
