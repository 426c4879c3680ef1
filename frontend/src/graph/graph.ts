/** Builds the graph of a machine: one edge for each pair of connected states, with the text of its label. */

import type { Transition } from "../api/types";
import { truncateMiddle } from "../format";
import { sum } from "../math";
import { formatEdgeLabel, formatEdgeTooltip, formatFlowLabel, type LabelOptions } from "./labels";
import { findOnPath } from "./layers";

/** The ID of the node that stands for the termination of an episode. It is drawn, but it is not a state. */
export const END_NODE = -1;

// Beyond these sizes, edge labels are too small to read without zooming, so they are off by default.
const MAX_READABLE_NODES = 15;
const MAX_READABLE_EDGES_PER_NODE = 5;
// Beyond these sizes, Graphviz needs many seconds to place the labels, so they cannot be turned on.
const MAX_LABELLED_NODES = 64;
const MAX_LABELLED_EDGES = 220;
// Beyond these sizes, a layout in layers is too slow.
const MAX_LAYERED_NODES = 100;
const MAX_LAYERED_EDGES = 300;
// A flow diagram with more edges than this labels only its usual path, unless the user asks for more.
const MAX_READABLE_FLOW_EDGES = 70;
const MAX_IMPOSSIBLE_LABEL_LENGTH = 30;

/** All the transitions from one node to another. */
export interface GraphEdge {
  source: number;
  target: number;
  labelLines: string[];
  tooltip?: string;
  /** The number of steps in the data that took the edge, which sets its width. */
  traffic?: number;
  /** Whether the edge stands for a step that the machine cannot explain, and not for its transitions. */
  isImpossible?: boolean;
}

export interface Graph {
  /** The short text inside each node, by node ID. */
  nodes: Map<number, string>;
  /** The name or description of each node that has one. */
  names: Map<number, string>;
  edges: GraphEdge[];
  startNodes: Set<number>;
  hasEdgeLabels: boolean;
  /** Whether to keep the edge labels even if the layout is then too large to read without zooming. */
  forceEdgeLabels: boolean;
  /** Whether the graph is small enough for edge labels to be offered at all. */
  canLabelEdges: boolean;
  /** The width that the drawing has, if that is less than usual. */
  maxWidth?: number;
  /** Whether episodes run from the start nodes to the end node, and the graph is small enough to show that in layers. */
  isEpisodic?: boolean;
  /** The nodes of the usual path. A graph that has them is drawn as a flow diagram, straight down along that path. */
  spine?: number[];
}

/** A step that the machine cannot explain. Its target is the machine's guess at the state that follows. */
export interface ImpossibleStep {
  source: number;
  target: number | null;
  label: string;
}

interface BuildOptions extends LabelOptions {
  /** The user's choice, or null to decide from the size of the graph. */
  showLabels: boolean | null;
  /** Whether only the neighbourhood of one state is drawn. */
  isFocused: boolean;
  spine?: number[];
  impossibleSteps?: ImpossibleStep[];
  /** Edges that are drawn even if they have no transition. A plan that was made on a generator can take such steps. */
  extraEdges?: [source: number, target: number | null][];
}

/** Returns a string that identifies an edge. A null target is the end of the episode. */
export const edgeKey = (source: number, target: number | null) => `${source}>${target ?? END_NODE}`;

/** Returns the key of an impossible step's edge, which is separate from any real edge between the same nodes. */
export const impossibleEdgeKey = (source: number, target: number | null) => `${edgeKey(source, target)}!`;

export const getEdgeKey = ({ source, target, isImpossible }: GraphEdge) =>
  (isImpossible ? impossibleEdgeKey : edgeKey)(source, target);

/** Returns the nodes that a path of transitions passes through. */
export const listPathNodes = (path: Transition[]) => [path[0]!.source, ...path.map(({ target }) => target ?? END_NODE)];

/** Returns the reward that the largest number of transitions have. */
export function mostCommonReward(transitions: Transition[]): number {
  const byReward = Map.groupBy(transitions, (transition) => transition.reward);
  return [...byReward].toSorted(([, a], [, b]) => b.length - a.length)[0]?.[0] ?? 0;
}

/** Combines parallel transitions into edges, decides whether to label them, and adds the end node if it is reached. */
export function buildGraph(
  { nodes, names, startNodes }: Pick<Graph, "nodes" | "names" | "startNodes">,
  transitions: Transition[],
  options: BuildOptions,
): Graph {
  const bundles = [...Map.groupBy(transitions, ({ source, target }) => edgeKey(source, target)).values()];
  const canBeLayered = nodes.size <= MAX_LAYERED_NODES && bundles.length <= MAX_LAYERED_EDGES;
  const spine = canBeLayered ? options.spine : undefined;
  const canLabelEdges =
    spine !== undefined || (nodes.size <= MAX_LABELLED_NODES && bundles.length <= MAX_LABELLED_EDGES);
  const isReadable = spine
    ? bundles.length <= MAX_READABLE_FLOW_EDGES
    : nodes.size <= MAX_READABLE_NODES && bundles.length <= MAX_READABLE_EDGES_PER_NODE * nodes.size;
  const hasEdgeLabels = canLabelEdges && (options.showLabels ?? isReadable);
  const forceEdgeLabels = options.showLabels ?? options.isFocused;
  const edges = bundles.map((bundle): GraphEdge => {
    const ends = { source: bundle[0]!.source, target: bundle[0]!.target ?? END_NODE };
    const isOnPath = findOnPath(ends, spine) >= 0;
    const isLabelled = hasEdgeLabels || (isOnPath && options.showLabels === null);
    const formatLabel = () =>
      spine ? formatFlowLabel(bundle, options, isOnPath, spine.length - 1) : formatEdgeLabel(bundle, options);
    const tooltip = canBeLayered ? formatEdgeTooltip(bundle, options) : undefined;
    const traffic = sum(bundle.map(({ count }) => count));
    return { ...ends, labelLines: isLabelled ? formatLabel() : [], tooltip, traffic };
  });
  const keys = new Set(edges.map(getEdgeKey));
  const addEdge = (edge: GraphEdge) => keys.has(getEdgeKey(edge)) || (keys.add(getEdgeKey(edge)) && edges.push(edge));
  for (const [source, target] of options.extraEdges ?? [])
    addEdge({ source, target: target ?? END_NODE, labelLines: [] });
  for (const { source, target, label } of options.impossibleSteps ?? []) {
    const labelLines = [`✕ ${truncateMiddle(label, MAX_IMPOSSIBLE_LABEL_LENGTH)}`];
    addEdge({ source, target: target ?? END_NODE, labelLines, tooltip: `Impossible: ${label}`, isImpossible: true });
  }
  const hasEnd = edges.some(({ target }) => target === END_NODE);
  const allNodes = hasEnd ? new Map(nodes).set(END_NODE, "end") : nodes;
  const isEpisodic = canBeLayered && hasEnd && [...startNodes].some((node) => nodes.has(node));
  const labelling = { hasEdgeLabels, forceEdgeLabels, canLabelEdges };
  return { nodes: allNodes, names, edges, startNodes, ...labelling, isEpisodic, spine };
}
