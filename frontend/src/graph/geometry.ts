import type { Graph } from "./edges";

export const RADIUS = 16;
export const FONT_SIZE = 12;
export const LINE_HEIGHT = 14;
export const LOOP_HEIGHT = 16;

export type Point = [x: number, y: number];
export type Ruler = (text: string) => number;

export interface Layout {
  graph: Graph;
  width: number;
  height: number;
  nodes: Map<number, { at: Point; width: number }>;
  /** In the order of the graph's edges. */
  edges: { path: string; label?: Point }[];
}

/** A circle, or a pill where the text needs one. */
export function nodeWidth(text: string, widthOf: Ruler): number {
  return text.length <= 3 ? 2 * RADIUS : Math.max(2 * RADIUS, Math.ceil(1.1 * widthOf(text)) + 10);
}

export function loop([x, y]: Point, label?: Point): Layout["edges"][number] {
  const side = label && label[1] > y ? 1 : -1;
  const [foot, crown] = [y + side * RADIUS * 0.85, y + side * (RADIUS + LOOP_HEIGHT * 1.3)];
  return { path: `M${x - 8},${foot}C${x - 18},${crown} ${x + 18},${crown} ${x + 8},${foot}`, label };
}
