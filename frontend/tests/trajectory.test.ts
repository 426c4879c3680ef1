import { createLoader } from "nuqs";
import { describe, expect, it } from "vitest";
import type { Difference, Plan, StateSummary } from "../src/api/types";
import { edgeKey, END_NODE } from "../src/graph/graph";
import {
  getImpossibleStep,
  getPath,
  getStepEdgeKey,
  getPosition,
  getTransitionInto,
  planToSteps,
  toEdgeKey,
  traceExperiment,
  traceLog,
} from "../src/machine/trajectory";
import {
  getExperimentPair,
  getExperimentView,
  getRequestedDiscount,
  getRequestedPanel,
  VIEW_PARSERS,
  VIEW_URL_KEYS,
} from "../src/machine/view";
import { makeMachine, makeTransition } from "./machines";

const parseView = createLoader(VIEW_PARSERS, { urlKeys: VIEW_URL_KEYS });

describe("planToSteps", () => {
  it("starts at the plan's first state, and ends in the terminal cell", () => {
    const plan = { states: [0, 1], steps: [makeTransition(0, 1), makeTransition(1, null, { reward: 1 })] } as Plan;
    const states = [{ places: [{ cell: [0, 1] }, { cell: [9, 9] }] }, { places: [] }] as StateSummary[];
    expect(planToSteps(plan, states, [0, 3])).toMatchObject([
      { state: 0, cell: [0, 1] },
      { state: 1, cell: undefined, action: "go" },
      { state: null, cell: [0, 3], reward: 1 },
    ]);
  });
});

describe("getPath", () => {
  it("joins consecutive states, up to the end of the episode", () => {
    expect(getPath([{ state: 0 }, { state: 2 }, { state: null }, { state: 0 }])).toEqual([
      [0, 2],
      [2, null],
    ]);
  });

  it("skips a step from an uncertain state, and a step with probability zero", () => {
    const steps = [{ state: 0, certainty: 0.6 }, { state: 1 }, { state: 2, probability: 0 }, { state: 3 }];
    expect(getPath(steps)).toEqual([[2, 3]]);
  });

  it("draws an impossible step on its own edge, and nothing across a gap", () => {
    const steps = [{ state: 0 }, { state: 1, observation: "jump", impossible: true }, { state: null, is_start: true }];
    expect(getPath(steps)).toEqual([]);
    expect([1, 2].map((index) => getImpossibleStep(steps, index))).toEqual([
      { source: 0, target: 1, label: "jump" },
      undefined,
    ]);
    expect(getStepEdgeKey(steps, 1, undefined)).toBe("0>1!");
  });

  it("follows a log through uncertain states wherever the machine has the transition", () => {
    const machine = makeMachine(3, [makeTransition(1, 2), makeTransition(2, null)]);
    const [doubtful, ending] = [0.6, null].map((certainty) => ({ action: "go", observation: "o", certainty }));
    const steps = [
      { ...doubtful, state: 0 },
      { ...doubtful, state: 1 },
      { ...doubtful, state: 2 },
      { ...ending, state: null },
    ];
    expect(traceLog(machine, steps)).toEqual({
      path: [
        [1, 2],
        [2, null],
      ],
      isWhole: false,
    });
    expect(traceLog(machine, steps.slice(1)).isWhole).toBe(true);
  });

  it("has no current transition at the first step or outside the trajectory", () => {
    const transitions = [-1, 0, 1, 2].map((index) => getTransitionInto([{ state: 4 }, { state: 5 }], index));
    expect(transitions).toEqual([undefined, undefined, [4, 5], undefined]);
  });
});

describe("a distinguishing experiment", () => {
  const machine = makeMachine(3, [
    makeTransition(0, 2, { reward: 1 }),
    makeTransition(0, 1),
    makeTransition(1, 2, { action: "press", observation: "on" }),
    makeTransition(1, null, { action: "press", observation: "off" }),
    makeTransition(1, 1, { action: "wait" }),
  ]);
  const difference = {
    history: { steps: [{ action: "go", observation: "o", reward: 0 }] },
    action: "press",
  } as Difference;

  it("follows its history, and then branches on the outcomes of its action", () => {
    expect(traceExperiment(machine, 0, difference)).toEqual([
      [0, 1],
      [1, 2],
      [1, null],
    ]);
  });

  it("stops where the machine cannot follow the history", () => {
    expect(traceExperiment(machine, 1, difference)).toEqual([]);
  });

  it("is suggested in the Play panel by the indices of its actions", () => {
    expect(getExperimentView(["wait", "press", "go"], 0, difference, [1, 0])).toMatchObject({
      playStart: 0,
      experimentPair: [1, 0],
      suggestedActions: [2, 1],
    });
  });
});

describe("toEdgeKey", () => {
  it("maps both ends to their groups", () => {
    expect(toEdgeKey([1, 3], [0, 0, 2, 2])).toBe(edgeKey(0, 2));
    expect(toEdgeKey([1, null], undefined)).toBe(edgeKey(1, END_NODE));
  });
});

describe("the view in the URL", () => {
  it.each([
    ["plan", "", -1],
    ["plan", "step=99", 2],
    ["plan", "step=0&state=8", 1],
    ["play", "step=0", 2],
    ["replay", "", 0],
    ["state", "step=1", -1],
  ] as const)("finds the current step in the %s panel with %j", (panel, query, position) => {
    expect(getPosition(panel, parseView(query), [{ state: 7 }, { state: 8 }, { state: null }])).toBe(position);
  });

  it.each([
    ["", "state"],
    ["mode=play&other=1", "play"],
    ["log=abc", "log"],
    ["merge=2", "merge"],
    ["other=0", "differ"],
    ["played=0,1", "play"],
    ["goal=0", "plan"],
  ])("opens %j on the %s panel", (query, panel) => {
    expect(getRequestedPanel(parseView(query))).toBe(panel);
  });

  it("opens on the usual path until a state is chosen", () => {
    expect(["", "state=2"].map((query) => getRequestedPanel(parseView(query), true))).toEqual(["usual", "state"]);
  });

  it("remembers the pair of an experiment only while it is suggested and its states exist", () => {
    const pairs = ["script=0&pair=2,1", "pair=2,1", "script=0&pair=2,9"].map((query) =>
      getExperimentPair(parseView(query), 3),
    );
    expect(pairs).toEqual([[2, 1], undefined, undefined]);
  });

  it("ignores a discount that is out of range", () => {
    const discounts = ["0", "0.5", "1", "-1", "x"].map((text) => getRequestedDiscount(parseView(`discount=${text}`)));
    expect(discounts).toEqual([0, 0.5, undefined, undefined, undefined]);
  });

  it("reads every parameter that saved links use", () => {
    const graph = "as=table&find=key&least=0.5&share=0.9&histories=true&most=60&focus=2&labels=false";
    const trajectory = "method=dijkstra&start=1&from=2&script=1,0&luck=3&by=machine&row=4";
    expect(parseView(`${graph}&${trajectory}`)).toMatchObject({
      display: "table",
      search: "key",
      minProbability: 0.5,
      coverage: 0.9,
      nameByHistory: true,
      maxStates: 60,
      focusRadius: 2,
      showLabels: false,
      planner: "dijkstra",
      planStart: 1,
      playStart: 2,
      suggestedActions: [1, 0],
      playSeed: 3,
      logModel: "machine",
      logRow: 4,
    });
  });
});
