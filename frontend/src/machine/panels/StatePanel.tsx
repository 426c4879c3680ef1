import { useState } from "react";
import { useRenameState, useStateDetail } from "../../api/machines";
import type { StateDetail } from "../../api/types";
import { ErrorBanner } from "../../components/Banner";
import { Card } from "../../components/Card";
import { LinkButton, TextInput } from "../../components/inputs";
import { Loading } from "../../components/Loading";
import { Stat } from "../../components/Stat";
import { Figure } from "../../figures/Figure";
import { Sprite } from "../../figures/Sprite";
import { formatCount, formatNumber, formatPercent, formatProbability, formatShort, formatValue } from "../../format";
import { Form } from "../../forms/Form";
import { ScrollArea } from "../../tables/ScrollArea";
import { useWorkbench } from "../context";
import { HistorySteps } from "../HistorySteps";
import { StateMaze } from "./StateMaze";
import { StateSelect } from "./StateSelect";

const MAX_LISTED_CELLS = 4;
const FRAMES_PER_ROW = 6;
const FRAME_SPACING = 1.05;

/** Describes one state: its statistics, its predictions, the history that leads to it, and examples from the data. */
export function StatePanel({ state }: { state: number }) {
  const { runId, metricQuery, setView } = useWorkbench();
  const { data: detail, error, isPlaceholderData } = useStateDetail(runId, state, metricQuery.discount);
  const stateSelect = <StateSelect label="Selected state" value={state} onChange={(id) => setView({ state: id })} />;
  return (
    <Card title="State" controls={stateSelect}>
      {!detail && <Loading error={error} height={300} />}
      {detail && (
        <div aria-busy={isPlaceholderData}>
          <EditableName key={detail.id} {...detail} />
          <StateStats {...detail} />
          <StateMaze />
          <PredictionsTable {...detail} />
          <CommonHistory {...detail} />
          <ExampleFrames {...detail} />
          <ExampleHistories {...detail} />
        </div>
      )}
    </Card>
  );
}

function EditableName({ id, name, description }: StateDetail) {
  // This is undefined except while the name is being edited.
  const [newName, setNewName] = useState<string>();
  const rename = useRenameState(useWorkbench().runId, id);
  const stopEditing = () => setNewName(undefined);
  if (newName === undefined) {
    return (
      <div className="row state-name">
        <span className="chip active">{id}</span>
        <span className="wrap">
          <strong>{name ?? description}</strong> {name && <small>{description}</small>}
        </span>
        <button className="needs-write subtle" onClick={() => setNewName(name ?? "")}>
          Rename
        </button>
      </div>
    );
  }
  const save = () => rename.mutate(newName, { onSuccess: stopEditing });
  return (
    <Form className="row state-name" onKeyDown={({ key }) => key === "Escape" && stopEditing()} onSubmit={save}>
      <span className="chip active">{id}</span>
      <TextInput
        label="Name"
        autoFocus
        maxLength={60}
        placeholder={description}
        value={newName}
        onChange={setNewName}
      />
      <button className="primary">Save</button>
      <button type="button" onClick={stopEditing}>
        Cancel
      </button>
      <ErrorBanner error={rename.error} />
    </Form>
  );
}

function StateStats({ id, visits, share, value, best_actions, places, lookalike }: StateDetail) {
  const { hasRewards, discount, setView } = useWorkbench();
  const cells = places
    .slice(0, MAX_LISTED_CELLS)
    .map(
      (place) => `(${place.cell.join(", ")})${place.share && place.share < 1 ? ` ${formatPercent(place.share)}` : ""}`,
    );
  const compare = () => setView({ panel: "differ", state: id, comparedState: null });
  return (
    <>
      <dl className="stats">
        <Stat label="Visits" value={formatNumber(visits)} detail={formatPercent(share)} />
        {hasRewards && (
          <Stat label={`Value at γ = ${discount}`} value={formatValue(value)} detail="with no step limit" />
        )}
        {best_actions.length > 0 && <Stat label="Best action" value={best_actions.join(" or ")} />}
        {cells.length > 0 && (
          <Stat label="In the maze" value={cells.join(", ") + (places.length > cells.length ? " …" : "")} />
        )}
      </dl>
      {lookalike != null && (
        <p className="note">
          <LinkButton onClick={compare}>Why it differs from state {lookalike}</LinkButton>
        </p>
      )}
    </>
  );
}

