import type { Viz } from "@viz-js/viz";
import { computeForceLayout } from "./forceLayout";
import { MIN_READABLE_SCALE, VIEWPORT_SIZE, type GraphLayout } from "./geometry";
import type { Graph } from "./graph";
import { computeLayeredLayout } from "./layeredLayout";

// More nodes than this never fit the viewport with their names inside them, so layers are not tried.
const MAX_NAMED_NODES = 40;

/** Returns the scale at which a layout fills the viewport. */
function getFitScale({ graph, width, height }: GraphLayout): number {
  return Math.min((graph.maxWidth ?? VIEWPORT_SIZE.width) / width, VIEWPORT_SIZE.height / height);
}

/** Returns the layered layout, in whichever direction fits the viewport better. */
function layOutInLayers(viz: Viz, graph: Graph): GraphLayout {
  const horizontal = computeLayeredLayout(viz, graph, "LR");
  if (getFitScale(horizontal) >= 1) return horizontal;
  const vertical = computeLayeredLayout(viz, graph, "TB");
  return getFitScale(vertical) > getFitScale(horizontal) ? vertical : horizontal;
}

/**
 * Lays out a graph. One with a usual path becomes a flow diagram. Any other gets the first of these that can be read:
 * layers with edge labels, layers without them if it is episodic, and the force-directed layout.
 */
export function computeLayout(viz: Viz, graph: Graph): GraphLayout {
  // The filters can hide every state, and Graphviz then returns no list of nodes at all.
  if (graph.nodes.size === 0) return { graph, width: 0, height: 0, nodes: new Map(), edges: [] };
  if (graph.spine) return computeLayeredLayout(viz, graph, "TB");
  if (graph.hasEdgeLabels) {
    const layout = layOutInLayers(viz, graph);
    if (graph.forceEdgeLabels || getFitScale(layout) >= MIN_READABLE_SCALE) return layout;
  }
  const edges = graph.edges.map((edge) => (edge.isImpossible ? edge : { ...edge, labelLines: [] }));
  const unlabelled = { ...graph, edges, hasEdgeLabels: false };
  if (graph.isEpisodic && graph.nodes.size <= MAX_NAMED_NODES) {
    const layout = layOutInLayers(viz, unlabelled);
    if (getFitScale(layout) >= MIN_READABLE_SCALE) return layout;
  }
  return computeForceLayout(viz, unlabelled);
}
