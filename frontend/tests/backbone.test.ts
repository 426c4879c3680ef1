import { instance } from "@viz-js/viz";
import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { Machine, Transition } from "../src/api/types";
import { LINE_HEIGHT, MIN_READABLE_SCALE, VIEWPORT_SIZE, type GraphLayout } from "../src/graph/geometry";
import { edgeKey, END_NODE, listPathNodes } from "../src/graph/graph";
import { computeLayout } from "../src/graph/layout";
import { measureLines } from "../src/graph/text";
import { findUsualPath, selectByCoverage, selectMainPaths, sumCounts } from "../src/machine/backbone";
import { buildVisibleGraph, summarise } from "../src/machine/filters";
import { describeMarks } from "../src/machine/legend";
import { listEdges, makeChain, makeMachine, makeTransition } from "./machines";

const viz = await instance();

const step = (source: number, target: number | null, count: number, observation = `event ${target}`) =>
  makeTransition(source, target, {
    action: null,
    observation: target === null ? null : observation,
    count,
    probability: 0.5,
  });

// The busiest transitions, 0 → 1 and the loop at 3, are joined only by rarer ones.
const PROCESS = makeMachine(5, [
  step(0, 1, 100),
  step(1, 2, 55),
  step(1, 4, 45),
  step(2, 3, 55),
  step(4, 3, 45),
  step(3, 3, 300),
  step(3, null, 100),
]);

/** Generates processes in which a chain leads through every state to the end, with further random transitions. */
const arbitraryProcess = fc.integer({ min: 3, max: 14 }).chain((size) => {
  const [state, count] = [fc.nat(size - 1), fc.integer({ min: 1, max: 500 })];
  const name = fc.constantFrom("CRP", "Release A", "T10 Determine necessity to stop indication");
  const others = fc.array(fc.tuple(state, fc.option(state), count, name), { maxLength: 3 * size, size: "max" });
  const chain = Array.from({ length: size }, (_, source) =>
    step(source, source + 1 < size ? source + 1 : null, source === 0 ? 600 : 400),
  );
  return others.map((list) => makeMachine(size, [...chain, ...list.map((args) => step(...args))]));
});

function findReachable(transitions: Iterable<Transition>, root: number, isReversed: boolean) {
  const pairs = [...transitions].map(({ source, target }) => [source, target ?? END_NODE]);
  const found = new Set([root]);
  for (const node of found)
    for (const pair of pairs) if (pair[Number(isReversed)] === node) found.add(pair[Number(!isReversed)]!);
  return found;
}

function expectConnected(transitions: Set<Transition>) {
  const nodes = new Set([...transitions].flatMap(({ source, target }) => [source, target ?? END_NODE]));
  expect(findReachable(transitions, 0, false)).toEqual(nodes);
  expect(findReachable(transitions, END_NODE, true)).toEqual(nodes);
}

function layOutMainPaths(machine: Machine) {
  const usualPath = findUsualPath(machine)!;
  const summary = { transitions: selectMainPaths(machine, usualPath, null) };
  return computeLayout(viz, buildVisibleGraph(machine, { usualPath, summary }));
}

/** Returns the centre and the size of each node, and of the ink of each label. */
function listBoxes({ graph, nodes, edges }: GraphLayout) {
  const labels = graph.edges.map(({ labelLines }, index) => ({
    centre: edges[index]!.labelCentre!,
    size: [measureLines(labelLines), labelLines.length * LINE_HEIGHT - 3],
  }));
  return [
    ...labels,
    ...[...nodes.values()].map(({ centre, width, radius }) => ({ centre, size: [width, 2 * radius!] })),
  ];
}

describe("findUsualPath", () => {
  it("takes the most frequent step that does not loop", () => {
    expect(listPathNodes(findUsualPath(PROCESS)!)).toEqual([0, 1, 2, 3, END_NODE]);
  });

  it("backs out of a branch that only returns", () => {
    const machine = makeMachine(3, [step(0, 1, 9), step(1, 2, 90), step(2, 1, 90), step(1, null, 9)]);
    expect(listPathNodes(findUsualPath(machine)!)).toEqual([0, 1, END_NODE]);
  });

  it("finds none with actions, without an end, or without a start", () => {
    expect(findUsualPath(makeMachine(2, [makeTransition(0, 1), makeTransition(1, null)]))).toBeUndefined();
    expect(findUsualPath(makeMachine(2, [step(0, 1, 5), step(1, 0, 5)]))).toBeUndefined();
    expect(findUsualPath(makeMachine(2, [step(0, 1, 5), step(1, null, 5)], [0, 1]))).toBeUndefined();
  });
});

