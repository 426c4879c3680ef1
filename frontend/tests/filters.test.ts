import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { StateSummary } from "../src/api/types";
import { END_NODE, type Graph } from "../src/graph/graph";
import { buildVisibleGraph, findNeighbourhood, searchStates, selectSummaryStates } from "../src/machine/filters";
import { arbitraryMachine, listEdges, makeChain, makeMachine, makeTransition } from "./machines";

// State 0 usually leads to 1 and then to 3, and rarely to 2. The episode terminates from state 3.
const DIAMOND = makeMachine(4, [
  makeTransition(0, 1, { action: "left", observation: "lamp", probability: 0.9, count: 45 }),
  makeTransition(0, 2, { action: "left", probability: 0.1, count: 5 }),
  makeTransition(1, 3, { action: "right", count: 30 }),
  makeTransition(2, 3, { action: "right", count: 4 }),
  makeTransition(3, null, { action: "left", count: 16 }),
]);

const listNodes = (graph: Graph) => [...graph.nodes.values()];

describe("searchStates", () => {
  const descriptions = ["(1, 3)", "(3, 1)", "(0, 0), after key", "(0, 0), before key"];
  const states = descriptions.map(
    (description, id) => ({ id, description, name: id === 0 ? "Home" : null }) as StateSummary,
  );

  it.each([
    ["(1, 3)", [0]],
    ["key AFTER", [2]],
    ["2", [2]],
    ["home", [0]],
    ["lamp", [1]],
    ["nothing", []],
  ])("finds %j", (query, expected) => {
    expect(searchStates(states, DIAMOND, query)).toEqual(new Set(expected));
  });

  it("treats a blank query as no search", () => {
    expect(searchStates(states, DIAMOND, "  ")).toBeUndefined();
  });
});

describe("selectSummaryStates", () => {
  it("grows along the busiest transitions, in either direction", () => {
    expect([...selectSummaryStates(DIAMOND, 0, 3)]).toEqual([0, 1, 3]);
    expect([...selectSummaryStates(DIAMOND, 2, 3)]).toEqual([2, 0, 1]);
  });

  it("has the requested size, and contains every smaller summary", async () => {
    const property = fc.property(arbitraryMachine(20), fc.integer({ min: 1, max: 25 }), (machine, size) => {
      const summary = [...selectSummaryStates(machine, 0, size)];
      expect(summary).toHaveLength(Math.min(size, machine.states.length));
      expect([...selectSummaryStates(machine, 0, size + 1)].slice(0, size)).toEqual(summary);
    });
    await fc.assert(property);
  });
});

describe("findNeighbourhood", () => {
  it("follows transitions in both directions, up to the radius", () => {
    expect(findNeighbourhood(makeChain(9).transitions, 4, 2)).toEqual(new Set([2, 3, 4, 5, 6]));
    expect(findNeighbourhood([], 4, 2)).toEqual(new Set([4]));
  });
});

describe("buildVisibleGraph", () => {
  it("filters transitions by action and by probability, and keeps every state", () => {
    const graph = buildVisibleGraph(DIAMOND, { action: "left", minProbability: 0.5 });
    expect(listEdges(graph)).toEqual([
      [0, 1],
      [3, END_NODE],
    ]);
    expect(listNodes(graph)).toEqual(["0", "1", "2", "3", "end"]);
  });

  it("hides the states that only rare transitions reach, except around a focused state", () => {
    expect(listNodes(buildVisibleGraph(DIAMOND, { coverage: 0.75 }))).toEqual(["0", "1", "3", "end"]);
    expect(listNodes(buildVisibleGraph(DIAMOND, { coverage: 0.75, focusState: 0 }))).toEqual(["0", "1", "2"]);
  });

  it("draws a merged group as one unnamed node, without probabilities", () => {
    const graph = buildVisibleGraph(DIAMOND, { groups: [0, 1, 1, 3], names: ["a", "b", "c", "d"] });
    expect(listNodes(graph)).toEqual(["0", "1 +1", "3", "end"]);
    expect([...graph.names.values()]).toEqual(["a", "d"]);
    expect(graph.edges[0]!.labelLines).toEqual(["left\u00a0/", "lamp", "left\u00a0/", "o"]);
  });

  it("adds an expanded state and its neighbours to a summary", () => {
    const graph = buildVisibleGraph(makeChain(9), { summary: { states: new Set([0, 1]) }, expandedStates: [6] });
    expect(listNodes(graph)).toEqual(["0", "1", "5", "6", "7"]);
  });

  it("marks start states unless every state is one", () => {
    expect(buildVisibleGraph(makeMachine(2, [], [1])).startNodes).toEqual(new Set([1]));
    expect(buildVisibleGraph(makeMachine(2, [], [0, 1])).startNodes.size).toBe(0);
  });

  it("never draws an edge to a hidden node, whatever the filters", async () => {
    const filters = fc.record(
      {
        action: fc.constant("left"),
        minProbability: fc.constant(0.5),
        coverage: fc.constant(0.6),
        focusState: fc.constant(0),
      },
      { requiredKeys: [] },
    );
    const property = fc.property(
      arbitraryMachine(20),
      filters,
      fc.boolean(),
      fc.boolean(),
      (machine, options, isMerged, isSummarised) => {
        const groups = isMerged ? machine.states.map(({ id }) => id - (id % 3)) : undefined;
        const summary = isSummarised ? { states: selectSummaryStates(machine, 0, 5) } : undefined;
        const graph = buildVisibleGraph(machine, { ...options, groups, summary });
        expect([...graph.nodes.keys()]).toEqual(expect.arrayContaining(listEdges(graph).flat()));
      },
    );
    await fc.assert(property);
  });
});
