import { Link, useParams } from "react-router";
import { useDataset } from "../api/datasets";
import { Notices } from "../components/Banner";
import { Card } from "../components/Card";
import { LoadingPage } from "../components/Loading";
import { PageHeader } from "../components/PageHeader";
import { TagLinks } from "../components/tags";
import { isLog } from "../datasets/contents";
import { FirstStepsTable, PreviewTable } from "../datasets/previews";
import { translateMessage } from "../datasets/readingOptions";
import { StartRunButtons } from "../datasets/StartRunButtons";
import { formatCount, formatDateTime } from "../format";
import { DeleteButton } from "../forms/DeleteButton";
import { DetailsButton } from "../forms/DetailsButton";
import { LinkedRunsCard } from "../run/LinkedRunsCard";
import { KeyValueTable } from "../tables/KeyValueTable";

const translateAll = (messages: string[]) => messages.map((message) => translateMessage(message).text);

/** The page of one uploaded dataset, which shows how its file was read, and offers and lists runs on it. */
export function DatasetPage() {
  const { id = "" } = useParams();
  const { data: dataset, error } = useDataset(id);
  if (!dataset || error) return <LoadingPage error={error} />;
  const { name, file_name, size, created_at, tags, notes, preview } = dataset;
  const changeLink = (
    <Link className="needs-write button" to={`/datasets/${id}/reading`}>
      Change how it is read
    </Link>
  );
  return (
    <div key={id}>
      <PageHeader title={name}>
        <StartRunButtons environment={{ kind: "dataset", id }} name={name} preview={preview} />
        {isLog(preview) && (
          <Link className="button" to={`/compare?of=logs&first=${id}`}>
            Compare
          </Link>
        )}
        <DetailsButton type="dataset" resource={dataset} />
        <DeleteButton type="dataset" resources={[dataset]} />
      </PageHeader>
      <p className="lead">
        Dataset {id}
        {name !== file_name && ` · ${file_name}`} · {formatCount(size, "byte")} · uploaded {formatDateTime(created_at)}
        <TagLinks tags={tags} listPath="/datasets" />
      </p>
      {notes && <p className="card run-notes">{notes}</p>}
      <Notices notes={translateAll(preview.notes)} warnings={translateAll(preview.warnings)} />
      <LinkedRunsCard title="Runs on this dataset" sourceId={id} />
      <div className="columns">
        <Card title="How it was read" controls={changeLink}>
          <PreviewTable preview={preview} />
          {preview.columns.length > 0 && <h3>Columns</h3>}
          {preview.columns.length > 0 && (
            <KeyValueTable rows={preview.columns.map((x) => [x.name, x.role?.replace("_", " ") ?? "not used"])} />
          )}
        </Card>
        {preview.first_steps.length > 0 && (
          <Card title="First steps" note="Each row is an action and its outcome.">
            <FirstStepsTable preview={preview} />
          </Card>
        )}
      </div>
    </div>
  );
}
