import { describe, expect, it } from "vitest";
import type { Difference, LogStep, StateSummary } from "../src/api/types";
import { shortenDescription } from "../src/format";
import { explain } from "../src/glossary";
import { toCubicCurves, toHexColour } from "../src/graph/picture";
import { describeExpected, describeStep, formatPlace, shortenTime } from "../src/log/text";
import { describeWhatToWatch } from "../src/machine/DifferenceView";
import { mergeStateRows } from "../src/machine/filters";
import { listEmissions, listMoves, nameByEmissions } from "../src/machine/generator/generatorGraph";
import { makeTransition } from "./machines";

describe("shortenDescription", () => {
  it.each([
    ["Release A or Return ER", "Release A or Return ER"],
    ["T05 Print and send or T06 Determine necessity", "T05 … send or T06 …ssity"],
    ["via ER Registration › ER Triage › CRP", "… › ER Triage › CRP"],
    ["via ER Registration › T02 Check confirmation of receipt", "… › T02 Check…of receipt"],
  ])("never runs two names of %j together", (text, expected) => {
    expect(shortenDescription(text, 24)).toBe(expected);
  });
});

describe("the steps of a log", () => {
  it("gives the position of a symbol in a line of several", () => {
    expect([null, 5002].map((position) => formatPlace({ row: 1, position }))).toEqual(["Row 1", "Row 1, symbol 5,002"]);
  });

  it("names the start, a gap and the ending", () => {
    const start = { is_start: true, action: null, observation: null } as LogStep;
    const ending = { ...start, is_start: false, terminated: true };
    expect([describeStep(start, true), describeStep(start, false), describeStep(ending, false)]).toEqual([
      "Start",
      "After a gap",
      "End",
    ]);
  });

  it("says what was expected, with rewards only where they differ", () => {
    const expected = [
      { observation: "pay", reward: 0, ends: false, probability: 0.998 },
      { observation: null, reward: 0, ends: true, probability: 0.002 },
    ];
    expect(describeExpected({ expected, reward: 0 } as LogStep)).toBe("Expected: pay (>99%), or the end (<1%).");
    expect(describeExpected({ expected, reward: 5 } as LogStep)).toContain(
      "The reward was 5. Expected: pay with reward 0",
    );
  });

  it("drops the fraction of a second, and keeps the time zone", () => {
    expect(["2011-10-11T13:45:40.276+02:00", "12.500"].map(shortenTime)).toEqual([
      "2011-10-11 13:45:40+02:00",
      "12.500",
    ]);
  });
});

describe("a generator", () => {
  const emit = (
    source: number,
    observation: string,
    target: number,
    probability: number,
    action: string | null = null,
  ) => makeTransition(source, target, { action, observation, probability });
  const transitions = [emit(0, "a", 0, 0.5), emit(0, "b", 0, 0.25), emit(0, "a", 1, 0.25), emit(1, "b", 1, 1)];

  it("sums its probabilities over symbols for an edge, and over targets for a symbol", () => {
    expect(listMoves(transitions).filter(({ source }) => source === 0)).toMatchObject([
      { target: 0, observation: "mostly a", probability: 0.75, count: 2 },
      { target: 1, observation: "a", probability: 0.25 },
    ]);
    expect(listEmissions(transitions.slice(0, 3)).map((t) => [t.observation, t.probability])).toEqual([
      ["a", 0.75],
      ["b", 0.25],
    ]);
  });

  it("gives a move no wait", () => {
    const wait = { count: 9, median: 5400, quantiles: [] };
    expect(listMoves([makeTransition(0, 1, { wait })])[0]!.wait).toBeUndefined();
  });

  it("names its states by what sets them apart", () => {
    expect(nameByEmissions(transitions, 3)).toEqual(["emits a (75%)", "emits b (100%)", null]);
    const tiger = [0, 1].flatMap((state) => [
      emit(state, "silence", 0, 1, "open"),
      emit(state, "left", state, state ? 0.15 : 0.85, "listen"),
      emit(state, "right", state, state ? 0.85 : 0.15, "listen"),
    ]);
    expect(nameByEmissions(tiger, 2)).toEqual(["listen, gives left (85%)", "listen, gives right (85%)"]);
  });
});

describe("a picture for PDF and TikZ", () => {
  it("has the same curves as the SVG paths", () => {
    expect(toCubicCurves("M0,0Q3,6 6,0M1,1C2,2 3,3 4,4L5,-5").map((curve) => curve.join(" "))).toEqual([
      "0,0 2,4 4,4 6,0",
      "1,1 2,2 3,3 4,4 4,4 4,4 5,-5",
    ]);
  });

  it("has opaque colours", () => {
    expect([toHexColour("rgb(255, 0, 16)", 1), toHexColour("color(srgb 0 1 0)", 0.2)]).toEqual(["#ff0010", "#ccffcc"]);
  });
});

it("tells a player which outcome to watch for", () => {
  const outcomes = [{ observation: "key", reward: 0.5, ends: false, probabilities: [1, 0] }];
  const difference = { history: { steps: [{ observation: "hall" }] }, outcomes } as Difference;
  expect(describeWhatToWatch(difference, [3, 7])).toBe(
    "Watch whether the last step gives “key, reward 0.5”. Its probability is 1 from state 3, and 0 from state 7. That holds if the earlier steps give “hall”.",
  );
});

it("gives merged states one row of the table", () => {
  const states = ["a", "b", "c"].map(
    (description, id) => ({ id, description, visits: 10, share: 0.25, value: 1 }) as StateSummary,
  );
  expect(mergeStateRows(states, [0, 1, 0])).toMatchObject([
    { id: 0, members: [0, 2], description: "0: a; 2: c", visits: 20, share: 0.5, value: null },
    { id: 1, members: [1], description: "b", value: 1 },
  ]);
});

it("explains a statistic by its name, and tells discounted returns from plain ones", () => {
  expect(explain("Machine: entropy rate")).toBe(explain("Entropy rate"));
  expect(explain("Dijkstra's return, at γ = 0.99")).toContain("γ");
  expect(explain("Dijkstra's return")).not.toContain("γ");
  expect(explain("Value gap within a state (Theorem 4)")).toContain("Zhang et al.");
  expect(explain("Seed")).toBeUndefined();
});
