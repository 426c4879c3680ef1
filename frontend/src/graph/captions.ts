/** Places the names of states beside their nodes, like the labels on a map. */

import { clamp } from "../math";
import { FONT_SIZE, GRAPH_MARGIN, NODE_RADIUS, type GraphLayout, type NodeShape, type Point } from "./geometry";
import { measureLines, splitName } from "./text";

/** The font size of captions on the screen, at any zoom. */
export const CAPTION_FONT_SIZE = 11;
export const CAPTION_LINE_HEIGHT = 12;
const CAPTION_GAP = 2;
// On the screen, a caption is this much further from every other node than from its own. The first that fits is used.
const CLEARANCES = [12, 4];
const CAPTION_SPACING = 14;
const MAX_CAPTIONS = 200;

interface Caption {
  state: number;
  lines: string[];
  centre: Point;
  /** The horizontal offset of each line from the centre. */
  shifts: number[];
}

type Box = [left: number, top: number, right: number, bottom: number];

const overlaps = (a: Box, b: Box) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

function boxAround([x, y]: Point, width: number, height: number): Box {
  return [x - width / 2, y - height / 2, x + width / 2, y + height / 2];
}

/** Returns the distance from a box to the outline of a node, which is negative if they overlap. */
export function measureGap([left, top, right, bottom]: Box, { centre: [x, y], width }: NodeShape): number {
  const straight = width / 2 - NODE_RADIUS;
  const dx = Math.max(0, left - x - straight, x - straight - right);
  return Math.hypot(dx, Math.max(0, top - y, y - bottom)) - NODE_RADIUS;
}

/**
 * Greedily places each name at a side or a corner of its node, wherever it is clear of every other node and caption,
 * and so cannot be taken for theirs. A name that fits nowhere is left out, so zooming in reveals more names.
 *
 * @param scale The current zoom. Captions keep their size on the screen, so they shrink in layout units as it grows.
 * @param priorityStates States that are placed first.
 */
export function placeCaptions(layout: GraphLayout, scale: number, priorityStates: number[]): Caption[] {
  const { graph, nodes } = layout;
  const [maxX, maxY] = [layout.width + GRAPH_MARGIN, layout.height + GRAPH_MARGIN];
  const isInside = ([left, top, right, bottom]: Box) =>
    Math.min(left, top) >= -GRAPH_MARGIN && right <= maxX && bottom <= maxY;
  const shapes = [...nodes.values()];
  const occupied: Box[] = [];
  const captions: Caption[] = [];
  for (const state of [...new Set([...priorityStates, ...graph.names.keys()])].slice(0, MAX_CAPTIONS)) {
    const node = nodes.get(state);
    const name = graph.names.get(state);
    if (!node || !name) continue;
    // The number ties a caption to its node, however crowded the graph is.
    const lines = splitName(name).map((line, index) => (index === 0 ? `${graph.nodes.get(state)}: ${line}` : line));
    const width = (measureLines(lines) * CAPTION_FONT_SIZE) / FONT_SIZE / scale;
    const height = (lines.length * CAPTION_LINE_HEIGHT) / scale;
    const [x, y] = node.centre;
    const [dx, dy] = [(node.width + width) / 2 + CAPTION_GAP, NODE_RADIUS + height / 2 + CAPTION_GAP];
    const clampedX = clamp(x, width / 2 - GRAPH_MARGIN, maxX - width / 2);
    const vertical = [dy, -dy].map((offset): Point => [clampedX, y + offset]);
    const horizontal = [dx, -dx].map((offset): Point => [x + offset, y]);
    // A circle leaves its corners free, so a caption there moves in towards it.
    const inset = 0.3 * NODE_RADIUS;
    const corners = [1, -1].flatMap((i) => [1, -1].map((j): Point => [x + j * (dx - inset), y + i * (dy - inset)]));
    const isFree = (point: Point, clearance: number) => {
      const box = boxAround(point, width, height);
      if (!isInside(boxAround(point, width - 1, height)) || occupied.some((other) => overlaps(other, box)))
        return false;
      return shapes.every((other) => other === node || measureGap(box, other) >= CAPTION_GAP + clearance / scale);
    };
    const candidates = [...vertical, ...horizontal, ...corners];
    const [centre] = CLEARANCES.flatMap((clearance) => candidates.filter((point) => isFree(point, clearance)));
    if (!centre) continue;
    occupied.push(boxAround(centre, width + (2 * CAPTION_SPACING) / scale, height + 4 / scale));
    // The lines of a caption beside its node are aligned on the node's side.
    const side = vertical.includes(centre) ? 0 : Math.sign(x - centre[0]);
    const shifts = lines.map((line) => (side * width * (1 - measureLines([line]) / measureLines(lines))) / 2);
    captions.push({ state, lines, centre, shifts });
  }
  return captions;
}
