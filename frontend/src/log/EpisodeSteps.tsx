import type { LogStep } from "../api/types";
import { LinkButton } from "../components/inputs";
import { Loading } from "../components/Loading";
import { StepSlider } from "../components/StepSlider";
import { formatProbability } from "../format";
import { useWorkbench } from "../machine/context";
import { DataTable, type Columns } from "../tables/DataTable";
import { describeExpected, describeStep, formatPlace, shortenTime } from "./text";

const scrollIntoView = (element: HTMLElement | null) => element?.scrollIntoView({ block: "nearest" });

/** Lists the steps of a log that surround the chosen row, within its episode. The graph shows their path. */
export function EpisodeSteps() {
  const { trajectory, view, setView } = useWorkbench();
  const { data, error } = trajectory.logSteps;
  if (!data) return <Loading error={error} />;
  const { episode, steps } = data;
  const selectStep = (step: number) => setView({ step, state: null });
  const renderStep = (step: LogStep, index: number) => (
    <>
      {step.impossible && <span className="inline-error">✕ </span>}
      <span className="step-text">
        <LinkButton onClick={() => selectStep(index)}>{describeStep(step, index === 0) || "Step"}</LinkButton>
      </span>{" "}
      {/* An unfinished episode is not an anomaly, so that flag is not shown as a warning. */}
      <span className={step.flag === "unfinished" ? "muted" : "warning-text"}>{step.flag}</span>
      {(step.impossible || step.flag === "rare") && <div>{describeExpected(step)}</div>}
      <div className="muted step-place">
        {step.row !== null && <span>{formatPlace({ ...step, row: step.row })}</span>}{" "}
        {step.time !== null && <span title={step.time}>{shortenTime(step.time)}</span>}
      </div>
    </>
  );
  const columns: Columns<LogStep> = [
    { header: "Step", className: "wrap", cell: renderStep },
    {
      header: steps.some(({ tail }) => tail != null) ? "Tail probability" : "Probability",
      className: "number",
      cell: ({ probability, tail }) => (tail ?? probability) != null && formatProbability((tail ?? probability)!),
    },
    { header: "State", className: "number", cell: renderState },
  ];
  return (
    <div key={view.logRow} ref={scrollIntoView}>
      <div className="row">
        <h3 className="wrap">Episode {episode}</h3>
        <button className="controls subtle" onClick={() => setView({ logRow: null, step: null })}>
          Close
        </button>
      </div>
      {trajectory.logQuery.model === "generator" && (
        <p className="note">
          The table has the generator's probabilities and hidden states. The graph follows the same steps through the
          machine.
        </p>
      )}
      {steps.length === 0 && <p className="empty">This row is not part of any step.</p>}
      <DataTable
        label="Steps of the episode"
        columns={columns}
        rows={steps}
        selectedIndex={trajectory.position}
        limitHeight
      />
      <StepSlider step={trajectory.position} lastStep={steps.length - 1} onChange={selectStep} />
    </div>
  );
}

/** Shows a state, with a question mark if it is uncertain or only a guess. */
function renderState({ state, certainty, impossible }: LogStep) {
  const doubt = impossible
    ? "This state is a guess."
    : `This state has probability ${formatProbability(certainty ?? 1)}.`;
  return (
    <>
      {state}
      {certainty !== null && (certainty < 1 || impossible) && <small title={doubt}>?</small>}
    </>
  );
}
