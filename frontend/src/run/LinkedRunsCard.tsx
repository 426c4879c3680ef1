import { Link } from "react-router";
import { useLinkedRuns } from "../api/runs";
import type { Run } from "../api/types";
import { Card } from "../components/Card";
import { StatusBadge } from "../components/StatusBadge";
import { formatCount, formatDateTime } from "../format";
import { DataTable, type Columns } from "../tables/DataTable";

const COLUMNS: Columns<Run> = [
  { header: "Name", className: "wrap", cell: ({ id, spec }) => <Link to={`/runs/${id}`}>{spec.name}</Link> },
  { header: "Kind", cell: ({ spec }) => spec.kind },
  { header: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
  { header: "Seed", className: "number", cell: ({ spec }) => spec.seed },
  { header: "Submitted", className: "nowrap", cell: ({ created_at }) => formatDateTime(created_at) },
];

/** Lists the latest runs that build on a dataset or on another run. It renders nothing if there are none. */
export function LinkedRunsCard({ title, sourceId }: { title: string; sourceId: string }) {
  const { data } = useLinkedRuns(sourceId);
  if (!data?.total) return null;
  const seeAll = data.total > data.runs.length && (
    <Link to={`/?source=${sourceId}`}>See all {formatCount(data.total, "run")}</Link>
  );
  return (
    <Card title={title} controls={seeAll}>
      <DataTable columns={COLUMNS} rows={data.runs} rowKey={({ id }) => id} />
    </Card>
  );
}
