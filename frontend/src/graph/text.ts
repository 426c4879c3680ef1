/** Measures and wraps the text of nodes. This also runs in the layout worker, so it cannot use the DOM. */

import { QUALIFIED_DESCRIPTION, shortenDescription } from "../format";
import { FONT_SIZE, NODE_RADIUS } from "./geometry";

export const MAX_NAME_LINE_LENGTH = 20;
const MAX_SINGLE_LINE_LENGTH = 24;
const MAX_CIRCLE_TEXT_LENGTH = 3;

const canvasContext = new OffscreenCanvas(1, 1).getContext("2d")!;
// This must match the font in the style sheet, which a worker cannot read.
canvasContext.font = `${FONT_SIZE}px Inter, system-ui, sans-serif`;

/** Returns the width of the longest line. */
export const measureLines = (lines: string[]) =>
  Math.max(...lines.map((line) => canvasContext.measureText(line).width));

/** Splits a state's description into at most two lines, before a qualifier such as "after reward 1". */
export function splitName(name: string): string[] {
  const match = QUALIFIED_DESCRIPTION.exec(name);
  if (!match) return [shortenDescription(name, MAX_SINGLE_LINE_LENGTH)];
  return match.slice(1).map((line) => shortenDescription(line, MAX_NAME_LINE_LENGTH));
}

/** Returns the width of a node: the diameter of a circle if its text is short, or else the width of a pill. */
export function measureNode(lines: string[]): number {
  if (lines.length === 1 && lines[0]!.length <= MAX_CIRCLE_TEXT_LENGTH) return 2 * NODE_RADIUS;
  return Math.max(2 * NODE_RADIUS, Math.ceil(1.1 * measureLines(lines)) + 16);
}
