/** Trajectories through a machine: a plan, an episode that is played or replayed, or the rows of a log. */

import type { Difference, Machine, Plan, StateSummary, Transition } from "../api/types";
import { formatStep } from "../format";
import { edgeKey, impossibleEdgeKey, type ImpossibleStep } from "../graph/graph";
import type { Panel, View } from "./view";

/** The row and the column of a cell in a maze, if there is one. */
export type MazeCell = number[] | null | undefined;

/** One step of a trajectory, and the state that it leads to. The first step is the episode start, without an action. */
export interface TrajectoryStep {
  /** This is null when the episode has terminated. */
  state: number | null;
  cell?: MazeCell;
  action?: string | null;
  observation?: string | null;
  reward?: number | null;
  /** The probability that the machine gave to this outcome. */
  probability?: number | null;
  /** The posterior probability of `state`, for when the steps so far do not determine it. */
  certainty?: number | null;
  /** Whether a log's episode begins here, or resumes after a gap, so that no transition led to this step. */
  is_start?: boolean;
  /** Whether the machine cannot explain the step. By default, that is so if its probability is 0. */
  impossible?: boolean;
}

/** The source and the target of a transition. A null target is the end of the episode. */
export type StatePair = [source: number, target: number | null];

export const isStateCertain = ({ certainty }: TrajectoryStep) => (certainty ?? 1) === 1;

const isImpossible = ({ impossible, probability }: TrajectoryStep) => impossible ?? probability === 0;

/** Converts a plan to a trajectory. Each state is placed in the maze cell where it was most often seen. */
export function planToSteps(plan: Plan, states: StateSummary[], endCell: MazeCell): TrajectoryStep[] {
  const locate = (state: number | null) => ({ state, cell: state === null ? endCell : states[state]?.places[0]?.cell });
  return [locate(plan.states[0]!), ...plan.steps.map((step) => ({ ...step, ...locate(step.target) }))];
}

/**
 * Returns the transition that led to the step at `index`. It is undefined for the first step, after an uncertain state,
 * and for an outcome with probability zero, because the machine then followed none of its transitions.
 */
export function getTransitionInto(steps: TrajectoryStep[], index: number): StatePair | undefined {
  const [previous, step] = [steps[index - 1], steps[index]];
  if (!previous || !step || previous.state === null || step.is_start) return undefined;
  return isStateCertain(previous) && !isImpossible(step) ? [previous.state, step.state] : undefined;
}

/** Returns the step at `index` as an edge, if the machine cannot explain it. */
export function getImpossibleStep(steps: TrajectoryStep[], index: number): ImpossibleStep | undefined {
  const [source, step] = [steps[index - 1]?.state, steps[index]];
  if (source == null || !step || step.is_start || !isImpossible(step)) return undefined;
  return { source, target: step.state, label: formatStep(step) || "end" };
}

/** Returns the key of the edge that draws the step at `index`, whether or not that step is possible. */
export function getStepEdgeKey(steps: TrajectoryStep[], index: number, groups: number[] | undefined) {
  const [pair, impossible] = [getTransitionInto(steps, index), getImpossibleStep(steps, index)];
  if (impossible) return toEdgeKey([impossible.source, impossible.target], groups, impossibleEdgeKey);
  return pair && toEdgeKey(pair, groups);
}

/** Returns every transition that a trajectory followed. */
export function getPath(steps: TrajectoryStep[]): StatePair[] {
  return steps.map((_, index) => getTransitionInto(steps, index)).filter((pair) => pair !== undefined);
}

/**
 * Returns the path of a logged episode. A step from an uncertain state is included if the machine has that very
 * transition between the likeliest states. `isWhole` is false if any other possible step had to be left out.
 */
export function traceLog({ transitions }: Machine, steps: TrajectoryStep[]) {
  const outgoing = Map.groupBy(transitions, ({ source }) => source);
  const pairs = steps.flatMap((step, index): (StatePair | null)[] => {
    const source = steps[index - 1]?.state;
    if (source == null || step.is_start || isImpossible(step)) return [];
    const matches = (t: Transition) =>
      t.target === step.state && t.action === step.action && t.observation === step.observation;
    return [isStateCertain(steps[index - 1]!) || outgoing.get(source)?.some(matches) ? [source, step.state] : null];
  });
  return { path: pairs.filter((pair) => pair !== null), isWhole: !pairs.includes(null) };
}

/**
 * Returns the transitions of a distinguishing experiment from state `start`: those along its history, and then one for
 * each outcome of its final action. It stops early if the machine has no transition for a step of the history.
 */
export function traceExperiment({ transitions }: Machine, start: number, { history, action }: Difference): StatePair[] {
  const findOutgoing = (source: number, by: string | null) =>
    transitions.filter((t) => t.source === source && t.action === by);
  const path: StatePair[] = [];
  let state = start;
  for (const step of history.steps) {
    const next = findOutgoing(state, step.action).find(
      (t) => t.target !== null && t.observation === step.observation && t.reward === step.reward,
    );
    if (!next) return path;
    path.push([state, next.target]);
    state = next.target!;
  }
  return [...path, ...findOutgoing(state, action).map(({ source, target }): StatePair => [source, target])];
}

/** Returns the key of the edge that draws a transition, given the representative of each state's group. */
export function toEdgeKey([source, target]: StatePair, groups: number[] | undefined, makeKey = edgeKey): string {
  return makeKey(groups?.[source] ?? source, target === null ? null : (groups?.[target] ?? target));
}

/** Returns the index of the current step in a panel's trajectory, or -1 if there is none. */
export function getPosition(panel: Panel, view: View, steps: TrajectoryStep[]): number {
  const last = steps.length - 1;
  if (panel === "play") return last;
  if (panel === "replay") return Math.min(view.step ?? 0, last);
  if (panel !== "plan") return -1;
  return view.state === null ? Math.min(view.step ?? -1, last) : steps.findIndex(({ state }) => state === view.state);
}
