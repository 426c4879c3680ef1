import { parseAsBoolean, parseAsInteger, parseAsString, parseAsStringLiteral, useQueryStates } from "nuqs";
import { Link } from "react-router";
import { pageQuery } from "../api/client";
import { useDatasets } from "../api/datasets";
import type { Dataset } from "../api/types";
import { Card } from "../components/Card";
import { SearchInput } from "../components/inputs";
import { Loading } from "../components/Loading";
import { TagButtons } from "../components/tags";
import { formatCount, formatDateTime, formatNumber } from "../format";
import { ascending, DataTable, descending, type Columns } from "../tables/DataTable";
import { useSaveFilters } from "../tables/listFilters";
import { Pagination, usePage } from "../tables/Pagination";
import { SelectionBar, useSelection } from "../tables/selection";
import { describeContents, describeReading, isLog } from "./contents";

const VIEW_PARSERS = {
  search: parseAsString.withDefault(""),
  tag: parseAsString,
  sort: parseAsStringLiteral(["created", "name", "size"]).withDefault("created"),
  descending: parseAsBoolean.withDefault(true),
  page: parseAsInteger,
};

/** The list of uploaded datasets, which can be searched, filtered by tag and sorted. */
export function DatasetList() {
  const [view, setView] = useQueryStates(VIEW_PARSERS);
  const { search, tag, sort } = view;
  const [page] = usePage();
  const filters = { search, tag: tag ?? undefined, sort, descending: view.descending };
  const { data, error } = useDatasets({ ...filters, ...pageQuery(page) });
  useSaveFilters("/datasets");
  const selection = useSelection("dataset", data?.datasets);
  const { selected } = selection;
  const isFiltered = Boolean(search || tag);
  const setFilter = (changes: Partial<typeof view>) => setView({ ...changes, page: null });

  const renderName = ({ id, name, tags, notes }: Dataset) => (
    <>
      <Link to={`/datasets/${id}`} title={notes || undefined}>
        {name}
      </Link>{" "}
      <small>{id.slice(0, 6)}</small>
      <TagButtons tags={tags} onSelect={(selected) => setFilter({ tag: selected })} />
    </>
  );
  const columns: Columns<Dataset, typeof sort> = [
    selection.column,
    { header: "Name", className: "wrap", order: ascending("name"), cell: renderName },
    { header: "Read as", className: "wrap", cell: describeReading },
    { header: "Contents", cell: ({ preview }) => describeContents(preview) },
    { header: "Bytes", className: "number", order: descending("size"), cell: ({ size }) => formatNumber(size) },
    {
      header: "Uploaded",
      className: "nowrap",
      order: descending("created"),
      cell: (d) => formatDateTime(d.created_at),
    },
  ];
  const controls = (
    <>
      {(data?.total ?? 0) > 1 && (
        <Link className="button" to="/compare?of=logs">
          Compare two logs
        </Link>
      )}
      <Pagination total={data?.total} />
    </>
  );
  return (
    <Card title="Datasets" controls={controls}>
      {(isFiltered || Boolean(data?.total)) && (
        <div className="row filters">
          <SearchInput
            label="Search datasets"
            placeholder="Search names, tags and notes"
            value={search}
            onChange={(text) => setFilter({ search: text })}
          />
          {tag && (
            <button
              className="tag wrap"
              aria-label={`Stop filtering by ${tag}`}
              onClick={() => setFilter({ tag: null })}
            >
              {tag} ×
            </button>
          )}
          <output className="muted">{data && formatCount(data.total, "dataset")}</output>
          <SelectionBar selection={selection} hint="Select datasets to compare, edit or delete them.">
            {selected.length === 2 && selected.every(({ preview }) => isLog(preview)) && (
              <Link className="button" to={`/compare?of=logs&first=${selected[0]!.id}&second=${selected[1]!.id}`}>
                Compare selected logs
              </Link>
            )}
          </SelectionBar>
        </div>
      )}
      {!data && <Loading error={error} />}
      {data?.total === 0 && (
        <p className="empty">{isFiltered ? "No dataset matches." : "Nothing has been uploaded yet."}</p>
      )}
      {data && data.total > 0 && (
        <DataTable columns={columns} rows={data.datasets} rowKey={({ id }) => id} order={view} onSort={setFilter} />
      )}
    </Card>
  );
}
