import { useMemo } from "react";
import type { ListedState, Route } from "../api/client";
import { usePlan, usePlayed } from "../api/machines";
import { useEpisodes } from "../api/queries";
import type { View } from "./view";

export type Mode = NonNullable<View["mode"]>;
export type Cell = number[] | null | undefined;

export interface Stop {
  /** Null at the end of an episode. */
  state: number | null;
  cell: Cell;
  action?: string | null;
  observation?: string | null;
  reward?: number;
  probability?: number | null;
}

function stopsOf(plan: Route, states: ListedState[], endCell: Cell): Stop[] {
  const at = (state: number | null) => ({ state, cell: state === null ? endCell : states[state]?.places[0]?.cell });
  return [at(plan.states[0]!), ...plan.steps.map((step) => ({ ...step, ...at(step.target) }))];
}

interface Setting {
  id: string;
  mode: Mode;
  view: View;
  states: ListedState[];
  actions: (string | null)[];
  endCell: Cell;
}

/** A plan, live play and a recorded episode are all a line of stops, with a place on it. */
export function useJourney({ id, mode, view, states, actions, endCell }: Setting) {
  const ends = { start: view.start ?? undefined, goal: view.goal ?? undefined };
  const discount = view.method === "dijkstra" ? undefined : (view.discount ?? undefined);
  const plan = usePlan(id, { method: view.method, ...ends, discount }, mode === "plan");
  const played = usePlayed(id, view.played.map((action) => actions[action] ?? null), view.luck, mode === "play");
  const recorded = useEpisodes(id, mode === "replay");
  const stops = useMemo((): Stop[] => {
    if (mode === "plan") return plan.data ? stopsOf(plan.data, states, endCell) : [];
    return (mode === "play" ? played.data : recorded.data?.episodes[view.episode])?.steps ?? [];
  }, [mode, plan.data, played.data, recorded.data, view.episode, states, endCell]);

  let place = mode === "play" ? stops.length - 1 : Math.min(view.step ?? (mode === "replay" ? 0 : -1), stops.length - 1);
  if (mode === "plan" && view.state !== null) place = stops.findIndex(({ state }) => state === view.state);
  return { mode, stops, place, plan, played, recorded };
}

export type Journey = ReturnType<typeof useJourney>;
