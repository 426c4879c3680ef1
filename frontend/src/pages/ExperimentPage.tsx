import { useMemo, useState } from "react";
import { Link, useParams } from "react-router";
import { isActive } from "../api/client";
import { hasStatus } from "../api/errors";
import { useCurveBands, useExperiment, useExperimentCommand } from "../api/experiments";
import type { Experiment, VariantSummary } from "../api/types";
import { Banner, ErrorBanner, Notices } from "../components/Banner";
import { ignoreDoubleClick, TextInput } from "../components/inputs";
import { Loading, LoadingPage } from "../components/Loading";
import { PageHeader } from "../components/PageHeader";
import { LearningCurvesCard } from "../experiment/LearningCurvesCard";
import { ResultsCard } from "../experiment/ResultsCard";
import { VariantSettingsCard } from "../experiment/VariantSettingsCard";
import { formatCount, formatDateTime, formatStatusCounts, toSentence } from "../format";
import { DeleteButton } from "../forms/DeleteButton";
import { DetailsButton } from "../forms/DetailsButton";
import { Form } from "../forms/Form";
import { SpecCard } from "../forms/SpecCard";
import { sum } from "../math";

const MAX_LISTED_FAILURES = 10;

/** The page of one experiment: its progress, its table of results, and the learning curves of its variants. */
export function ExperimentPage() {
  const { id = "" } = useParams();
  const { data: experiment, error } = useExperiment(id);
  if (!experiment || hasStatus(error, 404)) return <LoadingPage error={error} />;
  const { counts, spec, table, warnings, waiting_for_gpu } = experiment;
  const numRuns = sum(Object.values(counts));
  const numDone = numRuns - (counts.queued ?? 0) - (counts.running ?? 0);
  return (
    <div key={id}>
      <ExperimentHeader experiment={experiment} />
      {isActive(experiment) && (
        <div className="card progress">
          <span>
            {`${numDone} of ${formatCount(numRuns, "run")} done`}
            {experiment.status === "queued" && ", and waiting for a worker"}
          </span>
          <progress aria-label="Progress" value={numDone} max={numRuns} />
        </div>
      )}
      {waiting_for_gpu && <Banner tone="warning">Some runs need a worker with a GPU, and none is connected.</Banner>}
      <Notices warnings={warnings} />
      {spec.note && <p className="lead run-notes">{spec.note}</p>}
      <FailuresBanner variants={table} />
      <ResultsCard experiment={experiment} />
      <LearningCurves experiment={experiment} />
      <VariantSettingsCard variants={table} />
      <SpecCard spec={spec} />
    </div>
  );
}

function ExperimentHeader({ experiment }: { experiment: Experiment }) {
  const { id, name, status, counts, table, created_at } = experiment;
  const command = useExperimentCommand(experiment);
  const [seedsToAdd, setSeedsToAdd] = useState("5");
  const runs = table.flatMap((variant) => variant.runs);
  // A seed can be removed if none of its runs has succeeded or failed, provided that another seed remains.
  const finishedSeeds = new Set(
    runs.filter((run) => ["succeeded", "failed"].includes(run.status)).map((run) => run.seed),
  );
  const numUnfinishedSeeds = new Set(runs.map((run) => run.seed)).size - finishedSeeds.size;
  // Each command changes which buttons there are, so the second click of a double click may land on another.
  const send = (chosen: Parameters<typeof command.mutate>[0]) => ignoreDoubleClick(() => command.mutate(chosen));
  return (
    <>
      <PageHeader title={name} status={status}>
        <div className="needs-write controls">
          {isActive(experiment) && <button onClick={send("cancel")}>Cancel</button>}
          {Boolean(counts.failed) && <button onClick={send("retry")}>Retry failed runs</button>}
          {Boolean(counts.cancelled) && <button onClick={send("resume")}>Resume</button>}
          <Form className="row" onSubmit={() => command.mutate({ seeds: Number(seedsToAdd) })}>
            <TextInput label="Seeds to add" size={3} value={seedsToAdd} onChange={setSeedsToAdd} />
            <button disabled={command.isPending} onClick={(event) => event.detail > 1 && event.preventDefault()}>
              Add seeds
            </button>
          </Form>
          {numUnfinishedSeeds > 0 && finishedSeeds.size > 0 && (
            <button
              title="A seed is unfinished if none of its runs has succeeded or failed."
              onClick={send("remove seeds")}
            >
              Remove {formatCount(numUnfinishedSeeds, "unfinished seed")}
            </button>
          )}
          <Link className="button" to={`/experiments?clone=${id}`}>
            Clone
          </Link>
          <DetailsButton type="experiment" resource={experiment} />
          <DeleteButton type="experiment" resources={[experiment]} />
        </div>
      </PageHeader>
      <p className="lead">
        Experiment {id} · {formatCount(table.length, "variant")} · {formatStatusCounts(counts)} · submitted{" "}
        {formatDateTime(created_at)}
      </p>
      <ErrorBanner error={command.error} />
    </>
  );
}

function FailuresBanner({ variants }: { variants: VariantSummary[] }) {
  const runs = variants.flatMap(({ variant, runs }) => runs.map((run) => ({ variant, ...run })));
  const failures = runs.filter(({ status }) => status === "failed");
  if (failures.length === 0) return null;
  return (
    <Banner tone="error" title={`${formatCount(failures.length, "run")} failed.`}>
      The statistics below leave out failed seeds, which can make a variant look better than it is.
      <ul>
        {failures.slice(0, MAX_LISTED_FAILURES).map(({ run, variant, seed, error }) => (
          <li key={run}>
            <Link to={`/runs/${run}`}>{`${variant}, seed ${seed}`}</Link>: {toSentence(error ?? "")}
          </li>
        ))}
      </ul>
    </Banner>
  );
}

/** One plot for each environment, because only the returns within one environment can be compared. */
function LearningCurves({ experiment }: { experiment: Experiment }) {
  const { data: bands, error } = useCurveBands(experiment);
  const groups = useMemo(() => [...Map.groupBy(experiment.table, (row) => row.environment)], [experiment.table]);
  if (!bands) return <Loading error={error} />;
  return groups.map(([environment, variants]) => (
    <LearningCurvesCard key={environment} environment={environment} variants={variants} bands={bands} />
  ));
}
