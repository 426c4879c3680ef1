import type { Machine, Transition } from "../api/client";
import { brief, chance } from "../format";

/** Stands for the end of an episode, which is drawn though it is not a state. */
export const END = -1;

// Graphviz's dot needs seconds past these, and the labels could not be read anyway.
const MAX_LABELLED_STATES = 64;
const MAX_LABELLED_EDGES = 220;
const MAX_LABELLED_EDGES_A_STATE = 5;
const MAX_OUTCOMES = 3;
const LINE_CHARACTERS = 13;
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
    labelled:
      nodes.length <= MAX_LABELLED_STATES &&
      edges.length <= Math.min(MAX_LABELLED_EDGES, MAX_LABELLED_EDGES_A_STATE * nodes.length),
    usualReward,
  };
}

/** Each outcome, under the actions that share it. */
function linesOf(transitions: Transition[], usualReward: number): string[] {
  const outcome = ({ observation, reward, probability }: Transition) =>
    clipped(observation ?? "stop") +
    (reward === usualReward ? "" : `, pays ${brief(reward)}`) +
    (probability === 1 ? "" : ` : ${chance(probability)}`);
  const likeliestFirst = transitions.toSorted((a, b) => b.probability - a.probability);
  const outcomes = [...Map.groupBy(likeliestFirst, outcome)];
  const lines = outcomes.slice(0, MAX_OUTCOMES).flatMap(([text, sharing]) => {
    const actions = clipped(sharing.flatMap((transition) => transition.action ?? []).join(", "));
    // Short lines keep a long chain of states, and the labels of its loops, from crowding.
    return actions ? [...wrapped(`${actions}\u00a0/`), text] : [text];
  });
  const hidden = outcomes.length - MAX_OUTCOMES;
  return hidden > 0 ? [...lines, `and ${hidden} more`] : lines;
}

function wrapped(text: string): string[] {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && longer.length <= LINE_CHARACTERS) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}

function clipped(text: string): string {
  return text.length > MAX_CHARACTERS ? `${text.slice(0, MAX_CHARACTERS - 1)}…` : text;
}
