import { useState } from "react";
import { Link } from "react-router";
import { useRun, useRuns } from "../api/queries";
import { Card } from "../components/Card";
import { Scroll } from "../components/Scroll";
import { Status } from "../components/Status";
import { Waiting } from "../components/Trouble";
import { counted, figure, when } from "../format";
import { figuresOf } from "../run/figures";

const OFFERED = 8;

interface Props {
  title: string;
  id: string | null;
  onChoose: (id: string | null) => void;
}

export function RunChooser({ title, id, onChoose }: Props) {
  return (
    <Card title={title} controls={id && <button onClick={() => onChoose(null)}>Change</button>}>
      {id ? <Chosen id={id} /> : <Offers onChoose={onChoose} />}
    </Card>
  );
}

function Chosen({ id }: { id: string }) {
  const { data: run, error } = useRun(id);
  if (!run) return <Waiting error={error} height={60} />;
  const { states, earned, warnings } = figuresOf(run);
  return (
    <>
      <p className="row text">
        <Link to={`/runs/${id}`}>{run.spec.name}</Link> <Status status={run.status} />
      </p>
      <p className="note">
        Seed {run.spec.seed}
        {states != null && ` · ${counted(states, "state")}`}
        {earned != null && ` · return ${figure(earned)}`}
        {Boolean(warnings) && <span className="caution"> · {counted(warnings!, "warning")}</span>} · submitted {when(run.created_at)}
      </p>
    </>
  );
}

function Offers({ onChoose }: Pick<Props, "onChoose">) {
  const [search, setSearch] = useState("");
  const { data, error } = useRuns(0, { search });
  return (
    <>
      <div className="row filters">
        <input type="search" size={28} maxLength={200} aria-label="Search runs" placeholder="Search names, tags and notes" value={search} onChange={({ target }) => setSearch(target.value)} />
      </div>
      {!data && <Waiting error={error} />}
      {data?.total === 0 && <p className="empty">No run matches.</p>}
      <Scroll>
        <table>
          <tbody>
            {data?.runs.slice(0, OFFERED).map(({ id, spec, status, created_at }) => (
              <tr key={id}>
                <td className="text">
                  {spec.name} <small>seed {spec.seed}, {when(created_at)}</small>
                </td>
                <td><Status status={status} /></td>
                <td className="number">
                  <button className="quiet" aria-label={`Choose ${spec.name}`} onClick={() => onChoose(id)}>Choose</button>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </Scroll>
    </>
  );
}