describe("a part of a process", () => {
  it("keeps the usual path whole at half of the data", () => {
    const pairs = [...selectByCoverage(PROCESS, 0.5)].map(({ source, target }) => edgeKey(source, target));
    expect(pairs).toEqual(["0>1", "1>2", "2>3", "3>-1", "3>3"]);
  });

  it("reaches its coverage, and leads from the start through every state to the end", async () => {
    const property = fc.property(arbitraryProcess, fc.integer({ min: 1, max: 99 }), (machine, percent) => {
      const selected = selectByCoverage(machine, percent / 100);
      expect(100 * sumCounts(selected)).toBeGreaterThanOrEqual(percent * sumCounts(machine.transitions));
      expectConnected(selected);
      for (const maxStates of [null, 6]) expectConnected(selectMainPaths(machine, findUsualPath(machine)!, maxStates));
    });
    await fc.assert(property);
  });

  it("connects a selected state that it left out", () => {
    const graph = buildVisibleGraph(PROCESS, { coverage: 0.5, expandedStates: [4] });
    expect(listEdges(graph)).toEqual(
      expect.arrayContaining([
        [1, 4],
        [4, 3],
      ]),
    );
  });

  it("says how much it shows, and says nothing of a whole machine", () => {
    expect(buildVisibleGraph(PROCESS, { coverage: 0.5 }).extent).toBe(
      "This shows 4 of 5 states and 5 of 7 transitions, which cover 87.1% of the steps.",
    );
    expect(buildVisibleGraph(PROCESS).extent).toBe("");
  });
});

describe("a flow diagram", () => {
  it("runs down its usual path, with no label over another or over a node", async () => {
    const property = fc.property(arbitraryProcess, (machine) => {
      const layout = layOutMainPaths(machine);
      const heights = layout.graph.spine!.map((node) => layout.nodes.get(node)!.centre[1]);
      expect(heights).toEqual([...new Set(heights)].toSorted((a, b) => a - b));
      const boxes = listBoxes(layout);
      for (const a of boxes) {
        const overlaps = (b: typeof a) =>
          [0, 1].every((axis) => 2 * Math.abs(a.centre[axis]! - b.centre[axis]!) < a.size[axis]! + b.size[axis]!);
        expect(boxes.filter(overlaps)).toEqual([a]);
      }
    });
    await fc.assert(property, { numRuns: 25 });
  });

  it("labels only its usual path if it has very many edges", () => {
    const branches = Array.from({ length: 40 }, (_, n) => [step(1, n + 2, 50), step(n + 2, null, 50)]);
    const machine = makeMachine(42, [step(0, 1, 2000), ...branches.flat()]);
    const countLabels = (showLabels: boolean | null) =>
      buildVisibleGraph(machine, { usualPath: findUsualPath(machine), showLabels }).edges.filter(
        (edge) => edge.labelLines.length > 0,
      ).length;
    expect([null, true, false].map(countLabels)).toEqual([3, 81, 0]);
  });

  it("leaves out the branches that would make it too small to read", () => {
    const branches = Array.from({ length: 30 }, (_, n) => [
      step(1, n + 2, 50, `a long name of event ${n}`),
      step(n + 2, null, 50),
    ]);
    const { width, height, nodes } = layOutMainPaths(makeMachine(32, [step(0, 1, 1500), ...branches.flat()]));
    expect(nodes.size).toBeGreaterThan(4);
    expect(Math.min(VIEWPORT_SIZE.width / width, VIEWPORT_SIZE.height / height)).toBeGreaterThan(MIN_READABLE_SCALE);
  });
});

describe("what was asked for", () => {
  const chain = makeChain(110);
  const plan = chain.transitions.slice(60, 100).map(({ source, target }): [number, number | null] => [source, target]);
  const pathEdges = new Set(plan.map((pair) => edgeKey(...pair)));
  const summary = summarise(chain, undefined, 0, null);

  it.each([{ summary }, { coverage: 0.1 }, { action: "other" }, { focusState: 0 }])(
    "is drawn whole under %o",
    (options) => {
      const graph = buildVisibleGraph(chain, { ...options, requiredEdges: plan });
      expect(describeMarks(graph, pathEdges, "the plan")).toBe("The orange line is the plan.");
    },
  );

  it("is not claimed by the legend if it is missing", () => {
    expect(describeMarks(buildVisibleGraph(chain, { summary }), pathEdges, "the plan")).toBe("");
    expect(describeMarks(buildVisibleGraph(chain, { focusState: 70 }), pathEdges, "the plan")).toContain("the part of");
  });

  it.each([3, 40])("has an edge of its own for an impossible step, among %i states", (size) => {
    const impossibleSteps = [0, 1, null].map((target) => ({ source: 0, target, label: "jump" }));
    const { graph, edges } = computeLayout(viz, buildVisibleGraph(makeChain(size), { impossibleSteps }));
    expect(graph.edges.filter(({ source, target }) => source === 0 && target === 1)).toHaveLength(2);
    expect(graph.edges.slice(-3).map(({ labelLines }) => labelLines)).toEqual(Array(3).fill(["✕ jump"]));
    expect(edges.slice(-3).every(({ labelCentre }) => labelCentre)).toBe(true);
  });
});
