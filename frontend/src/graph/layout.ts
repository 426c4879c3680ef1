import type { Graph as VizGraph } from "@viz-js/viz";
import type { Edge, Graph } from "./edges";

export const RADIUS = 16;
export const FONT_SIZE = 12;
export const LINE_HEIGHT = 14;

export type Point = [x: number, y: number];

export interface Layout {
  width: number;
  height: number;
  nodes: Map<number, Point>;
  /** In the order of the graph's edges. */
  edges: { path: string; label?: Point }[];
}

/** The parts of Graphviz's JSON that we read. */
export interface Placed {
  bb: string;
  objects: { name: string; pos?: string }[];
  edges?: { id?: string; pos: string; lp?: string }[];
}

const POINTS_AN_INCH = 72;
const LOOP_HEIGHT = 16;
const MAX_STATES_ON_A_CIRCLE = 24;

const isLoop = (edge: Edge) => edge.source === edge.target;
const labelHeight = (edge: Edge) => edge.lines.length * LINE_HEIGHT + 6;

/**
 * Graphviz is given only the size of each label, so users' text never passes through it. It keeps
 * no room for the label of a loop, so that label is a node of its own, beside its state.
 */
export function describe(graph: Graph, widthOf: (line: string) => number): VizGraph {
  const labelWidth = (edge: Edge) => Math.ceil(Math.max(...edge.lines.map(widthOf))) + 8;
  const blank = (edge: Edge) => ({
    html: `<table border="0" cellpadding="0" cellspacing="0"><tr><td width="${labelWidth(edge)}" height="${labelHeight(edge)}"></td></tr></table>`,
  });
  const loops = graph.labelled ? graph.edges.filter(isLoop) : [];
  const unlabelled = graph.nodes.length <= MAX_STATES_ON_A_CIRCLE ? "circo" : "sfdp";
  return {
    graphAttributes: graph.labelled
      ? { layout: "dot", rankdir: "LR", nodesep: 0.2, ranksep: 0.05 }
      : { layout: unlabelled, overlap: "scale", K: 1, oneblock: true },
    nodeAttributes: { shape: "circle", label: "", fixedsize: true, width: inches(2 * RADIUS) },
    edgeAttributes: { arrowsize: 0.7 },
    nodes: graph.nodes.map((node) => ({ name: String(node) })),
    edges: graph.edges.flatMap((edge, index) => {
      const attributes = { id: String(index), ...(graph.labelled && { label: blank(edge) }) };
      return isLoop(edge) ? [] : { tail: String(edge.source), head: String(edge.target), attributes };
    }),
    subgraphs: loops.map((edge) => ({
      graphAttributes: { rank: "same" },
      nodes: [
        {
          name: `loop ${edge.source}`,
          attributes: { shape: "box", width: inches(labelWidth(edge)), height: inches(labelHeight(edge)) },
        },
      ],
      edges: [{ tail: `loop ${edge.source}`, head: String(edge.source), attributes: { weight: 1000 } }],
    })),
  };
}

function inches(points: number): number {
  return points / POINTS_AN_INCH;
}

export function readLayout(graph: Graph, placed: Placed): Layout {
  const [, , width = 0, top = 0] = placed.bb.split(",").map(Number);
  const height = top + LOOP_HEIGHT;
  const point = (text: string): Point => {
    const [x = 0, y = 0] = text.replace("e,", "").split(",").map(Number);
    return [x, height - y];
  };
  const places = new Map(placed.objects.map(({ name, pos }) => [name, pos]));
  const nodes = new Map(graph.nodes.map((node) => [node, point(places.get(String(node))!)]));
  const splines = new Map(placed.edges?.map((spline) => [spline.id, spline]));
  const edges = graph.edges.map((edge, index) => {
    if (isLoop(edge)) {
      const label = places.get(`loop ${edge.source}`);
      return loop(nodes.get(edge.source)!, label ? point(label) : undefined);
    }
    // A spline is the tip of its arrow, then its first point, then Bézier control points.
    const { pos, lp } = splines.get(String(index))!;
    const [tip, first, ...controls] = pos.split(" ").map(point);
    return { path: `M${first}C${controls.join(" ")}L${tip}`, label: lp ? point(lp) : undefined };
  });
  return { width, height, nodes, edges };
}

function loop([x, y]: Point, label: Point | undefined): Layout["edges"][number] {
  const side = label && label[1] > y ? 1 : -1;
  const [foot, crown] = [y + side * RADIUS * 0.85, y + side * (RADIUS + LOOP_HEIGHT * 1.3)];
  return { path: `M${x - 8},${foot}C${x - 18},${crown} ${x + 18},${crown} ${x + 8},${foot}`, label };
}
