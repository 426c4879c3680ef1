import type { KeyboardEvent } from "react";
import type { Difference } from "../../api/types";
import { Card } from "../../components/Card";
import { Loading } from "../../components/Loading";
import { formatShort, joinSentences } from "../../format";
import { sum } from "../../math";
import { useWorkbench } from "../context";
import { describeWhatToWatch } from "../DifferenceView";
import { HistorySteps } from "../HistorySteps";
import type { Trajectory } from "../useTrajectory";
import type { View } from "../view";
import { StateMaze } from "./StateMaze";
import { CurrentStep } from "./trajectoryControls";

const ARROWS = new Map(Object.entries({ up: "↑", down: "↓", left: "←", right: "→" }));
const MAX_STEPS = 1000;
const MAX_LISTED_STEPS = 8;
const SOURCE_NOTES = {
  environment: "You act in the real environment, and the machine tracks the state.",
  machine: "This run's environment is not built in, so each outcome is sampled from the machine.",
};

type PlayedEpisode = NonNullable<Trajectory["play"]["data"]>;

const focusElement = (element: HTMLElement | null) => element?.focus({ preventScroll: true });

/** Lets the user take actions, by mouse or by keyboard, while the graph follows the state. */
export function PlayPanel({ experiment }: { experiment: Difference | null | undefined }) {
  const { trajectory, view } = useWorkbench();
  const { data: episode, error, isPlaceholderData } = trajectory.play;
  return (
    <Card title="Play">
      {experiment && <p className="watch-for wrap">{describeWhatToWatch(experiment, view.experimentPair)}</p>}
      {episode && !error ? <PlayArea episode={episode} isStale={isPlaceholderData} /> : <Loading error={error} />}
    </Card>
  );
}

/** The controls and the history of an episode. `isStale` is true while the outcome of the latest action is loading. */
function PlayArea({ episode, isStale }: { episode: PlayedEpisode; isStale: boolean }) {
  const { actions, hasRewards, view, setView } = useWorkbench();
  const steps = episode.steps.slice(1);
  const isTerminated = episode.steps.at(-1)!.terminated;
  const isOver = episode.over && !isStale;
  const isAtLimit = view.playedActions.length >= MAX_STEPS;

  const updateActions = (update: (previous: number[]) => number[]) =>
    setView(({ playedActions }) => ({ playedActions: update(playedActions), state: null }));
  const takeAction = (action: number) => !isOver && !isAtLimit && updateActions((previous) => [...previous, action]);
  // The user may have pressed more keys before the end of the episode was known, so undoing drops those actions too.
  const numEffectiveActions = isOver ? episode.steps.length - Number(isTerminated) : undefined;
  const undo = () => updateActions((previous) => previous.slice(0, numEffectiveActions).slice(0, -1));
  const restart = (settings: Partial<View>) => setView({ ...settings, playedActions: [], state: null });
  const handleKeyDown = (event: KeyboardEvent) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const arrowAction = actions.findIndex((name) => `arrow${name}`.toLowerCase() === event.key.toLowerCase());
    const action = arrowAction >= 0 ? arrowAction : Number(event.key) - 1;
    if (event.key === "Backspace") void undo();
    else if (action in actions) void takeAction(action);
    else return;
    event.preventDefault();
  };

  const source =
    view.playStart === null
      ? SOURCE_NOTES[episode.source]
      : `You start in state ${view.playStart}, so each outcome is sampled from the machine.`;
  const isPartial = steps.length > MAX_LISTED_STEPS;
  const history = { opening: isPartial ? null : episode.steps[0]!.observation, steps: steps.slice(-MAX_LISTED_STEPS) };
  const status = joinSentences(
    hasRewards && `The return so far is ${formatShort(sum(steps.map(({ reward }) => reward)))}.`,
    episode.over && isTerminated && "The episode has terminated.",
    episode.over && !isTerminated && "That action was never taken in this state, so the machine cannot continue.",
    !episode.over && isAtLimit && `An episode here is limited to ${MAX_STEPS} steps.`,
  );
  return (
    <div
      className="play-area"
      role="group"
      aria-label="Play"
      tabIndex={0}
      ref={view.panel === "play" ? focusElement : undefined}
      onKeyDown={handleKeyDown}
    >
      <p className="note">{source} While this panel has the focus, press the keys shown, or Backspace to undo.</p>
      <SuggestedActions takenActions={steps.map(({ action }) => action)} />
      <StateMaze />
      <div className="row space-above">
        {actions.map((name, index) => {
          const shortcut = ARROWS.get(name ?? "") ?? (index < 9 && index + 1);
          // The `disabled` attribute is not used, because it would drop the focus and so stop the shortcuts.
          return (
            <button key={index} className="wrap" aria-disabled={isOver || isAtLimit} onClick={() => takeAction(index)}>
              {name ?? "Step"} {shortcut && <kbd>{shortcut}</kbd>}
            </button>
          );
        })}
        <span className="controls">
          <button aria-disabled={view.playedActions.length === 0} onClick={undo}>
            Undo
          </button>
          <button onClick={() => restart({ playSeed: view.playSeed + 1 })}>New episode</button>
          {view.playStart !== null && (
            <button onClick={() => restart({ playStart: null, suggestedActions: [] })}>From the start</button>
          )}
        </span>
      </div>
      <CurrentStep />
      {steps.length > 0 && <HistorySteps history={history} showRewards={hasRewards} isPartial={isPartial} />}
      <p className="note space-above">{status}</p>
    </div>
  );
}

/** Lists the actions of the experiment or the plan, and marks the next one for as long as the user follows them. */
function SuggestedActions({ takenActions }: { takenActions: (string | null)[] }) {
  const { actions, trajectory, view } = useWorkbench();
  const isExperiment = view.suggestedActions.length > 0;
  const planActions = (view.playStart === view.planStart && trajectory.plan.data?.actions) || [];
  const suggestions = isExperiment ? view.suggestedActions.map((index) => actions[index] ?? null) : planActions;
  if (suggestions.length === 0) return null;
  const nextIndex = takenActions.every((action, index) => action === suggestions[index]) ? takenActions.length : -1;
  return (
    <ol className="steps" aria-label="Suggested actions">
      <li className="plain">{isExperiment ? "The experiment:" : "The plan:"}</li>
      {suggestions.map((action, index) => (
        <li key={index} aria-current={index === nextIndex ? "step" : undefined}>
          {action ?? "Step"}
        </li>
      ))}
    </ol>
  );
}
