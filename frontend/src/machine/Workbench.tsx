import { useEffect, useMemo } from "react";
import { useAnalysisJob, useMachine, useMerges, useStateComparison, useStateList } from "../api/machines";
import { useGuestShares } from "../api/shares";
import type { Difference, Machine, MachineResult, StateList } from "../api/types";
import { ErrorBanner } from "../components/Banner";
import { toOptions } from "../components/inputs";
import { Loading } from "../components/Loading";
import { preloadLayoutWorker } from "../graph/useLayout";
import { ScoreLogPanel } from "../log/ScoreLogPanel";
import { findUsualPath } from "./backbone";
import { WorkbenchContext } from "./context";
import { GraphCard } from "./GraphCard";
import { DifferencesPanel } from "./panels/DifferencesPanel";
import { HeatmapCard } from "./panels/HeatmapCard";
import { MergePanel } from "./panels/MergePanel";
import { PlanPanel } from "./panels/PlanPanel";
import { PlayPanel } from "./panels/PlayPanel";
import { ReplayPanel } from "./panels/ReplayPanel";
import { StatePanel } from "./panels/StatePanel";
import { UsualPathPanel } from "./panels/UsualPathPanel";
import { PanelTabs } from "./PanelTabs";
import { getPath, traceExperiment, traceLog, type StatePair } from "./trajectory";
import { useTrajectory } from "./useTrajectory";
import {
  getExperimentPair,
  getExperimentView,
  getRequestedDiscount,
  getRequestedPanel,
  useView,
  type Panel,
} from "./view";

const MAX_MERGEABLE_STATES = 1000;

interface Props {
  runId: string;
  /** The result of the run that learned the machine. This is omitted for the machine of an agent or a probe. */
  result?: MachineResult;
}

/** A machine's graph, and beside it the panels that inspect, compare, plan, play and merge its states. */
export function Workbench({ runId, result }: Props) {
  const [view] = useView();
  const machine = useMachine(runId);
  const stateList = useStateList(runId, getRequestedDiscount(view));
  useEffect(() => void preloadLayoutWorker(), []);
  if (!machine.data || !stateList.data) {
    return (
      <div className="graph-pending">
        <Loading error={machine.error ?? stateList.error} height={420} />
      </div>
    );
  }
  return (
    <>
      <ErrorBanner error={stateList.error} />
      <LoadedWorkbench runId={runId} result={result} machine={machine.data} stateList={stateList.data} />
    </>
  );
}

type LoadedProps = Props & { machine: Machine; stateList: StateList };

/** Derives the shared state from the URL, ignoring any panel or state that this machine does not have. */
function useWorkbenchState({ runId, result, machine, stateList }: LoadedProps) {
  const [view, setView] = useView();
  const isGuest = useGuestShares() !== null;
  const { states, maze, discount, telling, quick: isSmall } = stateList;
  const usualPath = useMemo(() => findUsualPath(machine), [machine]);
  // A state that is off the usual path may not be drawn, so the path's least predictable step takes its place.
  const isOffPath = usualPath?.every(({ source }) => source !== telling);
  const defaultState = isOffPath
    ? usualPath!.reduce((a, b) => (b.probability < a.probability ? b : a)).source
    : telling;
  const actions = useMemo(() => [...new Set(machine.transitions.map(({ action }) => action))], [machine]);
  const hasRewards = states[0]!.value !== null;
  const canScore = result !== undefined && !isGuest;
  // The first few of these get a tab each.
  const panelNames = {
    ...(usualPath && { usual: "Usual path" }),
    state: "State",
    ...(usualPath && canScore && { log: "Score a log" }),
    ...(states.length > 1 && { differ: "Differences" }),
    ...(actions[0] !== null && { plan: "Plan" }),
    play: "Play",
    replay: "Recorded",
    ...(states.length > 1 && states.length <= MAX_MERGEABLE_STATES && { merge: "Merge" }),
    ...(canScore && { log: "Score a log" }),
  };
  const requestedPanel = getRequestedPanel(view, usualPath !== undefined);
  const panel = requestedPanel in panelNames ? requestedPanel : "state";
  const trajectory = useTrajectory({ runId, panel, view, states, actions, result });

  const ifValid = (state: number | null | undefined) => (state != null && state in states ? state : null);
  const fallbackState = panel === "state" || panel === "differ" ? defaultState : null;
  const selectedState = ifValid(view.state ?? trajectory.steps[trajectory.position]?.state) ?? fallbackState;
  const requestedOther = view.comparedState === selectedState ? null : ifValid(view.comparedState);
  const comparedState = panel === "differ" ? (requestedOther ?? ifValid(states[selectedState!]!.lookalike)) : null;
  // Without rewards, every distance under the reward metric is 0.
  const metric = view.metric ?? (hasRewards ? "reward" : "predictive");
  const metricQuery = { metric, discount: getRequestedDiscount(view) };
  const { data: analysisJob } = useAnalysisJob(runId, metricQuery, !isSmall);
  const hasDistances = isSmall || analysisJob?.status === "succeeded";

  const model = { runId, machine, states, defaultState, usualPath, maze, actions, hasRewards, discount };
  const selection = { panel, selectedState, comparedState, trajectory, view, setView };
  return { ...model, ...selection, metricQuery, hasDistances, analysisJob, panelNames };
}

