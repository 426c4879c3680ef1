/** A layered layout with room for every edge label, computed by Graphviz's dot (Gansner et al., 1993). */

import type { Graph as GraphvizInput, Viz } from "@viz-js/viz";
import { shortenDescription } from "../format";
import {
  FLOW_NODE_RADIUS,
  LINE_HEIGHT,
  LOOP_HEIGHT,
  NODE_RADIUS,
  selfLoopPath,
  type EdgeShape,
  type GraphLayout,
  type GraphvizOutput,
  type NodeShape,
  type Point,
} from "./geometry";
import { END_NODE, getEdgeKey, type Graph, type GraphEdge } from "./graph";
import { MAX_WRAPPED_STEPS } from "./labels";
import { findBackLinks, findOnPath } from "./layers";
import { measureLines, measureNode, MAX_NAME_LINE_LENGTH, splitName } from "./text";

/** The direction of the layers: left to right, or top to bottom. */
type RankDirection = "LR" | "TB";

const isSelfLoop = (edge: GraphEdge) => edge.source === edge.target;
const getLoopLabelId = (edge: GraphEdge) => `loop ${getEdgeKey(edge)}`;
const toInches = (points: number) => points / 72;

/** Returns the room that a label needs. A long flow diagram fits its one line into the gap that dot leaves between layers. */
function measureLabel({ spine }: Graph, { labelLines }: GraphEdge): Point {
  if (labelLines.length === 0) return [LOOP_HEIGHT, 1];
  const padding = !spine ? 6 : spine.length - 1 > MAX_WRAPPED_STEPS ? 1 - LINE_HEIGHT : -4;
  return [Math.ceil(measureLines(labelLines)) + (spine ? 18 : 8), labelLines.length * LINE_HEIGHT + padding];
}

/** Returns a node's size and its text: its number and its name, in one line for a flow diagram and otherwise in two. */
function shapeNode({ nodes, names, spine }: Graph, node: number): Required<Omit<NodeShape, "centre">> {
  const [number, name] = [nodes.get(node)!, names.get(node)];
  if (spine) {
    const lines = [name ? `${number}: ${shortenDescription(name, MAX_NAME_LINE_LENGTH)}` : number];
    return { lines, radius: FLOW_NODE_RADIUS, width: Math.max(2 * FLOW_NODE_RADIUS + 6, measureLines(lines) + 12) };
  }
  const [first, second] = name ? splitName(name) : [];
  const lines = second ? [`${number}: ${first}`, second] : [number, ...(first ? [first] : [])];
  return { lines, radius: NODE_RADIUS, width: measureNode(lines) };
}

/**
 * Describes a graph to Graphviz. Each label is an empty table of the right size, so Graphviz never parses user text.
 * Graphviz reserves no room for the label of a self-loop, so that label is a node of its own, in its state's layer.
 */
function toGraphvizInput(graph: Graph, rankdir: RankDirection, backEdges: Set<GraphEdge>): GraphvizInput {
  const { spine } = graph;
  const nodes = [...graph.nodes.keys()].map((node) => {
    const { width, radius } = shapeNode(graph, node);
    const shape = width > 2 * radius + 6 ? "box" : "ellipse";
    // Graphviz keeps the edges within a group straight.
    const group = spine?.includes(node) ? "spine" : "";
    return { name: String(node), attributes: { shape, group, width: toInches(width), height: toInches(2 * radius) } };
  });
  const edges = graph.edges.flatMap((edge, id) => {
    if (isSelfLoop(edge)) return [];
    const [width, height] = measureLabel(graph, edge);
    const table = `<table border="0" fixedsize="true" width="${width}" height="${height}" cellpadding="0" cellspacing="0">`;
    const label = { html: `${table}<tr><td></td></tr></table>` };
    const isBack = backEdges.has(edge);
    const [tail, head] = isBack ? [edge.target, edge.source] : [edge.source, edge.target];
    const attributes = { id, label, dir: isBack ? "back" : "forward", weight: findOnPath(edge, spine) >= 0 ? 100 : 1 };
    return { tail: String(tail), head: String(head), attributes };
  });
  const subgraphs: NonNullable<GraphvizInput["subgraphs"]> = graph.edges.filter(isSelfLoop).map((edge) => {
    const [name, [width, height]] = [getLoopLabelId(edge), measureLabel(graph, edge)];
    const attributes = { shape: "box", width: toInches(width), height: toInches(height) };
    const tether = { tail: name, head: String(edge.source), attributes: { weight: 1000 } };
    return { graphAttributes: { rank: "same" }, nodes: [{ name, attributes }], edges: [tether] };
  });
  if (graph.isEpisodic) subgraphs.push({ graphAttributes: { rank: "sink" }, nodes: [{ name: String(END_NODE) }] });
  const ranksep = !graph.hasEdgeLabels ? 0.3 : spine ? 0.02 : 0.05;
  return {
    graphAttributes: { layout: "dot", rankdir, nodesep: spine ? 0.12 : 0.2, ranksep },
    nodeAttributes: { label: "", fixedsize: true },
    edgeAttributes: { arrowsize: spine ? 0.5 : 0.7 },
    nodes,
    edges,
    subgraphs,
  };
}

/** Runs dot, and converts its coordinates, in which y points up, to those of SVG. */
export function computeLayeredLayout(viz: Viz, graph: Graph, direction: RankDirection): GraphLayout {
  const isOrdered = graph.isEpisodic || graph.spine;
  const backEdges = isOrdered ? findBackLinks(graph.edges, graph.startNodes, graph.spine) : new Set<GraphEdge>();
  const input = toGraphvizInput(graph, direction, backEdges);
  const output: GraphvizOutput = JSON.parse(viz.renderString(input, { format: "json0" }));
  const [, , width = 0, top = 0] = output.bb.split(",").map(Number);
  const height = top + (graph.spine ? 0 : LOOP_HEIGHT);
  const parsePoint = (text: string): Point => {
    const [x = 0, y = 0] = text.split(",").slice(-2).map(Number);
    return [x, height - y];
  };
  const positions = new Map(output.objects.map(({ name, pos }) => [name, pos]));
  const nodes = new Map<number, NodeShape>();
  for (const node of graph.nodes.keys()) {
    nodes.set(node, { centre: parsePoint(positions.get(String(node))!), ...shapeNode(graph, node) });
  }
  const splines = new Map(output.edges?.map((spline) => [spline.id, spline]));
  const edges = graph.edges.map((edge, index): EdgeShape => {
    if (isSelfLoop(edge)) {
      const labelCentre = parsePoint(positions.get(getLoopLabelId(edge))!);
      return { path: selfLoopPath(nodes.get(edge.source)!, labelCentre), labelCentre };
    }
    // A spline lists the tip of its arrow, and then its Bézier control points from its tail to its head.
    const { pos, lp } = splines.get(String(index))!;
    const [tip, ...points] = pos.split(" ").map(parsePoint);
    const [start, ...controls] = backEdges.has(edge) ? points.toReversed() : points;
    return { path: `M${start}C${controls.join(" ")}L${tip}`, labelCentre: lp ? parsePoint(lp) : undefined };
  });
  return { graph, width, height, nodes, edges };
}