/** The distribution over outcomes after each action, with one group of rows for each action. */
function PredictionsTable({ predictions }: StateDetail) {
  const { actions, hasRewards, setView } = useWorkbench();
  const hasActions = actions[0] !== null;
  const renderTarget = (state: number) => (
    <button className="chip" aria-label={`Go to state ${state}`} onClick={() => setView({ state })}>
      {state}
    </button>
  );
  return (
    <ScrollArea limitHeight>
      <table aria-label="Predictions" className="predictions">
        <thead>
          <tr>
            <th>Observation</th>
            {hasRewards && <th className="number">Reward</th>}
            <th className="number">Probability</th>
            <th className="number">Count</th>
            <th>To</th>
          </tr>
        </thead>
        {predictions.map(({ action, value, outcomes }) => {
          const actionHeader = hasActions && (
            <tr>
              <th scope="rowgroup" colSpan={hasRewards ? 5 : 4} className="wrap action">
                {action} {value !== null && <small>Q = {formatValue(value)}</small>}
              </th>
            </tr>
          );
          return (
            <tbody key={action}>
              {actionHeader}
              {outcomes.length === 0 && (
                <tr>
                  <td colSpan={hasRewards ? 5 : 4} className="muted">
                    The data has no such step.
                  </td>
                </tr>
              )}
              {outcomes.map(({ observation, reward, probability, interval, count, target }, index) => (
                <tr key={index}>
                  <td className="wrap">{observation ?? "stop"}</td>
                  {hasRewards && <td className="number">{formatShort(reward)}</td>}
                  <td className="number">
                    {formatProbability(probability)}{" "}
                    {interval && <small title="95% interval">{interval.map(formatProbability).join("–")}</small>}
                  </td>
                  <td className="number">{formatNumber(count)}</td>
                  <td>{target === null ? "end" : renderTarget(target)}</td>
                </tr>
              ))}
            </tbody>
          );
        })}
      </table>
    </ScrollArea>
  );
}

/** The most common history that determines the state. `shortest` is false if the search for it stopped early. */
function CommonHistory({ history, shortest }: StateDetail) {
  const { hasRewards } = useWorkbench();
  const condition = history?.steps.some(({ action }) => action !== null) && ", given these actions";
  return (
    <>
      <h3>{shortest ? "Most common history" : "Most common history found"}</h3>
      {history && <HistorySteps history={history} showRewards={hasRewards} />}
      {!history && <p className="note">No history was found that determines this state.</p>}
      {history?.probability != null && (history.steps.length > 0 || history.opening !== null) && (
        <p className="note">
          Its probability is {formatProbability(history.probability)}
          {condition}.
        </p>
      )}
    </>
  );
}

/** Frames that were observed in the state, for environments whose observations are images. */
function ExampleFrames({ id, sheet, frames }: StateDetail) {
  const { runId } = useWorkbench();
  if (!sheet || frames.length === 0) return null;
  const name = `Frames of state ${id}`;
  const stride = FRAME_SPACING * sheet.width;
  return (
    <Figure name={name}>
      <h3>Frames</h3>
      <svg
        className="frame-strip"
        role="img"
        aria-label={name}
        viewBox={`0 0 ${FRAMES_PER_ROW * stride} ${sheet.height}`}
      >
        {frames.map((tile, index) => (
          <Sprite key={tile} runId={runId} sheet={sheet} tile={tile} x={index * stride} />
        ))}
      </svg>
    </Figure>
  );
}

function ExampleHistories({ examples, has_examples }: StateDetail) {
  const { hasRewards } = useWorkbench();
  return (
    <details>
      <summary>{formatCount(examples.length, "example")} from the data</summary>
      {!has_examples && <p className="note">This run stored no examples. Clone it to get some.</p>}
      {examples.map((example, index) => (
        <div key={index}>
          <h3 className="wrap">{`Episode ${example.episode}, step ${formatNumber(example.step)}`}</h3>
          <HistorySteps history={example} showRewards={hasRewards} isPartial={example.step > example.steps.length} />
        </div>
      ))}
    </details>
  );
}
