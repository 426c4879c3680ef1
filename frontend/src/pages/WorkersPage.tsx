import { Link } from "react-router";
import { useWorkers } from "../api/service";
import type { Job } from "../api/types";
import { Banner } from "../components/Banner";
import { Card } from "../components/Card";
import { Loading } from "../components/Loading";
import { PageHeader } from "../components/PageHeader";
import { WithDetail } from "../components/WithDetail";
import { formatCount, formatDateTime, joinSentences } from "../format";
import { DataTable, type Columns } from "../tables/DataTable";

type WorkerStatus = NonNullable<ReturnType<typeof useWorkers>["data"]>;

const WORKER_COLUMNS: Columns<WorkerStatus["workers"][number]> = [
  { header: "Host", className: "wrap", cell: ({ host, id }) => <WithDetail text={host} detail={id} /> },
  { header: "Device", cell: ({ device }) => device },
  { header: "Run", className: "wrap", cell: ({ job }) => (job ? renderJob(job) : <span className="muted">Idle</span>) },
  {
    header: "Stage",
    cell: ({ job }) =>
      job && (
        <>
          {job.stage} <progress aria-label={`Progress of ${job.name}`} value={job.progress ?? undefined} />
        </>
      ),
  },
  {
    header: "Last seen",
    className: "nowrap",
    cell: ({ last_seen }) => last_seen && new Date(last_seen).toLocaleTimeString(),
  },
];

function renderJob({ run, name, seed }: Job) {
  return <WithDetail text={<Link to={`/runs/${run}`}>{name}</Link>} detail={seed !== null && `seed ${seed}`} />;
}

/** The page that shows the connected workers and the queue of runs. */
export function WorkersPage() {
  const { data, error } = useWorkers();
  return (
    <>
      <PageHeader title="Workers" />
      <p className="lead">
        Each worker executes one run at a time. Add one with <code>unifilar worker</code>.
      </p>
      <Card title="Connected">
        {!data && <Loading error={error} />}
        {data?.workers.length === 0 && <Banner tone="warning">No worker is connected, so runs will wait.</Banner>}
        {data && data.workers.length > 0 && <DataTable columns={WORKER_COLUMNS} rows={data.workers} />}
      </Card>
      {data && <QueueCard {...data} />}
    </>
  );
}

function QueueCard({ workers, queue, waiting }: WorkerStatus) {
  const hasGpu = workers.some(({ gpu }) => gpu);
  const gpuRequirement = hasGpu ? "A GPU" : <span className="warning-text">A GPU, but none is connected</span>;
  const columns: Columns<Job> = [
    { header: "Position", cell: (_, index) => index + 1 },
    { header: "Run", className: "wrap", cell: renderJob },
    { header: "Needs", cell: ({ gpu }) => (gpu ? gpuRequirement : "Any worker") },
    { header: "Submitted", cell: ({ created_at }) => formatDateTime(created_at) },
  ];
  const note = joinSentences(
    `The queue holds ${formatCount(waiting, "run")}.`,
    waiting > queue.length && `These are the first ${queue.length}.`,
    "A worker with a GPU first takes the runs that need one.",
  );
  return (
    <Card title="Queue" note={waiting > 0 && note}>
      {waiting === 0 ? <p className="empty">No run is waiting.</p> : <DataTable columns={columns} rows={queue} />}
    </Card>
  );
}
