/** Converts a controller into a graph to draw. */

import type { ControllerView } from "../api/types";
import { truncateMiddle } from "../format";
import type { Graph } from "../graph/graph";

const MAX_LABEL_LENGTH = 30;
// Beyond these sizes, the labels of edges would be too small to read.
const MAX_LABELLED_NODES = 20;
const MAX_LABELLED_EDGES = 60;

export function buildControllerGraph({ nodes, edges }: ControllerView): Graph {
  const hasEdgeLabels = nodes.length <= MAX_LABELLED_NODES && edges.length <= MAX_LABELLED_EDGES;
  return {
    nodes: new Map(nodes.map((_, node) => [node, String(node)])),
    names: new Map(nodes.map(({ action }, node) => [node, /^\d+$/.test(action) ? `action ${action}` : action])),
    edges: edges.flatMap(({ source, target, labels }) => {
      const labelLines = hasEdgeLabels ? labels.map((label) => truncateMiddle(label, MAX_LABEL_LENGTH)) : [];
      return source === null ? [] : { source, target, labelLines };
    }),
    startNodes: new Set(edges.filter(({ source }) => source === null).map(({ target }) => target)),
    hasEdgeLabels,
    forceEdgeLabels: false,
    canLabelEdges: hasEdgeLabels,
  };
}

/** Lists where each observation leads from a node, or from the start of an episode if the node is null. */
export function listNextNodes({ edges }: ControllerView, node: number | null): string {
  const parts = edges
    .filter(({ source }) => source === node)
    .map(({ labels, target }) => `${labels.join(", ")} → ${target}`.trim());
  return parts.join("; ") || "The episode ends";
}
