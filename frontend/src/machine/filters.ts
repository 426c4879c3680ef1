/** Selects the part of a machine that is drawn: searching, filtering, summarising and focusing. */

import type { Machine, StateSummary, Transition } from "../api/types";
import { formatCount, formatNumber, formatPercent } from "../format";
import {
  buildGraph,
  edgeKey,
  END_NODE,
  listPathNodes,
  mostCommonReward,
  type Graph,
  type ImpossibleStep,
} from "../graph/graph";
import { sum } from "../math";
import { Backbone, listStartStates, selectByCoverage, selectMainPaths, sumCounts, type Model } from "./backbone";
import type { StatePair } from "./trajectory";

// A machine with more than MAX_UNSUMMARISED_STATES states opens on a summary of SUMMARY_SIZE states.
const MAX_UNSUMMARISED_STATES = 80;
const SUMMARY_SIZE = 30;
// A machine that has a usual path opens on its main paths if it has more transitions than this.
const MAX_UNSUMMARISED_FLOW = 24;

/** The part of a large machine that it opens on: some states with all their edges, or some transitions. */
export type Summary = { states: Set<number> } | { transitions: Set<Transition> };

/** A graph, with how much of its machine it holds. */
export interface VisibleGraph extends Graph {
  numStates: number;
  /** A sentence that says how much is drawn, which is empty if nothing is left out. */
  extent: string;
}

export interface TransitionFilter {
  /** The only action to show. Undefined shows all actions, and null is the action of a process that has none. */
  action?: string | null;
  minProbability?: number;
}

interface GraphOptions extends TransitionFilter {
  /** The name of each state, by state ID. */
  names?: (string | null)[];
  /** These stand in for missing names, except in a flow diagram, whose edges already say the same. */
  descriptions?: (string | null)[];
  /** The fraction of the steps in the data that the drawn transitions must account for. */
  coverage?: number;
  /** For each state, the state that represents its group. This is undefined if no states are merged. */
  groups?: number[];
  /** If this is given, only the states within `focusRadius` transitions of it are drawn. */
  focusState?: number;
  focusRadius?: number;
  summary?: Summary;
  /** These states are drawn, and connected to the rest, even if the summary or the coverage leaves them out. */
  expandedStates?: number[];
  /** These edges are drawn whatever the other options say. */
  requiredEdges?: StatePair[];
  impossibleSteps?: ImpossibleStep[];
  /** If this is given, the graph is a flow diagram along it. */
  usualPath?: Transition[];
  showLabels?: boolean | null;
}

export function filterTransitions(transitions: Transition[], { action, minProbability = 0 }: TransitionFilter) {
  return transitions.filter((t) => t.probability >= minProbability && (action === undefined || t.action === action));
}

/**
 * Returns the states whose ID, name, description or incoming observations match a query, or undefined if it is empty.
 *
 * Matches of the whole phrase take precedence over matches of its separate words. For example, "(1, 3)" finds that
 * cell of a maze, and not every cell that contains a 1 and a 3.
 */
export function searchStates(states: StateSummary[], machine: Machine, query: string): Set<number> | undefined {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return undefined;
  const incoming = Map.groupBy(machine.transitions, ({ target }) => target);
  const texts = states.map(({ id, name, description }) => {
    const observations = new Set(incoming.get(id)?.map(({ observation }) => observation));
    return [name, description, ...observations].join("\n").toLowerCase();
  });
  const phrase = words.join(" ");
  let matches = states.filter(({ id }) => String(id) === phrase || texts[id]!.includes(phrase));
  if (matches.length === 0) matches = states.filter(({ id }) => words.every((word) => texts[id]!.includes(word)));
  return new Set(matches.map(({ id }) => id));
}

/**
 * Chooses up to `maxStates` states that summarise a large machine. Starting from `seedState`, it repeatedly adds the
 * state with the most steps to or from those already chosen. If none is connected, it adds the first remaining state.
 */
