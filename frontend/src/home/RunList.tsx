import { parseAsBoolean, parseAsInteger, parseAsString, parseAsStringLiteral, useQueryStates } from "nuqs";
import { Link } from "react-router";
import { useRuns, useRunTags } from "../api/runs";
import type { Run } from "../api/types";
import { Card } from "../components/Card";
import { namesToOptions, SearchInput, Select } from "../components/inputs";
import { Loading } from "../components/Loading";
import { StatusBadge } from "../components/StatusBadge";
import { TagButtons } from "../components/tags";
import { formatCount, formatDateTime, formatFixed, MISSING } from "../format";
import { summariseRun } from "../run/kinds";
import { VERDICTS } from "../run/verdicts";
import { ascending, DataTable, descending, type Columns } from "../tables/DataTable";
import { useSaveFilters } from "../tables/listFilters";
import { Pagination, usePage } from "../tables/Pagination";
import { SelectionBar, useSelection } from "../tables/selection";

const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"] as const;
const VIEW_PARSERS = {
  search: parseAsString.withDefault(""),
  status: parseAsStringLiteral(STATUSES),
  tag: parseAsString,
  sort: parseAsStringLiteral(["created", "name", "status", "seed", "states", "return"]).withDefault("created"),
  descending: parseAsBoolean.withDefault(true),
  source: parseAsString,
  page: parseAsInteger,
};

/** The list of runs, which can be searched, filtered and sorted. Selected runs can be compared, edited or deleted. */
export function RunList() {
  const [view, setView] = useQueryStates(VIEW_PARSERS);
  const { search, status, tag, sort, source } = view;
  const [page] = usePage();
  const filters = {
    search,
    status: status ?? undefined,
    tag: tag ?? undefined,
    source: source ?? undefined,
    sort,
    descending: view.descending,
  };
  const { data, error } = useRuns(page, filters);
  const tags = Object.keys({ ...useRunTags().data, ...(tag && { [tag]: 0 }) });
  useSaveFilters("/");
  const isFiltered = Boolean(search || status || tag || source);
  const setFilter = (changes: Partial<typeof view>) => setView({ ...changes, page: null });
  const selection = useSelection("run", data?.runs);
  const { selected } = selection;

  const renderName = (run: Run) => (
    <>
      <Link to={`/runs/${run.id}`} title={run.notes || undefined}>
        {run.spec.name}
      </Link>{" "}
      <small>{run.id.slice(0, 6)}</small>
      <TagButtons tags={run.tags} onSelect={(name) => setFilter({ tag: name })} />
    </>
  );
  const columns: Columns<Run, typeof sort> = [
    selection.column,
    { header: "Name", className: "wrap", order: ascending("name"), cell: renderName },
    { header: "Status", order: ascending("status"), cell: (run) => <StatusBadge status={run.status} /> },
    { header: "Seed", className: "number", order: ascending("seed"), cell: (run) => run.spec.seed },
    {
      header: "States",
      className: "number",
      order: descending("states"),
      cell: (run) => formatFixed(summariseRun(run).states, 0),
    },
    { header: "Return", className: "number", order: descending("return"), cell: renderReturn },
    { header: "Verdict", className: "nowrap", cell: renderVerdict },
    {
      header: "Submitted",
      className: "nowrap",
      order: descending("created"),
      cell: (run) => formatDateTime(run.created_at),
    },
  ];
  return (
    <Card title="Runs" controls={<Pagination total={data?.total} />}>
      {(isFiltered || Boolean(data?.total)) && (
        <div className="row filters">
          <SearchInput
            label="Search runs"
            placeholder="Search names, tags and notes"
            value={search}
            onChange={(text) => setFilter({ search: text })}
          />
          <Select
            label="Status"
            options={[[null, "Any status"], ...namesToOptions(STATUSES)]}
            value={status}
            onChange={(value) => setFilter({ status: value })}
          />
          {tags.length > 0 && (
            <Select
              label="Tag"
              options={[[null, "Any tag"], ...namesToOptions(tags)]}
              value={tag}
              onChange={(name) => setFilter({ tag: name })}
            />
          )}
          {source && (
            <button className="tag" title="Show all runs again." onClick={() => setFilter({ source: null })}>
              Built on {source.slice(0, 6)} ×
            </button>
          )}
          <output className="muted">{data && formatCount(data.total, "run")}</output>
          <SelectionBar selection={selection} hint="Select runs to compare, edit or delete them.">
            {selected.length === 2 && (
              <Link className="button" to={`/compare?first=${selected[0]!.id}&second=${selected[1]!.id}`}>
                Compare selected runs
              </Link>
            )}
          </SelectionBar>
        </div>
      )}
      {!data && <Loading error={error} />}
      {data?.total === 0 && (
        <p className="empty">
          {isFiltered ? "No run matches." : "There are no runs yet. Upload a file or run an example above."}
        </p>
      )}
      {data && data.total > 0 && (
        <DataTable columns={columns} rows={data.runs} rowKey={({ id }) => id} order={view} onSort={setFilter} />
      )}
    </Card>
  );
}

function renderReturn(run: Run) {
  const title = "This is the mean return of the agent, or of a learned model's recommended policy.";
  return <span title={title}>{formatFixed(summariseRun(run).meanReturn, 2)}</span>;
}

/** Shows the verdict and the number of warnings, highlighted if either gives a reason for doubt. */
function renderVerdict(run: Run) {
  const { numWarnings, verdict } = summariseRun(run);
  if (numWarnings === undefined) return MISSING;
  const parts = [verdict && VERDICTS[verdict].name, numWarnings > 0 && formatCount(numWarnings, "warning")];
  const isDoubtful = numWarnings > 0 || (verdict && verdict !== "reliable");
  return <span className={isDoubtful ? "warning-text" : ""}>{parts.filter(Boolean).join(", ") || "No warnings"}</span>;
}
