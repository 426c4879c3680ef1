/** Reads a graph that is on the page into plain shapes, from which the service writes PDF and TikZ. */

import type { ScreenPicture } from "../api/types";
import type { Point } from "./geometry";

const round = (value: number) => Math.round(10 * value) / 10;
const towards = ([x1, y1]: Point, [x2, y2]: Point, fraction: number): Point => [
  x1 + fraction * (x2 - x1),
  y1 + fraction * (y2 - y1),
];

/** Converts an SVG path of absolute M, L, Q and C commands into curves of cubic segments, one for each M. */
export function toCubicCurves(path: string): Point[][] {
  const curves: Point[][] = [];
  for (const [, command, numbers] of path.matchAll(/([MLQC])([^MLQC]+)/g)) {
    const points = numbers!.split(" ").map((pair) => pair.split(",").map(Number) as Point);
    const [curve, first, last] = [curves.at(-1)!, points[0]!, points.at(-1)!];
    if (command === "M") curves.push(points);
    else if (command === "C") curve.push(...points);
    else if (command === "Q") curve.push(towards(curve.at(-1)!, first, 2 / 3), towards(last, first, 2 / 3), last);
    else curve.push(curve.at(-1)!, curve.at(-1)!, last);
  }
  return curves;
}

/** Converts a computed CSS colour to "#rrggbb", as it looks on white paper at this opacity. */
export function toHexColour(colour: string, opacity: number): string {
  const unit = colour.startsWith("color(") ? 255 : 1;
  const channels = (colour.match(/[\d.]+/g) ?? [0, 0, 0]).slice(0, 3).map((text) => unit * Number(text));
  const bytes = channels.map((value) => Math.round(255 + opacity * (value - 255)));
  return `#${bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

/** Returns the whole of a graph's drawing, whatever part of it is in view, in the colours of the light theme. */
export function readPicture(svg: SVGSVGElement): ScreenPicture {
  const { dataset } = document.documentElement;
  const { theme } = dataset;
  // The browser paints nothing before the theme is restored.
  dataset.theme = "light";
  try {
    return readShapes(svg);
  } finally {
    dataset.theme = theme;
  }
}

function readShapes(svg: SVGSVGElement): ScreenPicture {
  const [left = 0, top = 0, width = 0, height = 0] = svg.dataset.fullViewBox!.split(" ").map(Number);
  const place = ([x, y]: Point): Point => [round(x - left), round(y - top)];
  const getColour = (element: Element, property: "fill" | "stroke") => {
    const style = getComputedStyle(element);
    const opacity = Number(getComputedStyle(element.closest("g")!).opacity) * Number(style[`${property}Opacity`]);
    return toHexColour(style[property], opacity);
  };
  const boxes = [...svg.querySelectorAll("rect")].map((rect) => {
    const box = rect.getBBox();
    const centre = place([box.x + box.width / 2, box.y + box.height / 2]);
    const size: Point = [box.width, box.height];
    return { centre, size, fill: getColour(rect, "fill"), outline: getColour(rect, "stroke") };
  });
  const curves = [...svg.querySelectorAll("g > path")].flatMap((path) => {
    const { strokeWidth, strokeDasharray } = getComputedStyle(path);
    const style = {
      colour: getColour(path, "stroke"),
      width: parseFloat(strokeWidth),
      dashed: strokeDasharray !== "none",
      arrow: path.hasAttribute("marker-end"),
    };
    return toCubicCurves(path.getAttribute("d")!).map((points) => ({ points: points.map(place), ...style }));
  });
  const lines = [...svg.querySelectorAll("tspan")].filter((line) => line.getComputedTextLength() > 0);
  const texts = lines.map((line) => ({
    centre: place([Number(line.getAttribute("x")), Number(line.getAttribute("y"))]),
    text: line.textContent,
    colour: getColour(line, "fill"),
    size: parseFloat(getComputedStyle(line).fontSize),
    width: line.getComputedTextLength(),
  }));
  return { size: [width, height], boxes, curves, texts, caption: svg.dataset.caption ?? "" };
}
