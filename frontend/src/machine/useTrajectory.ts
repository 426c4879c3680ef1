import { useLogSteps } from "../api/datasets";
import { usePlan, usePlayedEpisode } from "../api/machines";
import { useRecordedEpisodes } from "../api/runs";
import type { MachineResult, StateSummary } from "../api/types";
import { getPosition, planToSteps, type TrajectoryStep } from "./trajectory";
import type { Panel, View } from "./view";

interface Options {
  runId: string;
  panel: Panel;
  view: View;
  states: StateSummary[];
  actions: (string | null)[];
  /** The result of the run, if the machine is what it learned. */
  result: MachineResult | undefined;
}

/** Fetches the trajectory that the open panel shows, and finds the current step in it. */
export function useTrajectory({ runId, panel, view, states, actions, result }: Options) {
  const hasPlan = actions[0] !== null && states[0]!.value !== null && !result?.omitted.plan;
  // The State panel draws the plan on the graph, and the Play panel suggests its actions.
  const needsPlan = panel === "plan" || (hasPlan && (panel === "state" || panel === "play"));
  const planQuery = {
    method: view.planner ?? undefined,
    start: view.planStart ?? undefined,
    goal: view.planGoal ?? undefined,
    discount: view.planner === "dijkstra" ? undefined : (view.discount ?? undefined),
  };
  const plan = usePlan(runId, planQuery, needsPlan);
  const playedActions = view.playedActions.map((index) => actions[index] ?? null);
  const play = usePlayedEpisode(
    runId,
    { actions: playedActions, seed: view.playSeed, start: view.playStart },
    panel === "play",
  );
  const recordings = useRecordedEpisodes(runId, panel === "replay");
  const hasGenerator = result?.verdict.advice?.use === "generator";
  const logQuery = { dataset: view.datasetId, model: hasGenerator ? view.logModel : "machine" };
  const logRow = panel === "log" ? view.logRow : null;
  const logSteps = useLogSteps(runId, logQuery, logRow);
  // The hidden states of a generator are not the states of the machine, so the graph always follows the machine.
  const machineSteps = useLogSteps(runId, { ...logQuery, model: "machine" }, logRow);

  let steps: TrajectoryStep[] | undefined;
  if (panel === "play") steps = play.data?.steps;
  else if (panel === "replay") steps = recordings.data?.episodes[view.episode]?.steps;
  else if (panel === "log") steps = machineSteps.data?.steps;
  else if (needsPlan && plan.data) steps = planToSteps(plan.data, states, result?.maze?.end);
  steps ??= [];
  const logPosition = view.step ?? logSteps.data?.chosen ?? -1;
  const position = panel === "log" ? logPosition : getPosition(panel, view, steps);
  return { steps, position, plan, play, recordings, hasGenerator, logQuery, logSteps };
}

export type Trajectory = ReturnType<typeof useTrajectory>;
