import { Link } from "react-router";
import type { Experiment, VariantSummary } from "../api/types";
import { Card } from "../components/Card";
import { ExportMenu } from "../components/ExportMenu";
import { WithDetail } from "../components/WithDetail";
import { formatCount, formatShort, formatStatusCounts, formatValue, MISSING } from "../format";
import { DataTable, type Columns } from "../tables/DataTable";

const TABLE_DOWNLOADS = [
  { label: "Table as CSV", path: "/table.csv" },
  { label: "Table as Markdown", path: "/table.md" },
  { label: "Table as LaTeX", path: "/table.tex" },
  { label: "Every seed as CSV", path: "/seeds.csv" },
];
const MEASURE_NOTES = {
  "mean return": "Each seed contributes its mean return after training.",
  "held-out loss": "Each seed contributes its machine's log-loss on held-out steps. Lower is better.",
  "held-out density":
    "A loss on measurements is minus log2 of the recommended model's density on held-out steps. Lower is better.",
};
const IQM_NOTE =
  "The interquartile mean leaves out the best and the worst quarter of the seeds. Its interval needs at least 5 seeds.";
const DIFFERENCE_NOTE =
  "Differences are paired by seed, and taken from the first variant with the same task. " +
  "Their Student's t intervals are not corrected for multiple comparisons.";

const formatInterval = (interval: number[]) => `[${interval.map(formatValue).join(", ")}]`;

function formatWithError(value: number | null | undefined, error: number | null | undefined): string {
  return formatValue(value) + (error == null ? "" : ` ± ${formatValue(error)}`);
}

/** Tabulates the statistics of each variant of an experiment over its seeds, with a link to each run. */
export function ResultsCard({ experiment: { id, table } }: { experiment: Experiment }) {
  const measures = new Set(table.map(({ measure }) => measure));
  const isLoss = !measures.has("mean return");
  const hasDifferences = table.some(({ difference }) => difference?.pairs);
  const references = new Set(table.map(({ difference }) => difference?.reference));
  const columns: Columns<VariantSummary> = [
    { header: "Variant", className: "wrap", cell: (row) => row.variant },
    {
      header: `${isLoss ? "Held-out bits per step" : "Mean"} ± standard error`,
      className: "number strong",
      cell: (row) => formatWithError(row.mean, row.standard_error),
    },
    hasDifferences && {
      header: "Difference [95% interval]",
      className: "number",
      cell: (row) => (references.has(row.variant) ? <small>reference</small> : renderDifference(row)),
    },
    table.some(({ paper }) => paper) && {
      header: "Paper",
      className: "number",
      cell: ({ paper }) => formatWithError(paper?.mean, paper?.error),
    },
    { header: "Interquartile mean [95% interval]", className: "number", cell: renderInterquartileMean },
    measures.has("held-out density") && {
      header: "Loss on",
      cell: ({ measure }) => (measure === "held-out density" ? "measurements" : "symbols"),
    },
    isLoss && {
      header: "Mean states",
      className: "number",
      cell: ({ states }) => (states == null ? MISSING : formatShort(states)),
    },
    table.some(({ random }) => random != null) && {
      header: "Random policy",
      className: "number",
      cell: ({ random }) => formatValue(random),
    },
    { header: "Seeds", cell: renderSeedCounts },
    { header: "Runs", cell: ({ runs }) => <div className="seeds">{runs.map(renderRunLink)}</div> },
  ];
  const controls = <ExportMenu basePath={`/experiments/${id}`} links={TABLE_DOWNLOADS} />;
  const notes = [
    ...[...measures].map((measure) => MEASURE_NOTES[measure]),
    hasDifferences && DIFFERENCE_NOTE,
    IQM_NOTE,
  ];
  return (
    <Card title="Results" note={notes.filter(Boolean).join(" ")} controls={controls}>
      <DataTable columns={columns} rows={table} getGroup={(row) => row.environment} />
    </Card>
  );
}

function renderInterquartileMean({ interquartile_mean, interval }: VariantSummary) {
  return <WithDetail text={formatValue(interquartile_mean)} detail={interval && formatInterval(interval)} />;
}

/** Shows the paired difference from the reference with its interval, or with the reason why it has none. */
function renderDifference({ difference, runs }: VariantSummary) {
  if (difference?.mean == null) return MISSING;
  const { mean, interval, pairs, reference } = difference;
  const count = formatCount(pairs, "pair");
  const detail = interval
    ? formatInterval(interval) + (pairs < runs.length ? ` (${count})` : "")
    : `(${pairs > 1 ? "identical in " : ""}${count})`;
  return (
    <span title={`Compared with ${reference}`}>
      <WithDetail text={(mean > 0 ? "+" : "") + formatValue(mean)} detail={detail} />
    </span>
  );
}

/** Shows how many seeds succeeded, and how many had a problem. */
function renderSeedCounts({ seeds, exact, failed, cancelled, unfinished, warned }: VariantSummary) {
  const problems = Object.entries({ failed, cancelled, unfinished, "with warnings": warned }).filter(([, n]) => n > 0);
  return (
    <>
      {exact == null ? seeds : `${seeds}, ${exact} exact`}
      {problems.length > 0 && (
        <span className="warning-text"> ({formatStatusCounts(Object.fromEntries(problems))})</span>
      )}
    </>
  );
}

function renderRunLink({ run, seed, status, mean_return, held_out_loss }: VariantSummary["runs"][number]) {
  const value = mean_return ?? held_out_loss;
  const outcome = value == null ? status : `${mean_return === null ? "loss" : "return"} ${formatShort(value)}`;
  const title = `Seed ${seed}: ${outcome}`;
  return (
    <Link key={seed} to={`/runs/${run}`} className={`status ${status}`} title={title} aria-label={title}>
      {seed}
    </Link>
  );
}