export function selectSummaryStates({ transitions, states }: Model, seedState: number, maxStates: number) {
  const links = states.map((): { neighbour: number; count: number }[] => []);
  for (const { source, target, count } of transitions) {
    if (target === null) continue;
    links[source]!.push({ neighbour: target, count });
    links[target]!.push({ neighbour: source, count });
  }
  const selected = new Set<number>();
  const frontierCounts = new Map([[seedState, 0]]);
  while (selected.size < Math.min(maxStates, states.length)) {
    const busiest = frontierCounts.size > 0 ? [...frontierCounts].reduce((a, b) => (b[1] > a[1] ? b : a)) : undefined;
    const state = busiest?.[0] ?? states.find(({ id }) => !selected.has(id))!.id;
    selected.add(state);
    frontierCounts.delete(state);
    for (const { neighbour, count } of links[state]!) {
      if (!selected.has(neighbour)) frontierCounts.set(neighbour, (frontierCounts.get(neighbour) ?? 0) + count);
    }
  }
  return selected;
}

/** Returns whether a machine is too large to open in full. */
export const needsSummary = ({ states, transitions }: Model, usualPath: Transition[] | undefined) =>
  usualPath ? transitions.length > MAX_UNSUMMARISED_FLOW : states.length > MAX_UNSUMMARISED_STATES;

/**
 * Returns a connected summary of a machine with about `maxStates` states, or of the default size if that is null. It is
 * undefined if the whole machine is to be drawn. It grows from the usual path, or else from `seedState`.
 */
export function summarise(
  machine: Model,
  usualPath: Transition[] | undefined,
  seedState: number,
  maxStates: number | null,
): Summary | undefined {
  if (maxStates === null ? !needsSummary(machine, usualPath) : maxStates >= machine.states.length) return undefined;
  if (usualPath) return { transitions: selectMainPaths(machine, usualPath, maxStates) };
  return { states: selectSummaryStates(machine, seedState, Math.max(1, maxStates ?? SUMMARY_SIZE)) };
}

/** Returns the states within `radius` transitions of `centre`, following transitions in either direction. */
export function findNeighbourhood(transitions: Transition[], centre: number, radius: number): Set<number> {
  let states = new Set([centre]);
  for (let step = 0; step < radius; step++) {
    const incident = transitions.filter((t) => t.target !== null && (states.has(t.source) || states.has(t.target)));
    states = new Set([centre, ...incident.flatMap(({ source, target }) => [source, target!])]);
  }
  return states;
}

/** Returns the transitions that the summary or the coverage selects, or undefined if they select by state or not at all. */
function selectTransitions(machine: Model, { summary, coverage = 1, expandedStates = [] }: GraphOptions) {
  let selected = coverage < 1 ? selectByCoverage(machine, coverage) : undefined;
  if (summary && "transitions" in summary) selected = summary.transitions;
  if (!selected || expandedStates.length === 0) return selected;
  const backbone = new Backbone(machine, selected);
  for (const state of expandedStates) backbone.add(backbone.findRoutes(state, state));
  return backbone.transitions;
}

function describeExtent({ states, transitions }: Model, numStates: number, shown: Transition[]): string {
  if (numStates === states.length && shown.length === transitions.length) return "";
  const total = sumCounts(transitions);
  // Rounding down keeps a part from being called 100%.
  const share =
    total > 0
      ? `, which cover ${formatPercent(Math.floor((1000 * sumCounts(shown)) / total) / 1000)} of the steps`
      : "";
  const stateCount = `${formatNumber(numStates)} of ${formatCount(states.length, "state")}`;
  return `This shows ${stateCount} and ${formatNumber(shown.length)} of ${formatCount(transitions.length, "transition")}${share}.`;
}

