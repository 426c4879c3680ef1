/** A force-directed layout without edge labels, for graphs that are too large for the layered layout. */

import type { Graph as GraphvizInput, Viz } from "@viz-js/viz";
import { forceCollide, forceSimulation } from "d3-force";
import { clamp, extent, mean } from "../math";
import {
  NODE_RADIUS,
  selfLoopPath,
  VIEWPORT_SIZE,
  type EdgeShape,
  type GraphLayout,
  type GraphvizOutput,
  type NodeShape,
  type Point,
} from "./geometry";
import { edgeKey, type Graph } from "./graph";
import { measureNode } from "./text";

// Stress majorisation (neato) gives better shapes, but the multilevel algorithm (sfdp) is faster for large graphs.
const MAX_NEATO_NODES = 150;
const MEDIAN_EDGE_LENGTH = 76;
// Each node gets at least the area of a square with this side.
const MIN_NODE_SPACING = 62;
// Two edges in opposite directions each curve by this much, so that both are visible.
const EDGE_BEND = 9;
const CAPTION_PADDING = 30;
const MAX_VERTICAL_STRETCH = 2.5;
// A graph that is this many times wider than it is high is treated as a chain.
const MIN_CHAIN_ASPECT_RATIO = 4;
const HORSESHOE_ANGLE = 1.7 * Math.PI;

/** A node while it is being positioned. The functions below change `x` and `y` in place, as d3-force does. */
interface Particle {
  x: number;
  y: number;
  width: number;
}

const distance = (a: Particle, b: Particle) => Math.hypot(a.x - b.x, a.y - b.y);

function toGraphvizInput({ nodes, edges }: Graph): GraphvizInput {
  const links = edges.filter(({ source, target }) => source !== target);
  return {
    graphAttributes: { layout: nodes.size <= MAX_NEATO_NODES ? "neato" : "sfdp", splines: "none", overlap: true },
    nodeAttributes: { shape: "point", label: "" },
    directed: false,
    strict: true,
    nodes: [...nodes.keys()].map((node) => ({ name: String(node) })),
    edges: links.map(({ source, target }) => ({ tail: String(source), head: String(target) })),
  };
}

/** Takes the overall shape from Graphviz, then rotates, scales and reshapes it, and pushes overlapping nodes apart. */
export function computeForceLayout(viz: Viz, graph: Graph): GraphLayout {
  const output: GraphvizOutput = JSON.parse(viz.renderString(toGraphvizInput(graph), { format: "json0" }));
  const positions = new Map(output.objects.map(({ name, pos }) => [name, pos!.split(",").map(Number)]));
  const particleByNode = new Map<number, Particle>();
  for (const [node, text] of graph.nodes) {
    const [x = 0, y = 0] = positions.get(String(node))!;
    particleByNode.set(node, { x, y, width: measureNode([text]) });
  }
  const particles = [...particleByNode.values()];
  const edgeLengths = graph.edges.map((edge) =>
    distance(particleByNode.get(edge.source)!, particleByNode.get(edge.target)!),
  );
  alignPrincipalAxis(particles);
  rescale(particles, edgeLengths);
  fillViewport(particles);
  const collision = forceCollide<Particle>(({ width }) => width / 2 + 9);
  forceSimulation(particles).stop().force("collision", collision).tick(20);

  const [left, right] = extent(particles.flatMap(({ x, width }) => [x - width / 2, x + width / 2]));
  const [top, bottom] = extent(particles.flatMap(({ y }) => [y - NODE_RADIUS, y + NODE_RADIUS]));
  const nodes = new Map<number, NodeShape>();
  for (const [node, { x, y, width }] of particleByNode) {
    const centre: Point = [Math.round(x - left + CAPTION_PADDING), Math.round(y - top + CAPTION_PADDING)];
    nodes.set(node, { centre, width, lines: [graph.nodes.get(node)!] });
  }
  const edgeKeys = new Set(graph.edges.map(({ source, target }) => edgeKey(source, target)));
  const edges = graph.edges.map(({ source, target, isImpossible }) => {
    const [from, to] = [nodes.get(source)!, nodes.get(target)!];
    if (isImpossible) return shapeImpossibleEdge(from, to);
    const bend = edgeKeys.has(edgeKey(target, source)) ? EDGE_BEND : 0;
    return { path: source === target ? selfLoopPath(from) : arcPath(from, to, bend) };
  });
  const [width, height] = [right - left + 2 * CAPTION_PADDING, bottom - top + 2 * CAPTION_PADDING];
  return { graph, width, height, nodes, edges, needsCaptions: true };
}

