import { useState } from "react";
import { Link } from "react-router";
import type { Preview } from "../api/client";
import { useDatasets, useEnvironments } from "../api/datasets";
import { Card } from "../components/Card";
import { Pager, usePage } from "../components/Pager";
import { Trouble, Waiting } from "../components/Trouble";
import { counted, when } from "../format";
import { LearnButton } from "../own/LearnButton";
import { UploadForm } from "../own/UploadForm";

export function Datasets() {
  return (
    <>
      <title>Your systems · Unifilar</title>
      <h1>Your systems</h1>
      <p className="lead">Learn from a log, a model or a Gymnasium environment of your own.</p>
      <Card
        title="Upload a file"
        note="A table (CSV, Excel, Parquet, JSON Lines), an event log (XES), sequences or traces, arrays (.npz, Minari's HDF5), or a model to simulate (.POMDP, .dot, machine.json). You will see how it was read before anything runs."
      >
        <UploadForm />
      </Card>
      <Environments />
      <DatasetList />
    </>
  );
}

function Environments() {
  const { data: ids, error } = useEnvironments();
  const [chosen, choose] = useState<string>();
  const id = chosen ?? ids?.[0];
  return (
    <Card title="Gymnasium">
      <Trouble error={error} />
      {ids?.length === 0 && (
        <p className="note">
          No package is enabled. Start the service with, for example,{" "}
          <code>UNIFILAR_GYM_PACKAGES=gymnasium</code>.
        </p>
      )}
      {id && (
        <div className="row">
          <select aria-label="Environment" value={id} onChange={(e) => choose(e.target.value)}>
            {ids?.map((option) => (
              <option key={option}>{option}</option>
            ))}
          </select>
          <LearnButton kind="gymnasium" id={id} name={id} playable />
        </div>
      )}
    </Card>
  );
}

function DatasetList() {
  const { data, error } = useDatasets(usePage());
  return (
    <Card title="Datasets" controls={<Pager total={data?.total} />}>
      {!data && <Waiting error={error} />}
      {data?.total === 0 && <p className="empty">Nothing has been uploaded yet.</p>}
      {data && data.total > 0 && (
        <table>
          <thead>
            <tr>
              <th>Name</th>
              <th>Format</th>
              <th>Holds</th>
              <th>Uploaded</th>
            </tr>
          </thead>
          <tbody>
            {data.datasets.map(({ id, name, preview, created_at }) => (
              <tr key={id}>
                <td className="text">
                  <Link to={`/datasets/${id}`}>{name}</Link>
                </td>
                <td>{preview.format}</td>
                <td>{holds(preview)}</td>
                <td>{when(created_at)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Card>
  );
}

function holds({ states, steps, episodes, environments }: Preview): string {
  if (environments) return `${counted(steps ?? 0, "transition")} in ${counted(environments.count, "environment")}`;
  if (states != null) return `A model of ${counted(states, "state")}`;
  return `${counted(steps ?? 0, "step")} in ${counted(episodes ?? 0, "episode")}`;
}
