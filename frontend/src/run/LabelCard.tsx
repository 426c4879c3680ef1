import { parseAsStringLiteral, useQueryState } from "nuqs";
import { Link } from "react-router";
import { useAlarms, useDatasets, useScore } from "../api/datasets";
import { apiPath } from "../base";
import { Card } from "../components/Card";
import { Figures } from "../components/Figures";
import { Remarks } from "../components/Remarks";
import { Switch } from "../components/Switch";
import { Trouble } from "../components/Trouble";
import { fixed } from "../format";

const OFFERED = 200;

export function LabelCard({ id, hasGenerator }: { id: string; hasGenerator: boolean }) {
  const logs = useDatasets(0, OFFERED).data?.datasets.filter(({ preview }) => preview.episodes != null);
  const [dataset, choose] = useQueryState("log", { defaultValue: "" });
  const [by, chooseModel] = useQueryState("by", parseAsStringLiteral(["machine", "generator"]).withDefault("machine"));
  const model = hasGenerator ? by : "machine";
  const { data: score, error, isFetching } = useScore(id, dataset, model);
  const { data: alarms } = useAlarms(id, score ? dataset : "", model);
  const labels = apiPath(`/runs/${id}/labels.csv?dataset=${dataset}&model=${model}`);
  const picker = (
    <select aria-label="Log to label" value={dataset} onChange={(e) => choose(e.target.value)}>
      <option value="">Choose a log</option>
      {logs?.map((log) => (
        <option key={log.id} value={log.id}>
          {log.name.slice(0, 40)}
        </option>
      ))}
    </select>
  );
  const note = (
    <>
      Score an <Link to="/datasets">uploaded log</Link>, and label each of its steps with its state.
    </>
  );
  return (
    <Card title="Use it on a log" controls={picker} note={note}>
      {hasGenerator && <Switch label="Judge by" options={{ machine: "Machine", generator: "Generator" }} value={model} onChange={chooseModel} />}
      <Trouble error={error} />
      {isFetching && <p>Reading…</p>}
      {score && (
        <>
          <Figures
            rows={[
              ["Steps", score.steps.toLocaleString("en")],
              ["Steps that it cannot explain", score.unexplained.toLocaleString("en")],
              ["Loss on the others, bits a step", fixed(score.explained_loss, 4)],
              ["Smoothed loss on all, bits a step", fixed(score.smoothed_loss, 4)],
              alarms && ["Anomalous episodes, at 0.5% false alarms", `${alarms.anomalous.toLocaleString("en")} of ${alarms.episodes.toLocaleString("en")}`],
              ["Never seen before", score.unseen.join(" · ") || "Nothing"],
            ]}
          />
          <Remarks notes={score.notes} warnings={[...score.warnings, ...(alarms?.warnings ?? [])]} />
          <a href={labels}>Download the labels as CSV</a> · <a href={`${labels}&by=episode`}>Each episode's verdict</a>
        </>
      )}
    </Card>
  );
}
