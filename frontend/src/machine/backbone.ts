/** Finds a machine's usual path, and grows connected parts of the machine around it. */

import type { Machine, Transition } from "../api/types";
import { END_NODE, edgeKey, listPathNodes } from "../graph/graph";
import { formatFlowLabel } from "../graph/labels";
import { assignLayers } from "../graph/layers";
import { sum } from "../math";

/** The parts of a machine or a generator that a graph is drawn from. */
export type Model = Pick<Machine, "states" | "start" | "transitions" | "waits">;

// A backbone that is meant to be read without zooming has at most this many layers, unless its path has more.
const MAX_LAYERS = 10;
// The labels between two layers may take this many characters, in which a passing edge counts as two.
const MAX_LAYER_CHARACTERS = 76;
const MAX_CANDIDATES = 100;
// More edges than this beside the usual path distract from it, and more at one state run through each other's labels.
const MAX_BRANCH_EDGES = 16;
const MAX_EDGES_PER_STATE = 5;
// A branch is left out of that backbone if under this fraction of the episodes take it.
const MIN_BRANCH_FRACTION = 0.03;

const getTarget = ({ target }: Transition) => target ?? END_NODE;
const byCount = (transitions: Transition[]) => transitions.toSorted((a, b) => b.count - a.count);
export const sumCounts = (transitions: Iterable<Transition>) => sum([...transitions].map(({ count }) => count));

/** Returns the states that episodes start in. A recording may start in any state, and so has none. */
export function listStartStates({ start, states }: Model): number[] {
  const starts = new Set(start.toSorted((a, b) => b.probability - a.probability).map(({ state }) => state));
  return starts.size === states.length ? [] : [...starts];
}

/**
 * Returns the path that leads from the likeliest start to the end by the most frequent step out of each state, never
 * returning to a state. There is none if episodes do not end, or if there are actions, whose frequencies are the
 * policy's and not the system's.
 */
export function findUsualPath(machine: Model): Transition[] | undefined {
  const [start] = listStartStates(machine);
  if (start === undefined || machine.transitions.some(({ action }) => action !== null)) return undefined;
  if (!machine.transitions.some(({ target }) => target === null)) return undefined;
  const outgoing = Map.groupBy(byCount(machine.transitions.filter(({ count }) => count > 0)), ({ source }) => source);
  const visited = new Set([start]);
  const path: Transition[] = [];
  while (path.at(-1)?.target !== null) {
    const next = outgoing.get(path.at(-1)?.target ?? start)?.find((t) => !visited.has(getTarget(t)));
    if (next) visited.add(getTarget(next));
    // A dead end is left by going back one step.
    if (next) path.push(next);
    else if (!path.pop()) return undefined;
  }
  return path.length > 1 ? path : undefined;
}

/** Returns, for each node, the last link of the busiest route to it from `roots`. This is Prim's algorithm. */
function findBusiestRoutes(transitions: Transition[], roots: number[], isReversed: boolean) {
  const links = Map.groupBy(transitions, (t) => (isReversed ? getTarget(t) : t.source));
  const [routes, frontier] = [new Map<number, Transition>(), new Map<number, Transition>()];
  const reached = new Set(roots);
  const expand = (node: number) => {
    for (const link of links.get(node) ?? []) {
      const other = isReversed ? link.source : getTarget(link);
      if (!reached.has(other) && link.count > (frontier.get(other)?.count ?? -1)) frontier.set(other, link);
    }
  };
  roots.forEach(expand);
  while (frontier.size > 0) {
    const [node, link] = [...frontier].reduce((a, b) => (b[1].count > a[1].count ? b : a));
    frontier.delete(node);
    reached.add(node);
    routes.set(node, link);
    expand(node);
  }
  return routes;
}

/**
 * A set of transitions in which every state is reached from the start and leads to the end, wherever the machine
 * allows that. It begins as the usual path. Without a start or an end, the busiest state takes that place.
 */
export class Backbone {
  readonly transitions = new Set<Transition>();
  readonly nodes = new Set<number>();
  private readonly routesIn: Map<number, Transition>;
  private readonly routesOut: Map<number, Transition>;

  constructor(machine: Model, initial: Iterable<Transition> = []) {
    const { transitions } = machine;
    const [starts, busiest] = [listStartStates(machine), byCount(transitions)[0]?.source ?? 0];
    const hasEnd = transitions.some(({ target }) => target === null);
    this.routesIn = findBusiestRoutes(transitions, starts.length > 0 ? starts : [busiest], false);
    this.routesOut = findBusiestRoutes(transitions, [hasEnd ? END_NODE : busiest], true);
    this.add(initial);
  }

