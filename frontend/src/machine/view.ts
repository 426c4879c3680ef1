import { parseAsArrayOf, parseAsBoolean, parseAsFloat, parseAsInteger, parseAsString, parseAsStringLiteral, useQueryStates } from "nuqs";
import type { Analysis, ListedState, Machine, Metric } from "../api/client";

/** Everything that can be chosen on a machine's page. It lives in the address. */
const VIEW = {
  state: parseAsInteger,
  other: parseAsInteger,
  as: parseAsStringLiteral(["graph", "table"]).withDefault("graph"),
  find: parseAsString.withDefault(""),
  action: parseAsInteger,
  least: parseAsFloat.withDefault(0),
  share: parseAsFloat,
  histories: parseAsBoolean.withDefault(false),
  focus: parseAsInteger.withDefault(0),
  labels: parseAsBoolean,
  metric: parseAsStringLiteral(["reward", "predictive"]),
  discount: parseAsFloat,
  merge: parseAsInteger.withDefault(0),
  mode: parseAsStringLiteral(["plan", "play", "replay"]),
  method: parseAsStringLiteral(["dijkstra", "value_iteration"]).withDefault("dijkstra"),
  start: parseAsInteger,
  goal: parseAsInteger,
  step: parseAsInteger,
  episode: parseAsInteger.withDefault(0),
  played: parseAsArrayOf(parseAsInteger).withDefault([]),
  luck: parseAsInteger.withDefault(0),
};

export function useView() {
  const [view, set] = useQueryStates(VIEW);
  return [view, (change: Parameters<typeof set>[0]) => void set(change)] as const;
}

export type View = ReturnType<typeof useView>[0];
export type Change = ReturnType<typeof useView>[1];

/** What the linked views share. */
export interface Subject {
  id: string;
  machine: Machine;
  states: ListedState[];
  maze: string[] | null;
  /** In the machine's order; [null] for a process. */
  actions: (string | null)[];
  rewarded: boolean;
  metric: Metric;
  /** As asked for in requests, where undefined is the run's own; and its value. */
  asked: number | undefined;
  discount: number;
  /** Whether its distances and merges can be had now; and any work on them, where they cannot. */
  analysed: boolean;
  analysis: Analysis | null | undefined;
  /** The chosen state, or else the one that a plan or an episode has reached. */
  selected: number | null;
  other: number | null;
  view: View;
  change: Change;
}

export const titleOf = ({ id, name, description }: ListedState) => `State ${id}: ${name ?? description}`;
