import { useState } from "react";
import { Link, useSearchParams } from "react-router";
import { useExperiments } from "../api/experiments";
import { usePresetGuides, usePresets, useSubmitSpec } from "../api/service";
import type { ExperimentSpec, ExperimentSummary, Run } from "../api/types";
import { ErrorBanner } from "../components/Banner";
import { Card } from "../components/Card";
import { Checkbox, Select, TextInput } from "../components/inputs";
import { Loading } from "../components/Loading";
import { PageHeader } from "../components/PageHeader";
import { StatusBadge } from "../components/StatusBadge";
import { CloneCard } from "../experiment/CloneCard";
import { GridForm } from "../experiment/GridForm";
import { formatDateTime, formatDuration, formatStatusCounts, joinSentences } from "../format";
import { RunButton } from "../forms/RunButton";
import { useDraft } from "../forms/useDraft";
import { RUN_KINDS } from "../run/kinds";
import { DataTable, type Columns } from "../tables/DataTable";
import { useSaveFilters } from "../tables/listFilters";
import { Pagination, usePage } from "../tables/Pagination";
import { SelectionBar, useSelection } from "../tables/selection";

const GRID_KIND_OPTIONS = Object.entries(RUN_KINDS).flatMap(([kind, { grid }]) =>
  grid ? [[kind, grid.label] as const] : [],
);
const LIST_COLUMNS: Columns<ExperimentSummary> = [
  {
    header: "Name",
    className: "wrap",
    cell: ({ id, name, notes }) => (
      <Link to={`/experiments/${id}`} title={notes || undefined}>
        {name}
      </Link>
    ),
  },
  { header: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
  { header: "Runs", cell: ({ counts }) => formatStatusCounts(counts) },
  { header: "Submitted", className: "nowrap", cell: ({ created_at }) => formatDateTime(created_at) },
];

/** The page that starts an experiment from a preset, a grid or a clone, and lists the existing experiments. */
export function ExperimentsPage() {
  const presets = Object.entries(usePresets().data ?? {});
  const [gridKind, setGridKind] = useDraft("grid", "agent");
  const clonedId = useSearchParams()[0].get("clone");
  // The grid form starts from the first preset of the chosen kind.
  const baseSpec = presets.find(([, spec]) => spec.kind === gridKind)?.[1] as Run["spec"] | undefined;
  return (
    <>
      <PageHeader title="Experiments" />
      <p className="lead">Compare agents or learners over many seeds, with the same budget or data for each.</p>
      {clonedId && <CloneCard key={clonedId} id={clonedId} />}
      <Card title="Presets">
        {presets.map(([name, spec]) => spec.kind === "experiment" && <PresetRow key={name} name={name} spec={spec} />)}
      </Card>
      <details className="card needs-write">
        <summary>Design your own</summary>
        <p>
          <label>
            Compare <Select options={GRID_KIND_OPTIONS} value={gridKind} onChange={setGridKind} />
          </label>
        </p>
        {baseSpec && <GridForm key={gridKind} baseSpec={baseSpec} />}
      </details>
      <ExperimentList />
    </>
  );
}

function PresetRow({ name, spec }: { name: string; spec: ExperimentSpec }) {
  const guide = usePresetGuides().data?.[name];
  const [seeds, setSeeds] = useState(String(spec.seeds));
  const [needsGpu, setNeedsGpu] = useState(false);
  const submit = useSubmitSpec();
  const duration =
    guide && `With ${spec.seeds} seeds, it takes about ${formatDuration(guide.seconds)} on one CPU core.`;
  return (
    <>
      <p className="row">
        <span>
          <strong>{spec.name}</strong>
          <br />
          <small>{joinSentences(guide?.about, duration)}</small>
        </span>
        <span className="controls">
          <TextInput label={`Seeds of ${spec.name}`} size={3} value={seeds} onChange={setSeeds} />
          seeds
          <Checkbox label="Use GPUs" value={needsGpu} onChange={setNeedsGpu} />
          <RunButton
            spec={{ ...spec, seeds: Number(seeds), base: needsGpu ? { ...spec.base, gpu: true } : spec.base }}
            submit={submit}
          />
        </span>
      </p>
      <ErrorBanner error={submit.error} />
    </>
  );
}

function ExperimentList() {
  const [page] = usePage();
  const { data, error } = useExperiments(page);
  useSaveFilters("/experiments");
  const selection = useSelection("experiment", data?.experiments);
  const controls = (
    <>
      {Boolean(data?.total) && <SelectionBar selection={selection} hint="Select experiments to edit or delete them." />}
      <Pagination total={data?.total} />
    </>
  );
  return (
    <Card title="Your experiments" controls={controls}>
      {!data && <Loading error={error} />}
      {data?.total === 0 && <p className="empty">There are no experiments yet.</p>}
      {data && data.total > 0 && (
        <DataTable columns={[selection.column, ...LIST_COLUMNS]} rows={data.experiments} rowKey={({ id }) => id} />
      )}
    </Card>
  );
}