  add(transitions: Iterable<Transition>) {
    for (const transition of transitions) {
      this.transitions.add(transition);
      this.nodes.add(transition.source).add(getTarget(transition));
    }
  }

  /** Returns the transitions that lead from the backbone to one node, and from another back to the backbone. */
  findRoutes(to: number, from: number): Transition[] {
    const route: Transition[] = [];
    for (let link, node = to; !this.nodes.has(node) && (link = this.routesIn.get(node)); node = link.source) {
      route.push(link);
    }
    for (let link, node = from; !this.nodes.has(node) && (link = this.routesOut.get(node)); node = getTarget(link)) {
      route.push(link);
    }
    return route;
  }

  /** Returns a transition together with the others that connect it, leaving out any that the backbone has. */
  findBranch(transition: Transition): Transition[] {
    const branch = new Set([transition, ...this.findRoutes(transition.source, getTarget(transition))]);
    return [...branch].filter((t) => !this.transitions.has(t));
  }
}

/** Adds the most frequent transitions to the usual path, until they account for a fraction `coverage` of the steps. */
export function selectByCoverage(machine: Model, coverage: number): Set<Transition> {
  const totalCount = sumCounts(machine.transitions);
  if (coverage >= 1 || totalCount === 0) return new Set(machine.transitions);
  const backbone = new Backbone(machine, findUsualPath(machine));
  let count = sumCounts(backbone.transitions);
  for (const transition of byCount(machine.transitions)) {
    if (count >= coverage * totalCount - 1e-9) break;
    const branch = backbone.findBranch(transition);
    backbone.add(branch);
    count += sumCounts(branch);
  }
  return backbone.transitions;
}

/**
 * Adds the busiest branches to the usual path, until there are `maxStates` states. Without that number, it adds those
 * that leave the diagram readable on one screen.
 */
export function selectMainPaths(machine: Model, path: Transition[], maxStates: number | null): Set<Transition> {
  const backbone = new Backbone(machine, path);
  const minCount = MIN_BRANCH_FRACTION * path[0]!.count;
  for (const [rank, transition] of byCount(machine.transitions).entries()) {
    if (maxStates === null ? rank >= MAX_CANDIDATES || transition.count < minCount : backbone.nodes.size > maxStates)
      break;
    const branch = backbone.findBranch(transition);
    if (maxStates !== null || fitsOneScreen([...backbone.transitions, ...branch], path, machine)) backbone.add(branch);
  }
  return backbone.transitions;
}

/** Estimates whether the flow diagram of these transitions is small enough, without laying it out. */
function fitsOneScreen(transitions: Transition[], path: Transition[], { waits }: Model): boolean {
  const options = { defaultReward: 0, showProbabilities: true, waitUnit: waits?.unit };
  const links = [...Map.groupBy(transitions, (t) => edgeKey(t.source, t.target)).values()].map((bundle) => {
    const isOnPath = bundle.some((t) => path.includes(t));
    const width = Math.max(...formatFlowLabel(bundle, options, isOnPath, path.length).map((line) => line.length));
    return { source: bundle[0]!.source, target: getTarget(bundle[0]!), traffic: sumCounts(bundle), width };
  });
  if (links.length > path.length + MAX_BRANCH_EDGES) return false;
  const ends = links.flatMap(({ source, target }) => [source, target]).filter((node) => node !== END_NODE);
  if ([...Map.groupBy(ends, (node) => node).values()].some(({ length }) => length > MAX_EDGES_PER_STATE)) return false;
  const layers = assignLayers(links, listPathNodes(path));
  const numGaps = Math.max(...layers.values());
  const widths = Array<number>(numGaps + 1).fill(0);
  for (const { source, target, width } of links) {
    const [top, bottom] = [layers.get(source)!, layers.get(target)!].toSorted((a, b) => a - b) as [number, number];
    for (let gap = top; gap < bottom; gap++) widths[gap]! += 2;
    widths[Math.floor((top + bottom) / 2)]! += width;
  }
  return numGaps <= Math.max(MAX_LAYERS - 1, path.length) && Math.max(...widths) <= MAX_LAYER_CHARACTERS;
}
