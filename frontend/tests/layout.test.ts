import { instance } from "@viz-js/viz";
import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { computeForceLayout } from "../src/graph/forceLayout";
import { NODE_RADIUS, type GraphLayout, type NodeShape, type Point } from "../src/graph/geometry";
import { computeLayeredLayout } from "../src/graph/layeredLayout";
import { computeLayout } from "../src/graph/layout";
import { buildVisibleGraph } from "../src/machine/filters";
import { arbitraryMachine, makeChain, makeMachine, makeTransition } from "./machines";

const viz = await instance();

/** Returns the points of an SVG path, in order. */
function parsePath(path: string): Point[] {
  const pairs = path.split(/[ MCQL]/).filter(Boolean);
  return pairs.map((pair) => pair.split(",").map(Number) as Point);
}

/** Returns whether a point is within a node's bounding box, extended by `tolerance`. */
function touches({ centre, width }: NodeShape, [x, y]: Point, tolerance: number): boolean {
  return Math.abs(x - centre[0]) <= width / 2 + tolerance && Math.abs(y - centre[1]) <= NODE_RADIUS + tolerance;
}

/** Checks that the nodes are inside the layout and do not overlap, and that each edge joins its own two nodes. */
function checkLayout({ graph, nodes, edges, width, height }: GraphLayout) {
  expect([...nodes.keys()]).toEqual([...graph.nodes.keys()]);
  for (const node of nodes.values()) {
    const [x, y] = node.centre;
    const margins = [x - node.width / 2, width - x - node.width / 2, y - NODE_RADIUS, height - y - NODE_RADIUS];
    expect(Math.min(...margins)).toBeGreaterThan(-1);
    const overlapping = [...nodes.values()].filter(
      ({ centre }) => Math.hypot(centre[0] - x, centre[1] - y) < 2 * NODE_RADIUS,
    );
    expect(overlapping).toEqual([node]);
  }
  expect(edges).toHaveLength(graph.edges.length);
  graph.edges.forEach(({ source, target }, index) => {
    const points = parsePath(edges[index]!.path);
    expect(points.flat().every(Number.isFinite)).toBe(true);
    expect(touches(nodes.get(source)!, points[0]!, 3)).toBe(true);
    expect(touches(nodes.get(target)!, points.at(-1)!, 3)).toBe(true);
  });
}

describe("the layered layout", () => {
  it.each([
    ["LR", 0],
    ["TB", 1],
  ] as const)("orders a chain in the direction %s", (direction, axis) => {
    const { nodes } = computeLayeredLayout(viz, buildVisibleGraph(makeChain(4)), direction);
    const coordinates = [...nodes.values()].map(({ centre }) => centre[axis]);
    expect(coordinates).toEqual([...new Set(coordinates)].toSorted((a, b) => a - b));
  });

  it("places every node, edge and label of a random machine", async () => {
    const property = fc.property(arbitraryMachine(8), (machine) => {
      const layout = computeLayeredLayout(viz, buildVisibleGraph(machine, { showLabels: true }), "LR");
      checkLayout(layout);
      expect(layout.edges.filter(({ labelCentre }) => !labelCentre)).toEqual([]);
    });
    await fc.assert(property);
  });
});

describe("the force-directed layout", () => {
  it("lays a short chain horizontally, with the first state on the left", () => {
    const { nodes } = computeForceLayout(viz, buildVisibleGraph(makeChain(2)));
    expect([...nodes.values()].map(({ centre }) => centre)).toEqual([
      [46, 46],
      [122, 46],
    ]);
  });

  it("bends a long chain to about the shape of the viewport", () => {
    const { width, height } = computeForceLayout(viz, buildVisibleGraph(makeChain(40)));
    expect(width / height).toBeGreaterThan(1);
    expect(width / height).toBeLessThan(2);
  });

  it("curves two opposite edges to different sides", () => {
    const machine = makeMachine(2, [makeTransition(0, 1), makeTransition(1, 0)]);
    const { edges } = computeForceLayout(viz, buildVisibleGraph(machine));
    expect(edges.map(({ path }) => parsePath(path)[1])).toEqual([
      [84, 55],
      [84, 37],
    ]);
  });

  it("places every node and edge of a random machine", async () => {
    await fc.assert(
      fc.property(arbitraryMachine(40), (machine) => checkLayout(computeForceLayout(viz, buildVisibleGraph(machine)))),
    );
  });
});

describe("computeLayout", () => {
  it("accepts a graph whose filters hide every state", () => {
    const graph = buildVisibleGraph(makeChain(3), { coverage: 0.5, action: "never taken" });
    expect(computeLayout(viz, graph)).toMatchObject({ nodes: new Map(), edges: [] });
  });

  it("draws an episodic machine in layers from its start to its end, even without labels", () => {
    const transitions = [
      [2, 0],
      [0, 2],
      [0, 1],
      [1, 2],
      [1, null],
    ].map(([source, target]) => makeTransition(source!, target!));
    const { nodes, needsCaptions } = computeLayout(
      viz,
      buildVisibleGraph(makeMachine(3, transitions, [2]), { showLabels: false }),
    );
    expect([...nodes].toSorted(([, a], [, b]) => a.centre[0] - b.centre[0]).map(([node]) => node)).toEqual([
      2, 0, 1, -1,
    ]);
    expect(needsCaptions).toBeUndefined();
  });

  it("keeps the labels of a graph that fits", () => {
    expect(computeLayout(viz, buildVisibleGraph(makeChain(3))).graph.hasEdgeLabels).toBe(true);
  });

  it("drops labels that would be too small to read, unless the user asked for them", () => {
    const graph = buildVisibleGraph(makeChain(15));
    expect(graph.hasEdgeLabels).toBe(true);
    expect(computeLayout(viz, graph).graph.hasEdgeLabels).toBe(false);
    expect(computeLayout(viz, buildVisibleGraph(makeChain(15), { showLabels: true })).graph.hasEdgeLabels).toBe(true);
  });
});