/** Applies the filters and the merges in `options` to a machine, and returns the graph that remains. */
export function buildVisibleGraph(machine: Model, options: GraphOptions = {}): VisibleGraph {
  const { groups, focusState, focusRadius = 1, summary, expandedStates = [], showLabels = null } = options;
  const toGroup = (state: number) => groups?.[state] ?? state;
  const toGroups = <T extends { source: number; target: number | null }>(step: T): T =>
    groups
      ? { ...step, source: toGroup(step.source), target: step.target === null ? null : toGroup(step.target) }
      : step;
  const listEnds = (steps: { source: number; target: number | null }[]) =>
    steps.flatMap(({ source, target }) => [source, target ?? source]);
  const membersByGroup = Map.groupBy(machine.states.keys(), toGroup);
  const isFocused = focusState !== undefined;
  // The neighbourhood of one state is always drawn with its rare transitions.
  const selected = isFocused ? undefined : selectTransitions(machine, options);
  const allowed = new Set(filterTransitions(selected ? [...selected] : machine.transitions, options));
  const transitions = [...allowed].map(toGroups);

  let visible = new Set(selected ? [...listEnds(transitions), ...expandedStates.map(toGroup)] : membersByGroup.keys());
  if (summary && "states" in summary) {
    const outside = expandedStates.filter((state) => !summary.states.has(state));
    const expanded = outside.flatMap((state) => [...findNeighbourhood(transitions, toGroup(state), 1)]);
    visible = new Set([...[...summary.states].map(toGroup).filter((group) => visible.has(group)), ...expanded]);
  }
  if (isFocused) visible = findNeighbourhood(transitions, toGroup(focusState), focusRadius);

  const required = (options.requiredEdges ?? []).map(([source, target]) => toGroups({ source, target }));
  const impossibleSteps = (options.impossibleSteps ?? []).map(toGroups);
  const requiredKeys = new Set(required.map(({ source, target }) => edgeKey(source, target)));
  for (const state of listEnds([...required, ...impossibleSteps])) visible.add(state);
  const shown = machine.transitions.flatMap((original) => {
    const t = toGroups(original);
    const isVisible = allowed.has(original) && visible.has(t.source) && visible.has(t.target ?? t.source);
    return isVisible || requiredKeys.has(edgeKey(t.source, t.target)) ? [t] : [];
  });

  const nodes = new Map<number, string>();
  let numStates = 0;
  for (const group of [...visible].toSorted((a, b) => a - b)) {
    const numMerged = membersByGroup.get(group)!.length - 1;
    nodes.set(group, numMerged > 0 ? `${group} +${numMerged}` : String(group));
    numStates += numMerged + 1;
  }
  const startNodes = new Set(listStartStates(machine).map(toGroup));
  // Marking every node would convey nothing.
  if (startNodes.size === membersByGroup.size) startNodes.clear();
  const spine = options.usualPath && [
    ...new Set(listPathNodes(options.usualPath).map((node) => (node === END_NODE ? node : toGroup(node)))),
  ];
  const graph = buildGraph({ nodes, names: new Map(), startNodes }, shown, {
    defaultReward: mostCommonReward(machine.transitions),
    showProbabilities: !groups,
    showLabels,
    isFocused,
    waitUnit: machine.waits?.unit,
    spine,
    impossibleSteps,
    extraEdges: required.map(({ source, target }) => [source, target]),
  });
  for (const group of nodes.keys()) {
    const name = options.names?.[group] ?? (graph.spine ? null : options.descriptions?.[group]);
    // A group has no name, because the name of one member would not describe the others.
    if (name && membersByGroup.get(group)!.length === 1) graph.names.set(group, name);
  }
  return { ...graph, numStates, extent: describeExtent(machine, numStates, shown) };
}

/** Returns one row for each group of merged states, with their visits summed. A group has no single value or action. */
export function mergeStateRows(states: StateSummary[], groups: number[] | undefined) {
  return [...Map.groupBy(states, ({ id }) => groups?.[id] ?? id)].map(([id, members]) => {
    if (members.length === 1) return { ...members[0]!, members: [id] };
    const description = members.map((state) => `${state.id}: ${state.name ?? state.description}`).join("; ");
    const totals = { visits: sum(members.map(({ visits }) => visits)), share: sum(members.map(({ share }) => share)) };
    return {
      ...states[id]!,
      ...totals,
      name: null,
      description,
      value: null,
      best_actions: [],
      members: members.map((state) => state.id),
    };
  });
}
