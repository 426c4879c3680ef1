/** Near states close together, without labels. Graphviz gives the shape, which is then spread out. */
import type { Graph as VizGraph } from "@viz-js/viz";
import { forceCollide, forceSimulation } from "d3-force";
import { edgeKey, type Graph } from "./edges";
import { loop, LOOP_HEIGHT, nodeWidth, RADIUS, type Layout, type Point, type Ruler } from "./geometry";
import type { Placed } from "./ranked";

const MAX_STATES_BY_STRESS = 150;
const EDGE_LENGTH = 76;
// The least area for each state, as a square's side.
const ROOM = 62;
const BEND = 9;

interface Spot {
  x: number;
  y: number;
  width: number;
}

export function describe(graph: Graph): VizGraph {
  return {
    graphAttributes: { layout: graph.nodes.size <= MAX_STATES_BY_STRESS ? "neato" : "sfdp", splines: "none", overlap: true },
    nodeAttributes: { shape: "point", label: "" },
    directed: false,
    strict: true,
    nodes: [...graph.nodes.keys()].map((node) => ({ name: String(node) })),
    edges: graph.edges.flatMap(({ source, target }) => (source === target ? [] : { tail: String(source), head: String(target) })),
  };
}

export function readLayout(graph: Graph, placed: Placed, widthOf: Ruler): Layout {
  const places = new Map(placed.objects.map(({ name, pos }) => [name, pos!.split(",").map(Number)]));
  const spots = new Map(
    [...graph.nodes].map(([node, text]): [number, Spot] => {
      const [x = 0, y = 0] = places.get(String(node))!;
      return [node, { x, y, width: nodeWidth(text, widthOf) }];
    }),
  );
  const all = [...spots.values()];
  levelled(all);
  spread(all, graph.edges.map(({ source, target }) => distance(spots.get(source)!, spots.get(target)!)));
  const [left, right] = range(all.flatMap(({ x, width }) => [x - width / 2, x + width / 2]));
  const [top, bottom] = range(all.flatMap(({ y }) => [y - RADIUS - LOOP_HEIGHT, y + RADIUS]));
  for (const spot of all) Object.assign(spot, { x: Math.round(spot.x - left), y: Math.round(spot.y - top) });
  const keys = new Set(graph.edges.map(({ source, target }) => edgeKey(source, target)));
  return {
    graph,
    width: right - left,
    height: bottom - top,
    nodes: new Map([...spots].map(([node, { x, y, width }]) => [node, { at: [x, y], width }])),
    edges: graph.edges.map(({ source, target }) => {
      const [from, to] = [spots.get(source)!, spots.get(target)!];
      return source === target ? loop([from.x, from.y]) : arc(from, to, keys.has(edgeKey(target, source)) ? BEND : 0);
    }),
  };
}

const distance = (a: Spot, b: Spot) => Math.hypot(a.x - b.x, a.y - b.y);
const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;
const range = (values: number[]): Point => [Math.min(...values), Math.max(...values)];

/** Turns the longest axis across the page, with the first state on the left. */
function levelled(spots: Spot[]) {
  const [midX, midY] = [mean(spots.map(({ x }) => x)), mean(spots.map(({ y }) => y))];
  const offsets = spots.map(({ x, y }): Point => [x - midX, y - midY]);
  let angle = Math.atan2(mean(offsets.map(([x, y]) => 2 * x * y)), mean(offsets.map(([x, y]) => x * x - y * y))) / 2;
  if (offsets[0]![0] * Math.cos(angle) + offsets[0]![1] * Math.sin(angle) > 0) angle += Math.PI;
  offsets.forEach(([x, y], index) =>
    Object.assign(spots[index]!, { x: x * Math.cos(angle) + y * Math.sin(angle), y: y * Math.cos(angle) - x * Math.sin(angle) }),
  );
}

function spread(spots: Spot[], lengths: number[]) {
  const sorted = lengths.filter(Boolean).toSorted((a, b) => a - b);
  const usual = sorted[Math.floor(sorted.length / 2)] ?? EDGE_LENGTH;
  const extent = Math.sqrt(12 * mean(spots.map(({ x }) => x * x))) || 1;
  const scale = Math.max(EDGE_LENGTH / usual, (ROOM * Math.sqrt(spots.length)) / extent);
  for (const spot of spots) Object.assign(spot, { x: spot.x * scale, y: spot.y * scale });
  const apart = forceCollide<Spot>(({ width }) => width / 2 + 9);
  forceSimulation(spots).stop().force("apart", apart).tick(20);
}

function arc(from: Spot, to: Spot, bend: number): Layout["edges"][number] {
  const sideways = bend / (distance(from, to) || 1);
  const middle: Point = [(from.x + to.x) / 2 - (to.y - from.y) * sideways, (from.y + to.y) / 2 + (to.x - from.x) * sideways];
  return { path: `M${rim(from, middle)}Q${middle.map(Math.round)} ${rim(to, middle)}` };
}

/** Where a node's outline faces a point. */
function rim({ x, y, width }: Spot, [towardsX, towardsY]: Point): Point {
  const [dx, dy] = [towardsX - x, towardsY - y];
  const share = width > 2 * RADIUS ? Math.min(width / 2 / Math.abs(dx), RADIUS / Math.abs(dy)) : RADIUS / Math.hypot(dx, dy);
  return [Math.round(x + dx * Math.min(1, share)), Math.round(y + dy * Math.min(1, share))];
}