/** Returns the transitions that the open panel has the graph highlight, and what the legend calls them. */
function getHighlightedPath(
  workbench: ReturnType<typeof useWorkbenchState>,
  difference: Difference | null | undefined,
) {
  const { machine, usualPath, panel, selectedState, comparedState, trajectory } = workbench;
  if (usualPath && (panel === "usual" || panel === "state")) {
    return { path: usualPath.map(({ source, target }): StatePair => [source, target]), pathName: "the usual path" };
  }
  if (difference) {
    const path = [selectedState!, comparedState!].flatMap((start) => traceExperiment(machine, start, difference));
    return { path, pathName: "the experiment from both states" };
  }
  if (panel === "log") {
    const { path, isWhole } = traceLog(machine, trajectory.steps);
    return { path, pathName: isWhole ? "the episode" : "the episode, with gaps where its state is unclear" };
  }
  // An episode that is played or replayed would cover most of the graph, so only its current step is highlighted.
  return { path: panel === "play" || panel === "replay" ? [] : getPath(trajectory.steps), pathName: "the plan" };
}

function LoadedWorkbench(props: LoadedProps) {
  const workbench = useWorkbenchState(props);
  const { runId, machine, actions, metricQuery, hasDistances } = workbench;
  const { panel, panelNames, selectedState, comparedState, view, setView } = workbench;
  const merges = useMerges(runId, metricQuery, hasDistances && panel === "merge");
  const levels = panel === "merge" && view.mergeLevel > 0 ? merges.data?.levels : undefined;
  const groups = levels?.[Math.min(view.mergeLevel, levels.length - 1)]?.groups;
  const playedPair = panel === "play" ? getExperimentPair(view, machine.states.length) : undefined;
  const [first, second] = playedPair ?? [selectedState, comparedState];
  const comparison = useStateComparison(runId, first, second, metricQuery.discount, hasDistances);
  const difference = panel === "differ" ? comparison.data?.difference : undefined;

  const { path, pathName } = getHighlightedPath(workbench, difference);

  const openPanel = (newPanel: Panel) => {
    if (newPanel === "play" && difference)
      return setView(getExperimentView(actions, first!, difference, [first!, second!]));
    if (newPanel === "differ" && playedPair) return setView({ panel: newPanel, state: first, comparedState: second });
    // Play starts in the same state as the plan, and the panels about one state keep the current selection.
    const playFromPlan = newPanel === "play" &&
      panel === "plan" && { playStart: view.planStart, playedActions: [], suggestedActions: [] };
    const state = newPanel === "state" || newPanel === "differ" ? selectedState : null;
    return setView({ panel: newPanel, step: null, state, ...playFromPlan });
  };
  return (
    <WorkbenchContext value={workbench}>
      <div className="workbench">
        <GraphCard path={path} pathName={pathName} groups={groups} />
        <div className="panels">
          <PanelTabs panels={toOptions<Panel>(panelNames)} value={panel} onChange={openPanel} />
          {panel === "usual" && <UsualPathPanel path={workbench.usualPath!} />}
          {panel === "state" && <StatePanel state={selectedState!} />}
          {panel === "differ" && <DifferencesPanel comparison={comparison} />}
          {panel === "differ" && <HeatmapCard result={props.result} />}
          {panel === "plan" && <PlanPanel />}
          {panel === "play" && <PlayPanel experiment={playedPair && comparison.data?.difference} />}
          {panel === "replay" && <ReplayPanel />}
          {panel === "merge" && <MergePanel merges={merges} />}
          {panel === "log" && <ScoreLogPanel />}
        </div>
      </div>
    </WorkbenchContext>
  );
}
