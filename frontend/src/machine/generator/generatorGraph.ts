/** Summarises a generator of symbols for drawing: what each state emits, and where it moves. */

import type { Transition } from "../../api/types";
import { formatWholePercent } from "../../graph/labels";
import { sum } from "../../math";
import { sumCounts } from "../backbone";

/** Combines the transitions that have the same key, and keeps the other fields of the most likely one. */
function combine(transitions: Transition[], getKey: (transition: Transition) => unknown[]) {
  const sorted = transitions.toSorted((a, b) => b.probability - a.probability);
  return [...Map.groupBy(sorted, (t) => JSON.stringify(getKey(t))).values()].map((group) => {
    const probability = Math.min(1, sum(group.map((t) => t.probability)));
    // The wait before one symbol is not that of the whole group.
    return {
      ...group[0]!,
      wait: undefined,
      probability,
      count: sumCounts(group),
      likeliestShare: group[0]!.probability / probability,
    };
  });
}

/** Returns each state's outcomes with the most likely first. The target of each is its most likely one. */
export function listEmissions(transitions: Transition[]): Transition[] {
  const outcomes = combine(transitions, (t) => [t.source, t.action, t.observation, t.reward, t.target === null]);
  return outcomes.toSorted((a, b) => b.probability - a.probability);
}

/** Returns one transition for each move between two states, whatever it emits, so that an edge has one probability. */
export function listMoves(transitions: Transition[]): Transition[] {
  return combine(transitions, (t) => [t.source, t.action, t.reward, t.target]).map(({ likeliestShare, ...move }) => {
    if (likeliestShare > 1 - 1e-9) return move;
    return { ...move, observation: likeliestShare > 0.5 ? `mostly ${move.observation ?? "stop"}` : "various" };
  });
}

/**
 * Names each state by its most likely symbol. If there are actions, it takes the action and the symbol that are the
 * most typical of the state, compared with the mean over all states.
 */
export function nameByEmissions(transitions: Transition[], numStates: number): (string | null)[] {
  const symbols = combine(transitions, (t) => [t.source, t.action, t.observation]);
  const getKey = ({ action, observation }: Transition) => JSON.stringify([action, observation]);
  const totals = new Map(
    combine(
      symbols.map((t) => ({ ...t, probability: t.probability / numStates })),
      (t) => [getKey(t)],
    ).map((t) => [getKey(t), t.probability]),
  );
  const getScore = (t: Transition) => t.probability - (t.action === null ? 0 : totals.get(getKey(t))!);
  const bySource = Map.groupBy(symbols, ({ source }) => source);
  return Array.from({ length: numStates }, (_, state) => {
    const best = bySource.get(state)?.reduce((a, b) => (getScore(b) > getScore(a) ? b : a));
    if (!best) return null;
    const outcome = `${best.observation ?? "the end"} (${formatWholePercent(best.probability)})`;
    return best.action === null ? `emits ${outcome}` : `${best.action}, gives ${outcome}`;
  });
}
