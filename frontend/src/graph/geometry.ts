/** The sizes and shapes that both layouts share. Lengths are in SVG units, which are pixels at a scale of 1. */

import type { Graph } from "./graph";

export const NODE_RADIUS = 16;
/** The nodes of a flow diagram are smaller, so that a long path fits on the screen. */
export const FLOW_NODE_RADIUS = 9;
export const FONT_SIZE = 12;
export const LINE_HEIGHT = 14;
export const GRAPH_MARGIN = 12;
export const LOOP_HEIGHT = 16;
/** The approximate size of the area that a graph has beside its panels. */
export const VIEWPORT_SIZE = { width: 720, height: 500 };
/** The smallest scale at which edge labels can be read. */
export const MIN_READABLE_SCALE = 0.75;

export type Point = [x: number, y: number];

/** A node that has been placed. It is a circle, or a pill if `width` is greater than the diameter. */
export interface NodeShape {
  centre: Point;
  width: number;
  /** Half of the height. The default is `NODE_RADIUS`. */
  radius?: number;
  lines: string[];
}

export interface EdgeShape {
  /** The `d` attribute of an SVG path. */
  path: string;
  labelCentre?: Point;
}

export interface GraphLayout {
  graph: Graph;
  width: number;
  height: number;
  nodes: Map<number, NodeShape>;
  /** The shape of each edge, in the order of `graph.edges`. */
  edges: EdgeShape[];
  /** Whether the nodes hold only their numbers, so that their names must be placed beside them. */
  needsCaptions?: boolean;
}

/** The parts of Graphviz's JSON output that the layouts read. Points are strings of the form "x,y". */
export interface GraphvizOutput {
  /** The bounding box, as "left,bottom,right,top". */
  bb: string;
  objects: { name: string; pos?: string }[];
  /** For each edge, `pos` is its spline and `lp` is the position of its label. */
  edges?: { id?: string; pos: string; lp?: string }[];
}

/** Returns the SVG path of a self-loop, on the side of the node that faces `labelCentre`, or else above the node. */
export function selfLoopPath(
  { centre: [x, y], width, radius = NODE_RADIUS }: NodeShape,
  labelCentre: Point = [x, y - 1],
): string {
  const [dx, dy] = [labelCentre[0] - x, labelCentre[1] - y];
  const isSideways = Math.abs(dx) > Math.abs(dy);
  const sign = Math.sign(isSideways ? dx : dy);
  const point = (outward: number, along: number) =>
    isSideways ? [x + sign * outward, y + along] : [x + along, y + sign * outward];
  const outline = isSideways ? width / 2 : radius;
  const [base, tip] = [outline - 2, outline + LOOP_HEIGHT * 1.2];
  const [near, far] = [radius / 2, radius + 2];
  return `M${point(base, -near)}C${point(tip, -far)} ${point(tip, far)} ${point(base, near)}`;
}
