/** Shows a run's statistics. The service formats them, so that the page agrees with the report, the CSV and Python. */

import { useStatistics } from "../api/runs";
import type { Statistic } from "../api/types";
import { Loading } from "../components/Loading";
import { Term } from "../components/Term";
import { capitalise } from "../format";
import { TextTable } from "../tables/DataTable";
import { KeyValueTable } from "../tables/KeyValueTable";

/** A table of statistics, under the settings that they were measured with. */
export function StatisticList({ statistics = [] }: { statistics?: Statistic[] }) {
  return (
    <>
      <p className="note wrap">{[...new Set(statistics.map(({ settings }) => settings))].join(" ")}</p>
      <KeyValueTable rows={statistics.map(({ name, text }) => [name, text])} />
    </>
  );
}

/** The headline statistics of a run, as large tiles. */
export function SummaryTiles({ runId }: { runId: string }) {
  const { data, error } = useStatistics(runId);
  if (!data) return <Loading error={error} height={100} />;
  const statistics = data.figures.filter(({ group }) => group === "summary");
  return (
    <dl className="tiles">
      {statistics.map(({ name, text, settings }) => (
        <div key={name}>
          <dt>
            <Term name={name} />
          </dt>
          <dd className="tile-value">{text}</dd>
          <dd className="note">{settings}</dd>
        </div>
      ))}
    </dl>
  );
}

interface PivotTableProps {
  runId: string;
  group: Statistic["group"];
  /** The header of the first column, which holds the names of the rows. */
  rowHeader: string;
  /** A further column, with one cell for each row. */
  extraColumn?: { header: string; cells: string[] };
}

/** Arranges a group of statistics whose names have the form "row, column" as a two-dimensional table. */
export function StatisticPivotTable({ runId, group, rowHeader, extraColumn }: PivotTableProps) {
  const { data, error } = useStatistics(runId);
  if (!data) return <Loading error={error} height={140} />;
  const statistics = data.figures.filter((statistic) => statistic.group === group);
  const textByName = new Map(statistics.map(({ name, text }) => [name, text]));
  const rowNames = [...new Set(statistics.map(({ name }) => name.slice(0, name.lastIndexOf(", "))))];
  const columnNames = [...new Set(statistics.map(({ name }) => name.slice(name.lastIndexOf(", ") + 2)))];
  const headers = [rowHeader, ...columnNames.map(capitalise)];
  const rows = rowNames.map((row) => [row, ...columnNames.map((column) => textByName.get(`${row}, ${column}`) ?? "")]);
  if (extraColumn) {
    headers.push(extraColumn.header);
    rows.forEach((row, index) => row.push(extraColumn.cells[index]!));
  }
  return (
    <>
      <p className="note wrap">{statistics[0]?.settings}</p>
      <TextTable headers={headers} rows={rows} />
    </>
  );
}
