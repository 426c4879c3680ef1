import { useState } from "react";
import { Link } from "react-router";
import { useDatasets, useLogAnomalies, useLogReview } from "../api/datasets";
import type { LogReview } from "../api/types";
import { ErrorBanner, Notices } from "../components/Banner";
import { Card } from "../components/Card";
import { LinkButton, SearchInput, SegmentedControl, Select, toOptions } from "../components/inputs";
import { Loading } from "../components/Loading";
import { Term } from "../components/Term";
import { Form } from "../forms/Form";
import { formatCount, formatDateTime, formatFixed, formatNumber, formatShort, truncateMiddle } from "../format";
import { useWorkbench } from "../machine/context";
import { DataTable, type Columns } from "../tables/DataTable";
import { KeyValueTable, type KeyValueRow } from "../tables/KeyValueTable";
import { apiUrl } from "../urls";
import { EpisodeSteps } from "./EpisodeSteps";
import { SurprisePlot } from "./SurprisePlot";
import { formatPlace, shortenTime } from "./text";

const MAX_LISTED_LOGS = 200;
const LIST_LENGTHS = [10, 50, 200, 1000];

/** Scores an uploaded log with the run's model, and links its anomalies to their rows and their path on the graph. */
export function ScoreLogPanel() {
  const { runId, trajectory, view, setView } = useWorkbench();
  const { logQuery, hasGenerator } = trajectory;
  const { data: review, error } = useLogReview(runId, logQuery);
  const labelsUrl = apiUrl(`/runs/${runId}/labels.csv?${new URLSearchParams(logQuery)}`);
  const openRow = (logRow: number) => setView({ logRow, step: null, state: null });
  const models = toOptions({ machine: "Machine", generator: "Generator" });
  const note = (
    <>
      Score an <Link to="/datasets">uploaded log</Link>, and follow its anomalous episodes on the graph.
    </>
  );
  return (
    <Card title="Score a log" note={note}>
      <div className="row filters">
        <LogSelect value={view.datasetId} onChange={(datasetId) => setView({ datasetId, logRow: null })} />
        {hasGenerator && (
          <SegmentedControl
            label="Model"
            options={models}
            value={logQuery.model}
            onChange={(logModel) => setView({ logModel })}
          />
        )}
      </div>
      {view.datasetId && !review && <Loading error={error} />}
      {review && (
        <>
          {view.logRow !== null && <EpisodeSteps />}
          <ScoreTable {...review} />
          <Notices notes={review.score.notes} warnings={review.score.warnings} />
          <a href={labelsUrl}>Labels by step (CSV)</a> · <a href={`${labelsUrl}&by=episode`}>Labels by episode (CSV)</a>
          <SurprisePlot stretches={review.stretches} onOpenRow={openRow} />
          <Anomalies key={view.datasetId} review={review} onOpenRow={openRow} />
        </>
      )}
    </Card>
  );
}

/** A list of the uploaded logs. It gains a search box when there are too many to list. */
function LogSelect(props: { value: string; onChange: (id: string) => void }) {
  const [search, setSearch] = useState("");
  const { data } = useDatasets({ search, limit: MAX_LISTED_LOGS });
  const logs = data?.datasets.filter(({ preview }) => preview.episodes != null) ?? [];
  const options = logs.map(
    ({ id, name, created_at }) =>
      [id, `${truncateMiddle(name, 40)} · ${id.slice(0, 6)} · ${formatDateTime(created_at)}`] as const,
  );
  const isSearchable = search !== "" || (data?.total ?? 0) > MAX_LISTED_LOGS;
  return (
    <>
      {isSearchable && <SearchInput label="Search logs" value={search} onChange={setSearch} />}
      <Select className="wide" label="Log to score" options={[["", "Choose a log"], ...options]} {...props} />
    </>
  );
}

function ScoreTable({ score, episodes, anomalous, unfinished, false_alarms }: LogReview) {
  const rows: KeyValueRow[] = [
    ["Steps", score.steps],
    ["Steps with probability zero", score.unexplained],
    ["Surprise at the possible steps, in bits per step", formatFixed(score.explained_loss, 4)],
    ["Surprise at all steps, in bits per step", formatFixed(score.smoothed_loss, 4)],
    [
      `Anomalous episodes, at ${formatShort(100 * false_alarms)}% false alarms`,
      `${formatNumber(anomalous)} of ${formatNumber(episodes)}`,
    ],
    ["Unfinished episodes", unfinished],
    ["Not seen in training", score.unseen.join(" · ") || "None"],
  ];
  return <KeyValueTable rows={rows} />;
}

/** Lists the first rows that have probability zero, and the episodes with the highest anomaly scores. */
function Anomalies({ onOpenRow, ...props }: { review: LogReview; onOpenRow: (rowIndex: number) => void }) {
  const { runId, trajectory } = useWorkbench();
  const [text, setText] = useState("");
  // Each request scores the log again, so a search waits until it is submitted.
  const [{ search, limit }, setQuery] = useState({ search: "", limit: LIST_LENGTHS[0]! });
  const isChanged = search !== "" || limit !== LIST_LENGTHS[0];
  const changed = useLogAnomalies(runId, { ...trajectory.logQuery, search, limit }, isChanged);
  const review = (isChanged && changed.data) || props.review;
  const nextLimit = LIST_LENGTHS.find((length) => length > limit);
  const hasMore = review.matches > review.oddest.length || review.score.unexplained > review.unexplained.length;
  const columns: Columns<LogReview["oddest"][number]> = [
    {
      header: "Episode",
      className: "wrap",
      cell: ({ worst, anomalous, unfinished }) => (
        <>
          {worst.episode} {anomalous && <span className="warning-text">anomalous</span>}{" "}
          {unfinished && <small>unfinished</small>}
        </>
      ),
    },
    { header: "Steps", className: "number", cell: ({ steps }) => formatNumber(steps) },
    { header: <Term name="Anomaly score" />, className: "number", cell: ({ oddness }) => formatFixed(oddness, 1) },
    {
      header: "Worst step",
      cell: ({ worst }) => <LinkButton onClick={() => onOpenRow(worst.at)}>{formatPlace(worst)}</LinkButton>,
    },
  ];
  return (
    <>
      {review.unexplained.length > 0 && (
        <>
          <h3>First rows with probability zero</h3>
          <ol className="steps" aria-label="Rows with probability zero">
            {review.unexplained.map(({ at, time, flag, ...place }) => (
              <li key={at} className="plain">
                <button onClick={() => onOpenRow(at)}>
                  {formatPlace(place)}{" "}
                  <small>
                    {time && shortenTime(time)} {flag}
                  </small>
                </button>
              </li>
            ))}
          </ol>
        </>
      )}
      <h3>Most anomalous episodes</h3>
      <Form className="row filters" onSubmit={() => setQuery({ search: text.trim(), limit })}>
        <SearchInput label="Episode name" size={16} value={text} onChange={setText} />
        <button>Find</button>
      </Form>
      <ErrorBanner error={changed.error} />
      <div aria-busy={changed.isFetching}>
        <DataTable
          label="Most anomalous episodes"
          columns={columns}
          rows={review.oddest}
          limitHeight={limit !== LIST_LENGTHS[0]}
        />
      </div>
      <p className="note">
        This lists {formatNumber(review.oddest.length)} of{" "}
        {formatCount(review.matches, search ? "matching episode" : "episode")}.{" "}
        {hasMore && nextLimit && (
          <LinkButton onClick={() => setQuery({ search, limit: nextLimit })}>List more</LinkButton>
        )}
      </p>
    </>
  );
}
