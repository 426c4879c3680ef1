import { describe, expect, test } from "vitest";
import type { Dataset, Preview, SourceColumn } from "../src/api/types";
import { findHiddenVectors } from "../src/datasets/contents";
import { translateMessage, type Reading } from "../src/datasets/readingOptions";
import { applyRoles, assignRole, copyReading, findNextQuestion, hasSameColumns } from "../src/datasets/roles";

const USUAL_NAMES = ["reward", "case", "done"];

function makeColumns(roles: Record<string, string | null>): SourceColumn[] {
  return Object.entries(roles).map(([name, role]) => ({
    name,
    role,
    cells: [name === "gain" ? "-0.5" : "text"],
    has_usual_name: USUAL_NAMES.includes(name),
  }));
}

/** Makes choices one after another, as the drop-downs would before the service has answered. */
function choose(reported: SourceColumn[], ...choices: [name: string, role: string | null][]): Reading {
  return choices.reduce<Reading>((reading, [name, role]) => {
    const columns = applyRoles(reported, reading);
    return assignRole(
      reading,
      columns,
      columns.find((column) => column.name === name)!,
      role,
    );
  }, {});
}

describe("roles", () => {
  const columns = makeColumns({ a: null, "b, C": null, none: null, reward: "reward", case: "case", done: "done" });

  test("columns are added to an observation, and replace a reward", () => {
    const reading = choose(columns, ["a", "observation"], ["b, C", "observation"], ["none", "reward"]);
    expect(reading).toEqual({ observation: "a,b  C", reward: "NONE" });
    const roles = applyRoles(columns, reading).map(({ role }) => role);
    expect(roles).toEqual(["observation", "observation", "reward", null, "episode", "terminated"]);
  });

  test("an inferred role is turned off, and a mistaken choice is only undone", () => {
    expect(choose(columns, ["case", null], ["done", null])).toEqual({ episode: "none", terminated: "none" });
    expect(choose(columns, ["reward", null], ["reward", "reward"], ["reward", null])).toEqual({ reward: "none" });
    expect(choose(columns, ["a", "worker"], ["a", null])).toEqual({ worker: null });
    expect(choose(columns, ["a", "worker"], ["a", "action"])).toEqual({ worker: null, action: "a" });
  });

  test("each main role is asked for once, among the columns that could have it", () => {
    const unknown = makeColumns({ shown: null, visit: null, gain: null, remark: null });
    const ask = (reading: Reading, askAll = true) => {
      const question = findNextQuestion(applyRoles(unknown, reading), reading, askAll);
      return question && [question.role, ...question.candidates.map(({ name }) => name)];
    };
    expect(ask({}, false)).toEqual(["observation", "shown", "visit", "gain", "remark"]);
    expect(ask({ observation: "shown" }, false)).toBeUndefined();
    expect(ask({ observation: "shown" })).toEqual(["episode", "visit", "gain", "remark"]);
    expect(ask({ observation: "shown", episode: "visit", action: "none" })).toEqual(["reward", "gain"]);
  });
});

test("an earlier dataset lends only the options that suit the new file", () => {
  const dataset = {
    file_name: "may.csv",
    reading: { observation: "shown", reward: "gain", action: "none", encoding: "cp1252", ends: "open", axes: "auto" },
    preview: { columns: makeColumns({ shown: "observation", gain: "reward" }) },
  } as unknown as Dataset;
  const shared = { observation: "shown", action: "none", ends: "open" };
  expect(copyReading(dataset, "june.parquet", makeColumns({ Shown: null }))).toEqual({
    reading: shared,
    lostRoles: ["reward"],
  });
  expect(copyReading(dataset, "june.CSV.gz", []).reading).toEqual({ ...shared, reward: "gain", encoding: "cp1252" });
  expect(hasSameColumns(dataset, makeColumns({ GAIN: null, shown: null }))).toBe(true);
  expect(hasSameColumns(dataset, makeColumns({ shown: null }))).toBe(false);
});

test.each([
  ["If some were truncated, set ends to 'open'.", "If some were truncated, set “Episode ends” to “Truncated”.", 1],
  [
    "Set the option timing to 'before' or 'after'.",
    "Set “Order within a row” to “Observation first” or “Action first”.",
    2,
  ],
  [
    "Name it with the option worker. If not, set it to 'none'.",
    "Name it with the role “Parallel worker”. If not, set it to “No column”.",
    1,
  ],
  ["The column 'a' or 'open' may be the time to 'b'.", "The column 'a' or 'open' may be the time to 'b'.", 0],
])("the message %s speaks of the page's controls", (message, text, numFixes) => {
  const advice = translateMessage(message);
  expect([advice.text, advice.fixes.length]).toEqual([text, numFixes]);
});

test("a probe is offered only for a log that seems to have hidden vectors", () => {
  const find = (...names: string[]) =>
    findHiddenVectors({ columns: names.map((name) => ({ name, role: null })) } as Preview);
  expect([find("hidden[0]"), find("h0", "h1", "h2", "h3"), find("x1", "x2", "remark"), find()]).toEqual([
    "hidden",
    "h",
    undefined,
    undefined,
  ]);
});
