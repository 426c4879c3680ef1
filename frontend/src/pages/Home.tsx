import { useState } from "react";
import { Link } from "react-router";
import type { Run } from "../api/client";
import { usePresets, useRuns, useSubmit } from "../api/queries";
import { Card } from "../components/Card";
import { Pager, usePage } from "../components/Pager";
import { Status } from "../components/Status";
import { Trouble } from "../components/Trouble";
import { PresetPicker } from "../form/PresetPicker";
import { counted, fixed, when } from "../format";

export function Home() {
  return (
    <>
      <title>Unifilar</title>
      <h1>Find the hidden states that matter</h1>
      <p className="lead">
        Unifilar watches a partially observable system, learns its causal states, draws them as a
        graph and plans on it.
      </p>
      <QuickStart />
      <RunList />
    </>
  );
}

function QuickStart() {
  const { data: presets = {} } = usePresets();
  const [chosen, choose] = useState<string>();
  const name = chosen ?? Object.keys(presets)[0] ?? "";
  const spec = presets[name];
  const submit = useSubmit();
  return (
    <Card title="Start a run">
      <div className="row">
        <PresetPicker presets={presets} value={name} onChange={choose} />
        <button
          className="primary"
          disabled={!spec || submit.isPending}
          onClick={() => spec && submit.mutate(spec)}
        >
          Run
        </button>
        <Link to={spec?.kind === "experiment" ? "/experiments" : `/new?preset=${name}`}>
          Change the settings first
        </Link>
        <Link className="controls" to="/datasets">
          Or bring your own log, model or environment
        </Link>
      </div>
      <Trouble error={submit.error} />
    </Card>
  );
}

function RunList() {
  const { data, error } = useRuns(usePage());
  return (
    <Card title="Runs" controls={<Pager total={data?.total} />}>
      <Trouble error={error} />
      {data?.total === 0 && <p className="note">No runs yet. Pick a preset above and press Run.</p>}
      {data && data.total > 0 && (
        <table>
          <thead>
            <tr>
              <th>Name</th>
              <th>Status</th>
              <th className="number">Seed</th>
              <th className="number">States</th>
              <th className="number" title="Of the agent, or of Dijkstra's plan on a machine">
                Return
              </th>
              <th>Verdict</th>
              <th>Submitted</th>
            </tr>
          </thead>
          <tbody>
            {data.runs.map((run) => (
              <RunRow key={run.id} run={run} />
            ))}
          </tbody>
        </table>
      )}
    </Card>
  );
}

function figuresOf({ result }: Run): { states?: number | null; earned?: number | null; warnings?: number } {
  if (!result) return {};
  if (!("kind" in result)) {
    return { states: result.states, earned: result.returns.dijkstra, warnings: result.verdict.warnings.length };
  }
  if (result.kind !== "agent") return { warnings: result.warnings.length };
  const { states, mean_return: earned } = result;
  return states === null ? { earned } : { states, earned, warnings: result.warnings.length };
}

function RunRow({ run }: { run: Run }) {
  const { states, earned, warnings } = figuresOf(run);
  return (
    <tr>
      <td className="text">
        <Link to={`/runs/${run.id}`}>{run.spec.name}</Link>
      </td>
      <td>
        <Status status={run.status} />
      </td>
      <td className="number">{run.spec.seed}</td>
      <td className="number">{fixed(states, 0)}</td>
      <td className="number">{fixed(earned, 2)}</td>
      <td className={warnings ? "caution" : ""}>
        {warnings === undefined ? "–" : warnings ? counted(warnings, "warning") : "No warnings"}
      </td>
      <td>{when(run.created_at)}</td>
    </tr>
  );
}
