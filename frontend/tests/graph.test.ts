import { describe, expect, it } from "vitest";
import type { Machine, Transition } from "../src/api/types";
import { NODE_RADIUS, selfLoopPath, type NodeShape } from "../src/graph/geometry";
import { END_NODE, mostCommonReward } from "../src/graph/graph";
import { measureNode, splitName } from "../src/graph/text";
import { buildVisibleGraph } from "../src/machine/filters";
import { listEdges, makeChain, makeMachine, makeTransition } from "./machines";

const getLabel = (transitions: Transition[]) => buildVisibleGraph(makeMachine(2, transitions)).edges[0]!.labelLines;

describe("edges", () => {
  it("combines parallel transitions, and keeps the two directions apart", () => {
    const transitions = [makeTransition(0, 1), makeTransition(1, 0), makeTransition(0, 1, { action: "run" })];
    expect(listEdges(buildVisibleGraph(makeMachine(2, transitions)))).toEqual([
      [0, 1],
      [1, 0],
    ]);
  });

  it("gives an edge the traffic of all its transitions", () => {
    const transitions = [makeTransition(0, 1, { count: 3 }), makeTransition(0, 1, { action: "run", count: 4 })];
    expect(buildVisibleGraph(makeMachine(2, transitions)).edges[0]!.traffic).toBe(7);
  });

  it("ends a label with the median wait", () => {
    const wait = { count: 9, median: 5400, quantiles: [] };
    const machine = makeMachine(2, [makeTransition(0, 1, { wait })]);
    const waits = { unit: "seconds" } as Machine["waits"];
    expect(buildVisibleGraph({ ...machine, waits }).edges[0]!.labelLines.at(-1)).toMatch(/ \[1\.5 h\]$/);
    const mostlyFirst = makeMachine(2, [makeTransition(0, 1, { wait, count: 100 })]);
    expect(buildVisibleGraph({ ...mostlyFirst, waits }).edges[0]!.labelLines.at(-1)).toBe("o");
  });

  it("adds the end node only if a transition terminates", () => {
    expect(buildVisibleGraph(makeChain(2)).nodes.has(END_NODE)).toBe(false);
    const graph = buildVisibleGraph(makeMachine(1, [makeTransition(0, null)]));
    expect(graph.nodes.get(END_NODE)).toBe("end");
    expect(listEdges(graph)).toEqual([[0, END_NODE]]);
  });

  it.each([
    { numStates: 15, showLabels: null, hasEdgeLabels: true, canLabelEdges: true },
    { numStates: 15, showLabels: false, hasEdgeLabels: false, canLabelEdges: true },
    { numStates: 16, showLabels: null, hasEdgeLabels: false, canLabelEdges: true },
    { numStates: 64, showLabels: true, hasEdgeLabels: true, canLabelEdges: true },
    { numStates: 65, showLabels: true, hasEdgeLabels: false, canLabelEdges: false },
  ])(
    "decides on labels for $numStates states with showLabels=$showLabels",
    ({ numStates, showLabels, ...expected }) => {
      expect(buildVisibleGraph(makeChain(numStates), { showLabels })).toMatchObject(expected);
    },
  );
});

describe("edge labels", () => {
  it("lists the actions that share an outcome once, in short lines", () => {
    const transitions = ["north", "south", "west"].map((action) => makeTransition(0, 1, { action }));
    expect(getLabel(transitions)).toEqual(["north, south,", "west\u00a0/", "o"]);
  });

  it("shows the three most likely outcomes, and counts the rest", () => {
    const transitions = [0.1, 0.4, 0.05, 0.25, 0.2].map((probability, index) =>
      makeTransition(0, 1, { action: null, observation: `o${index}`, probability }),
    );
    expect(getLabel(transitions)).toEqual(["o1 : 0.400", "o3 : 0.250", "o4 : 0.200", "and 2 more"]);
  });

  it("counts each action's outcomes if an edge has too many to list", () => {
    const opening = ["left", "right"].flatMap((action) =>
      [10, -100].map((reward) => makeTransition(0, 1, { action, reward, probability: 0.5 })),
    );
    const listening = makeTransition(0, 1, { action: "listen", reward: 10, probability: 0.2 });
    expect(getLabel([...opening, listening])).toEqual([
      "left, right\u00a0/",
      "2 outcomes",
      "listen\u00a0/",
      "o : 0.200",
    ]);
  });

  it("shows a reward only if it is not the most common one", () => {
    const transitions = [-0.1, 1, -0.1].map((reward, index) =>
      makeTransition(0, 1, { action: null, observation: `o${index}`, reward }),
    );
    expect(mostCommonReward(transitions)).toBe(-0.1);
    expect(getLabel(transitions)).toEqual(["o0", "o1, reward 1", "o2"]);
  });
});

describe("node text", () => {
  it("breaks a description before its qualifier", () => {
    expect(splitName("(0, 1), after reward 0.5")).toEqual(["(0, 1)", "after reward 0.5"]);
    expect(splitName("(0, 1)")).toEqual(["(0, 1)"]);
  });

  it("uses a circle for a short number, and a pill for longer text", () => {
    expect(measureNode(["123"])).toBe(2 * NODE_RADIUS);
    expect(measureNode(["1", "a long name"])).toBe(Math.ceil(1.1 * 66) + 16);
  });
});

describe("selfLoopPath", () => {
  const node: NodeShape = { centre: [100, 50], width: 60, lines: [] };

  it("is above the node by default", () => {
    expect(selfLoopPath({ ...node, centre: [0, 0] })).toBe("M-8,-14C-18,-35.2 18,-35.2 8,-14");
  });

  it("faces the label, and starts at the end of a pill", () => {
    expect(selfLoopPath(node, [200, 55])).toBe("M128,42C149.2,32 149.2,68 128,58");
    expect(selfLoopPath(node, [95, 150])).toBe("M92,64C82,85.2 118,85.2 108,64");
  });
});
