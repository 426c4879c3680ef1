/** Converts between the text of an experiment's form and its spec, and finds the field that an error concerns. */

import { ApiError } from "../api/errors";
import { splitCommas } from "../format";
import type { FormValues, JsonSchema } from "../forms/jsonSchema";

/** One dimension of a grid: the dotted path of a setting, and its values as comma-separated text. */
export interface Axis {
  setting: string;
  values: string;
}

/** The inputs that the forms for a new grid and for a clone share. */
export interface GridValues {
  name: string;
  seeds: string;
  axes: Axis[];
}

// The experiment sets these fields in each of its runs, so the form does not offer them.
const EXPERIMENT_FIELDS = ["name", "seed", "kind", "version"];

export function omitExperimentFields<Value>(fields: Record<string, Value> = {}): Record<string, Value> {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => !EXPERIMENT_FIELDS.includes(name)));
}

/** Returns the dotted path of every setting in a nested spec, such as "memory.hidden" or "losses.reward". */
export function listSettingPaths(values: FormValues, schema: JsonSchema | undefined, prefix = ""): string[] {
  return Object.entries(values).flatMap(([name, value]) => {
    const field = schema?.properties?.[name];
    const nested = value && typeof value === "object" ? (value as FormValues) : undefined;
    if (!nested && !field?.keys) return [prefix + name];
    const usual = Object.fromEntries((field?.keys ?? []).map((key) => [key, null]));
    return listSettingPaths({ ...usual, ...nested }, field, `${prefix}${name}.`);
  });
}

/** Parses the values of an axis as booleans, numbers or strings. An ID stays a string even if it looks like a number. */
function parseAxisValues({ setting, values }: Axis): unknown[] {
  return splitCommas(values).map((word) => {
    if (setting.endsWith(".id")) return word;
    if (word === "true" || word === "false") return word === "true";
    return Number.isFinite(Number(word)) ? Number(word) : word;
  });
}

const toGrid = (axes: Axis[]) => Object.fromEntries(axes.map((axis) => [axis.setting, parseAxisValues(axis)]));

/** Returns the axes of a grid, or null if some value could not be written as text and read back unchanged. */
export function toAxes(grid: Record<string, unknown[]>): Axis[] | null {
  const axes = Object.entries(grid).map(([setting, values]) => ({ setting, values: values.join(", ") }));
  return JSON.stringify(toGrid(axes)) === JSON.stringify(grid) ? axes : null;
}

/** Formats a count of seeds, or a list of seeds with a comma, which tells the list [3] from a count of 3. */
export function formatSeeds(seeds: number | number[]): string {
  if (typeof seeds === "number") return String(seeds);
  if (seeds.every((seed, index) => seed === index)) return String(seeds.length);
  return seeds.join(", ") + (seeds.length === 1 ? "," : "");
}

/** Returns the fields of an experiment's spec that these inputs set. */
export function toSpecFields({ name, seeds, axes }: GridValues) {
  const parsedSeeds = seeds.includes(",") ? splitCommas(seeds).map(Number) : Number(seeds);
  return { kind: "experiment", name, seeds: parsedSeeds, grid: toGrid(axes) };
}

/**
 * Returns an error whose issues lie under "axes" or "base" if they concern a run's settings. The service validates each
 * variant as a whole, and names the setting only in its message.
 */
export function locateIssues(error: Error | null, axes: Axis[]): Error | null {
  if (!(error instanceof ApiError)) return error;
  const issues = error.issues.map((issue) => {
    const [, , named, message = issue.msg] = issue.msg.match(/^Variant (['"]).*?\1: ([\w.-]+): (.*)/s) ?? [];
    const path = named?.split(".") ?? issue.loc.slice(1).map(String);
    if (path.length === 0 || (!named && ["name", "seeds"].includes(path[0]!))) return issue;
    // The path of an environment's setting includes its kind, and an axis does not.
    const setting = (path[0] === "environment" ? path.toSpliced(1, 1) : path).join(".");
    const axis = axes.find((one) => setting === one.setting || setting === `grid.${one.setting}`);
    return { ...issue, msg: message, loc: axis ? ["axes", axis.setting] : ["base", ...path] };
  });
  return new ApiError(error.status, issues);
}
