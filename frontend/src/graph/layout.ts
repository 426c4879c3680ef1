import type { Graph as VizGraph } from "@viz-js/viz";
import type { Graph } from "./edges";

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
  objects: { name: string; pos: string }[];
  edges?: { id: string; pos: string; lp?: string }[];
}

const POINTS_AN_INCH = 72;

/** Graphviz is given only the size of each label, so users' text never passes through it. */
export function describe(graph: Graph, widthOf: (line: string) => number): VizGraph {
  const blank = (lines: string[]) => {
    const [width, height] = [Math.ceil(Math.max(...lines.map(widthOf))) + 8, lines.length * LINE_HEIGHT];
    return {
      html: `<table border="0" cellpadding="0" cellspacing="0"><tr><td width="${width}" height="${height}"></td></tr></table>`,
    };
  };
  return {
    graphAttributes: graph.labelled
      ? { layout: "dot", rankdir: direction(graph), nodesep: 0.2, ranksep: 0.15 }
      : { layout: "sfdp", overlap: "scale", K: 1 },
    nodeAttributes: { shape: "circle", label: "", fixedsize: true, width: (2 * RADIUS) / POINTS_AN_INCH },
    edgeAttributes: { arrowsize: 0.7 },
    nodes: graph.nodes.map((node) => ({ name: String(node) })),
    edges: graph.edges.map((edge, index) => ({
      tail: String(edge.source),
      head: String(edge.target),
      attributes: { id: String(index), ...(graph.labelled && { label: blank(edge.lines) }) },
    })),
  };
}

function direction(_graph: Graph): string {
  return "LR";
}

export function readLayout(placed: Placed): Layout {
  const [, , width = 0, height = 0] = placed.bb.split(",").map(Number);
  const point = (text: string): Point => {
    const [x = 0, y = 0] = text.replace("e,", "").split(",").map(Number);
    return [x, height - y];
  };
  const edges: Layout["edges"] = [];
  for (const edge of placed.edges ?? []) {
    // A spline is the tip of its arrow, then its first point, then Bézier control points.
    const [tip, first, ...controls] = edge.pos.split(" ").map(point);
    edges[Number(edge.id)] = {
      path: `M${first}C${controls.join(" ")}L${tip}`,
      label: edge.lp ? point(edge.lp) : undefined,
    };
  }
  const nodes = new Map(placed.objects.map((node) => [Number(node.name), point(node.pos)]));
  return { width, height, nodes, edges };
}
