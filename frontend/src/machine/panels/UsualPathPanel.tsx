import type { Transition } from "../../api/types";
import { Card } from "../../components/Card";
import { formatCount, formatPercent } from "../../format";
import { formatTypicalWait, formatWholePercent } from "../../graph/labels";
import { DataTable, type Columns } from "../../tables/DataTable";
import { useWorkbench } from "../context";

/** Lists the events of the usual path, with the share of the episodes that take each of them when they get there. */
export function UsualPathPanel({ path }: { path: Transition[] }) {
  const { machine } = useWorkbench();
  const start = machine.start
    .filter(({ state }) => state === path[0]!.source)
    .reduce((a, b) => (b.probability > a.probability ? b : a));
  const probability = path.reduce((product, step) => product * step.probability, start.probability);
  const numEvents = [start, ...path].filter(({ observation }) => observation !== null).length;
  const columns: Columns<Transition | typeof start> = [
    { header: "Event", className: "wrap", cell: ({ observation }) => observation ?? <i>The episode ends</i> },
    { header: "Probability", className: "number", cell: (step) => formatWholePercent(step.probability) },
    path.some(({ wait }) => wait) && {
      header: "Median wait",
      className: "number",
      cell: (step) => "count" in step && formatTypicalWait(step, machine.waits?.unit),
    },
  ];
  const note = `It takes the most frequent next event at each point, without looping. The machine expects ${formatPercent(probability)} of the episodes to consist of exactly these ${formatCount(numEvents, "event")}.`;
  return (
    <Card title="Usual path" note={note}>
      <div className="compact">
        <DataTable label="Usual path" columns={columns} rows={start.observation === null ? path : [start, ...path]} />
      </div>
    </Card>
  );
}
