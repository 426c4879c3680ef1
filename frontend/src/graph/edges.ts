import type { Machine, Transition } from "../api/client";
import { brief, chance } from "../format";

/** Stands for the end of an episode, which is drawn though it is not a state. */
export const END = -1;

// Graphviz's dot needs seconds past these, and the labels could not be read anyway.
const MAX_LABELLED_STATES = 64;
const MAX_LABELLED_EDGES = 220;
const MAX_LINES = 4;
const MAX_CHARACTERS = 36;

/** All the transitions from one state to another. */
export interface Edge {
  source: number;
  target: number;
  lines: string[];
}

export interface Graph {
  nodes: number[];
  edges: Edge[];
  starts: number[];
  labelled: boolean;
  usualReward: number;
}

export const edgeKey = (source: number, target: number | null) => `${source}>${target ?? END}`;

export function graphOf(machine: Machine): Graph {
  const byReward = Map.groupBy(machine.transitions, (transition) => transition.reward);
  const usualReward = [...byReward].toSorted(([, a], [, b]) => b.length - a.length)[0]?.[0] ?? 0;
  const parallel = Map.groupBy(machine.transitions, (t) => edgeKey(t.source, t.target));
  const edges = [...parallel.values()].map((transitions) => ({
    source: transitions[0]!.source,
    target: transitions[0]!.target ?? END,
    lines: linesOf(transitions, usualReward),
  }));
  const nodes = machine.states.map((state) => state.id);
  const starts = [...new Set(machine.start.map((start) => start.state))];
  return {
    nodes: edges.some((edge) => edge.target === END) ? [...nodes, END] : nodes,
    edges,
    // A recording may begin anywhere, so a ring on every state would say nothing.
    starts: starts.length === nodes.length ? [] : starts,
    labelled: nodes.length <= MAX_LABELLED_STATES && edges.length <= MAX_LABELLED_EDGES,
    usualReward,
  };
}

/** One line for each outcome, with the actions that share it. */
function linesOf(transitions: Transition[], usualReward: number): string[] {
  const outcome = ({ observation, reward, probability }: Transition) =>
    clipped(observation ?? "stop") +
    (reward === usualReward ? "" : `, pays ${brief(reward)}`) +
    (probability === 1 ? "" : ` : ${chance(probability)}`);
  const likeliestFirst = transitions.toSorted((a, b) => b.probability - a.probability);
  const lines = [...Map.groupBy(likeliestFirst, outcome)].map(([text, sharing]) => {
    const actions = sharing.flatMap((transition) => transition.action ?? []);
    return actions.length ? `${clipped(actions.join(", "))} / ${text}` : text;
  });
  if (lines.length <= MAX_LINES) return lines;
  return [...lines.slice(0, MAX_LINES - 1), `and ${lines.length - MAX_LINES + 1} more`];
}

function clipped(text: string): string {
  return text.length > MAX_CHARACTERS ? `${text.slice(0, MAX_CHARACTERS - 1)}…` : text;
}
