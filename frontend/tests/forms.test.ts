import { describe, expect, test } from "vitest";
import { ApiError, findIssue } from "../src/api/errors";
import { formatSeeds, locateIssues, toAxes, toSpecFields } from "../src/experiment/grid";
import { rebase, toUpdate } from "../src/forms/detailsEdit";
import { doesApply, findDefault, getSettingName } from "../src/forms/settings";

describe("an edit of details", () => {
  const base = { name: "Run", tags: "a, b", notes: "First." };

  test("sends only what changed, with the text that it replaces", () => {
    const update = toUpdate({ base, values: { ...base, tags: "b, c", notes: "" } }, ["a", "b", "theirs"]);
    expect(update).toEqual({ notes: "", previous_notes: "First.", add_tags: ["c"], remove_tags: ["a"] });
  });

  test.each([
    ["First. Theirs.", "First. Ours.", "First. Theirs.\n\nOurs."],
    ["Theirs.", "First. Ours.", "Theirs.\n\nFirst. Ours."],
    ["Theirs.", "", "Theirs."],
    ["First.", "Ours.", "Ours."],
  ])("keeps both %s and %s", (theirs, ours, merged) => {
    const edit = rebase({ base, values: { ...base, notes: ours } }, { name: "Renamed", tags: "z", notes: theirs });
    expect(edit.values).toEqual({ name: "Renamed", tags: "a, b", notes: merged });
    expect(Object.keys(toUpdate(edit, ["z"]))).toEqual(merged === theirs ? [] : ["notes", "previous_notes"]);
  });
});

describe("a grid", () => {
  test("is cloned through text only if that changes nothing", () => {
    const grid = { method: ["dqn", "drqn"], "head.huber": [true], "environment.id": ["0123"], tau: [1e-7] };
    for (const seeds of [4, [3], [0, 2]]) {
      const fields = toSpecFields({ name: "", seeds: formatSeeds(seeds), axes: toAxes(grid)! });
      expect([fields.grid, fields.seeds]).toEqual([grid, seeds]);
    }
    for (const value of [null, "1", "a,b", { kind: "coin" }]) expect(toAxes({ x: [value] })).toBeNull();
  });

  test.each([
    [["body"], "Variant 'layout 9': environment.key-door.layout: Too big.", ["axes", "environment.layout"]],
    [["body"], "Variant 'layout 1': memory.hidden: Too big.", ["base", "memory", "hidden"]],
    [["body", "environment", "dataset", "id"], "Too big.", ["base", "environment", "dataset", "id"]],
    [["body", "seeds", "constrained-int"], "Too big.", ["body", "seeds"]],
  ])("marks the field of an issue at %s", (loc, msg, field) => {
    const error = locateIssues(new ApiError(422, [{ loc, msg }]), [{ setting: "environment.layout", values: "9" }]);
    expect(findIssue(error, field)).toBe("Too big.");
  });
});

test("a validation error names the field as the form does, and avoids Python's types", () => {
  const issues = [
    { loc: ["body", "name"], msg: "Input should be a valid string", type: "string_type" },
    { loc: ["body", "num_envs"], msg: "Input should be a valid integer", type: "int_parsing" },
  ];
  expect(new ApiError(422, issues).message).toBe(
    "Name should not be empty. Parallel environments should be a whole number.",
  );
  expect(getSettingName("batch_size", { title: "Batch Size" })).toBe("Batch size");
});

test("a hyperparameter shows the default of the chosen method", () => {
  const description = "The rate. Default: 0.0015 for dqn, drqn; 0.25 for tabular. An example is 1.";
  expect(["drqn", "tabular", "my:Own"].map((x) => findDefault(description, x))).toEqual(["0.0015", "0.25", undefined]);
  expect(["dqn", "my:Own"].map((x) => findDefault("The size. Default: 32.", x))).toEqual(["32", undefined]);
});

test("settings that have no effect do not apply", () => {
  const settings = ["collection.steps", "encoder.hidden", "analysis.discount"];
  const list = (learner: string, isOnLog: boolean) =>
    settings.filter((setting) => doesApply(setting, "machine", { learner }, isOnLog));
  expect([list("rnn", false), list("rnn", true), list("search", true)]).toEqual([
    settings,
    settings.slice(1),
    settings.slice(2),
  ]);
});
