import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { measureGap, placeCaptions } from "../src/graph/captions";
import { GRAPH_MARGIN, NODE_RADIUS, type GraphLayout, type Point } from "../src/graph/geometry";
import { buildVisibleGraph } from "../src/machine/filters";
import { makeChain } from "./machines";

// With its number, each caption has 12 characters, so at a scale of 1 it is 66 units wide and 12 high.
const makeName = (_: unknown, state: number) => "x".repeat(10 - String(state).length);

/** Returns a layout of size 300 by 200 with circular nodes, of which the first `numNamed` have a name. */
function makeLayout(centres: Point[], numNamed = centres.length): GraphLayout {
  const graph = buildVisibleGraph(makeChain(centres.length), { names: Array.from({ length: numNamed }, makeName) });
  const nodes = new Map(centres.map((centre, state) => [state, { centre, width: 2 * NODE_RADIUS, lines: [] }]));
  return { graph, nodes, edges: [], width: 300, height: 200 };
}

const getCentres = (...args: Parameters<typeof placeCaptions>) => placeCaptions(...args).map(({ centre }) => centre);

describe("placeCaptions", () => {
  const [below, above, right, left]: [Point, Point, Point, Point] = [
    [150, 140],
    [150, 60],
    [200, 100],
    [100, 100],
  ];

  it.each([
    { obstacles: [], expected: [[150, 124]] },
    { obstacles: [below], expected: [[150, 76]] },
    { obstacles: [below, above], expected: [[201, 100]] },
    { obstacles: [below, above, right], expected: [[99, 100]] },
    { obstacles: [below, above, right, left], expected: [] },
  ])("takes the first free side when $obstacles.length sides are blocked", ({ obstacles, expected }) => {
    expect(getCentres(makeLayout([[150, 100], ...obstacles], 1), 1, [])).toEqual(expected);
  });

  it("keeps every caption clearly nearer to its own node than to any other, even for a priority state", async () => {
    const centres = fc.array(fc.tuple(fc.nat(300), fc.nat(200)), { minLength: 2, maxLength: 25, size: "max" });
    const property = fc.property(centres, (points) => {
      const layout = makeLayout(points);
      for (const {
        state,
        centre: [x, y],
      } of placeCaptions(layout, 1, [0, 1])) {
        const gaps = [...layout.nodes.values()].map((node) => measureGap([x - 33, y - 6, x + 33, y + 6], node));
        expect(gaps[state]).toBeLessThan(3);
        expect(Math.min(...gaps.toSpliced(state, 1))).toBeGreaterThan(5.9);
      }
    });
    await fc.assert(property);
  });

  it("begins a caption with its state's number", () => {
    expect(placeCaptions(makeLayout([[150, 100]]), 1, [])[0]!.lines).toEqual(["0: xxxxxxxxx"]);
  });

  it("shifts a caption at the border back into the drawing", () => {
    expect(getCentres(makeLayout([[0, 100]]), 1, [])).toEqual([[33 - GRAPH_MARGIN, 124]]);
  });

  it("shows every name of a crowded row only after zooming in", () => {
    const layout = makeLayout([40, 75, 110, 145, 180, 215].map((x) => [x, 100]));
    expect(placeCaptions(layout, 0.5, []).length).toBeLessThan(6);
    expect(placeCaptions(layout, 3, [])).toHaveLength(6);
  });

  it("never lets two captions overlap", async () => {
    const centres = fc.array(fc.tuple(fc.nat(300), fc.nat(200)), { minLength: 1, maxLength: 25, size: "max" });
    const property = fc.property(centres, fc.constantFrom(0.5, 1, 2), (points, scale) => {
      const captions = getCentres(makeLayout(points), scale, []);
      for (const [x, y] of captions) {
        const overlapping = captions.filter(
          (other) => Math.abs(other[0] - x) < 66 / scale && Math.abs(other[1] - y) < 12 / scale,
        );
        expect(overlapping).toHaveLength(1);
      }
    });
    await fc.assert(property);
  });
});