/** Centres the nodes on the origin, and rotates them so that their principal axis is horizontal, first node leftwards. */
function alignPrincipalAxis(particles: Particle[]) {
  const meanX = mean(particles.map(({ x }) => x));
  const meanY = mean(particles.map(({ y }) => y));
  const offsets = particles.map(({ x, y }): Point => [x - meanX, y - meanY]);
  const covariance = mean(offsets.map(([x, y]) => x * y));
  const varianceDifference = mean(offsets.map(([x, y]) => x * x - y * y));
  let angle = Math.atan2(2 * covariance, varianceDifference) / 2;
  const [firstX, firstY] = offsets[0]!;
  if (firstX * Math.cos(angle) + firstY * Math.sin(angle) > 0) angle += Math.PI;
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  offsets.forEach(([x, y], index) => Object.assign(particles[index]!, { x: x * cos + y * sin, y: y * cos - x * sin }));
}

/** Scales centred nodes until the median edge is long enough and each node has enough area. */
function rescale(particles: Particle[], edgeLengths: number[]) {
  const sortedLengths = edgeLengths.filter((length) => length > 0).toSorted((a, b) => a - b);
  const medianLength = sortedLengths[Math.floor(sortedLengths.length / 2)] ?? MEDIAN_EDGE_LENGTH;
  // This is the width of a uniform distribution with the same variance, which outliers affect less than the range.
  const width = Math.sqrt(12 * mean(particles.map(({ x }) => x * x))) || 1;
  const scale = Math.max(MEDIAN_EDGE_LENGTH / medianLength, (MIN_NODE_SPACING * Math.sqrt(particles.length)) / width);
  for (const particle of particles) Object.assign(particle, { x: particle.x * scale, y: particle.y * scale });
}

/** Uses the height of the viewport: a long chain is bent into a horseshoe, and any other flat graph is stretched. */
function fillViewport(particles: Particle[]) {
  const [left, right] = extent(particles.map(({ x }) => x));
  const [top, bottom] = extent(particles.map(({ y }) => y));
  const [width, height] = [right - left, bottom - top || 1];
  const viewportAspectRatio = VIEWPORT_SIZE.width / VIEWPORT_SIZE.height;
  if (width < VIEWPORT_SIZE.width || width / height < MIN_CHAIN_ASPECT_RATIO) {
    const stretch = clamp((0.85 * width) / height / viewportAspectRatio, 1, MAX_VERTICAL_STRETCH);
    for (const particle of particles) particle.y *= stretch;
    return;
  }
  const meanRadius = width / HORSESHOE_ANGLE;
  const thicknessScale = Math.min(1, meanRadius / height / 3);
  for (const particle of particles) {
    const angle = ((particle.x - left) / width - 0.5) * HORSESHOE_ANGLE;
    const radius = meanRadius - (particle.y - (top + bottom) / 2) * thicknessScale;
    Object.assign(particle, { x: viewportAspectRatio * radius * Math.cos(angle), y: radius * Math.sin(angle) });
  }
}

/** Returns the point that lies `bend` to one side of the midpoint between two nodes. */
function findSidePoint({ centre: [x1, y1] }: NodeShape, { centre: [x2, y2] }: NodeShape, bend: number): Point {
  const offset = bend / (Math.hypot(x2 - x1, y2 - y1) || 1);
  return [(x1 + x2) / 2 - (y2 - y1) * offset, (y1 + y2) / 2 + (x2 - x1) * offset];
}

/** Keeps an impossible step clear of any real edge between the same nodes, and gives it a label. */
function shapeImpossibleEdge(from: NodeShape, to: NodeShape): EdgeShape {
  if (from !== to)
    return { path: arcPath(from, to, 5 * EDGE_BEND), labelCentre: findSidePoint(from, to, 4 * EDGE_BEND) };
  const labelCentre: Point = [from.centre[0], from.centre[1] + 2.5 * NODE_RADIUS];
  return { path: selfLoopPath(from, labelCentre), labelCentre };
}

/** Returns a quadratic curve between the outlines of two nodes, with its control point `bend` to one side. */
function arcPath(from: NodeShape, to: NodeShape, bend: number): string {
  const control = findSidePoint(from, to, bend);
  return `M${intersectOutline(from, control)}Q${control.map(Math.round)} ${intersectOutline(to, control)}`;
}

/** Returns where the line from a node's centre to `target` crosses its outline. A pill is treated as a rectangle. */
function intersectOutline({ centre: [x, y], width }: NodeShape, target: Point): Point {
  const [dx, dy] = [target[0] - x, target[1] - y];
  const pillFraction = Math.min(width / 2 / Math.abs(dx), NODE_RADIUS / Math.abs(dy));
  const fraction = Math.min(1, width > 2 * NODE_RADIUS ? pillFraction : NODE_RADIUS / Math.hypot(dx, dy));
  return [Math.round(x + dx * fraction), Math.round(y + dy * fraction)];
}
