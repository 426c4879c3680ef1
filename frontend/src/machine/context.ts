/** The state that a machine's graph and its panels share. */

import { createContext, use } from "react";
import type { AnalysisJob, Machine, Metric, StateSummary, Transition } from "../api/types";
import type { Trajectory } from "./useTrajectory";
import { useView, type Panel, type View } from "./view";

interface WorkbenchState {
  runId: string;
  machine: Machine;
  /** The states, indexed by ID. */
  states: StateSummary[];
  /** The state that is selected at first: the one that differs most from another with the same observation. */
  defaultState: number;
  /** The most frequent steps from the start to the end, if the machine has episodes and no actions. */
  usualPath: Transition[] | undefined;
  /** The rows of the map, if the environment is a maze. */
  maze: string[] | null;
  /** The actions in the machine's order. A process without actions has the single action null. */
  actions: (string | null)[];
  hasRewards: boolean;
  /** The discount that the values of the states were computed with. */
  discount: number;
  /** The metric and the discount to send in requests. An undefined discount selects the run's own. */
  metricQuery: { metric: Metric; discount: number | undefined };
  /** Whether the distances between states are available. For a large machine, `analysisJob` must compute them first. */
  hasDistances: boolean;
  analysisJob: AnalysisJob | null | undefined;
  panel: Panel;
  /** The state that the user chose, or else the current state of the trajectory, or else the default state. */
  selectedState: number | null;
  comparedState: number | null;
  trajectory: Trajectory;
  view: View;
  setView: ReturnType<typeof useView>[1];
}

export const WorkbenchContext = createContext<WorkbenchState | null>(null);

/** Returns the shared state. It can only be called from a component inside a Workbench. */
export const useWorkbench = () => use(WorkbenchContext)!;

/** Returns the name that the user gave to a state, or else its generated description. */
export const getStateName = ({ name, description }: Pick<StateSummary, "name" | "description">) => name ?? description;
