/** Everything that the user can choose on a machine's page. It is kept in the URL, so that a link restores it. */

import {
  parseAsArrayOf,
  parseAsBoolean,
  parseAsFloat,
  parseAsInteger,
  parseAsString,
  parseAsStringLiteral,
  useQueryStates,
  type inferParserType,
  type UrlKeys,
} from "nuqs";
import type { Difference } from "../api/types";

export const MAX_DISCOUNT = 0.999;
export const MAX_FOCUS_RADIUS = 3;

/** The parser of each setting. Actions are given by their index in the machine's list of actions. */
export const VIEW_PARSERS = {
  panel: parseAsStringLiteral(["usual", "state", "differ", "plan", "play", "replay", "merge", "log"]),
  state: parseAsInteger,
  comparedState: parseAsInteger,
  discount: parseAsFloat,
  metric: parseAsStringLiteral(["reward", "predictive"]),
  mergeLevel: parseAsInteger.withDefault(0),
  // These settings control how the machine is drawn.
  display: parseAsStringLiteral(["graph", "table"]).withDefault("graph"),
  search: parseAsString.withDefault(""),
  action: parseAsInteger,
  minProbability: parseAsFloat.withDefault(0),
  coverage: parseAsFloat,
  nameByHistory: parseAsBoolean.withDefault(false),
  maxStates: parseAsInteger,
  focusRadius: parseAsInteger.withDefault(0),
  showLabels: parseAsBoolean,
  // These settings select a trajectory, and a step in it.
  step: parseAsInteger,
  planner: parseAsStringLiteral(["dijkstra", "value_iteration"]),
  planStart: parseAsInteger,
  planGoal: parseAsInteger,
  episode: parseAsInteger.withDefault(0),
  playedActions: parseAsArrayOf(parseAsInteger).withDefault([]),
  suggestedActions: parseAsArrayOf(parseAsInteger).withDefault([]),
  experimentPair: parseAsArrayOf(parseAsInteger).withDefault([]),
  playStart: parseAsInteger,
  playSeed: parseAsInteger.withDefault(0),
  datasetId: parseAsString.withDefault(""),
  logModel: parseAsStringLiteral(["machine", "generator"]).withDefault("generator"),
  logRow: parseAsInteger,
};

/** The query parameter of each setting whose name differs in the URL. Saved links depend on these. */
export const VIEW_URL_KEYS: UrlKeys<typeof VIEW_PARSERS> = {
  panel: "mode",
  comparedState: "other",
  mergeLevel: "merge",
  display: "as",
  search: "find",
  minProbability: "least",
  coverage: "share",
  nameByHistory: "histories",
  maxStates: "most",
  focusRadius: "focus",
  showLabels: "labels",
  planner: "method",
  planStart: "start",
  planGoal: "goal",
  playedActions: "played",
  suggestedActions: "script",
  experimentPair: "pair",
  playStart: "from",
  playSeed: "luck",
  datasetId: "log",
  logModel: "by",
  logRow: "row",
};

export const useView = () => useQueryStates(VIEW_PARSERS, { urlKeys: VIEW_URL_KEYS });

export type View = inferParserType<typeof VIEW_PARSERS>;
type StatePairing = [first: number, second: number];
export type Panel = NonNullable<View["panel"]>;

/** Returns the panel that the URL names. If it names none, the panel is inferred from the other settings. */
export function getRequestedPanel(view: View, hasUsualPath = false): Panel {
  if (view.panel) return view.panel;
  if (view.datasetId !== "") return "log";
  if (view.mergeLevel > 0) return "merge";
  if (view.comparedState !== null) return "differ";
  if (view.playedActions.length > 0) return "play";
  if ((view.planStart ?? view.planGoal ?? view.step) !== null) return "plan";
  return hasUsualPath && view.state === null ? "usual" : "state";
}

/** Returns the discount in the URL, or undefined, which selects the run's own, if it is missing or out of range. */
export function getRequestedDiscount({ discount }: View): number | undefined {
  return discount !== null && discount >= 0 && discount <= MAX_DISCOUNT ? discount : undefined;
}

/** Returns the settings that open the Play panel in state `start`, and suggest the experiment that tells a pair apart. */
export function getExperimentView(
  actions: (string | null)[],
  start: number,
  { history, action }: Difference,
  experimentPair: StatePairing,
) {
  const suggestedActions = [...history.steps.map((step) => step.action), action].map((name) => actions.indexOf(name));
  return {
    panel: "play",
    playStart: start,
    suggestedActions,
    experimentPair,
    playedActions: [],
    state: null,
  } satisfies Partial<View>;
}

/** Returns the two states whose experiment the Play panel suggests, if it suggests one and they exist. */
export function getExperimentPair(
  { experimentPair: [first, second], suggestedActions }: View,
  numStates: number,
): StatePairing | undefined {
  const exists = (state: number | undefined): state is number => state !== undefined && state >= 0 && state < numStates;
  return suggestedActions.length > 0 && exists(first) && exists(second) && first !== second
    ? [first, second]
    : undefined;
}
