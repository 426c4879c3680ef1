/** Converts between the role that the page shows for each column and the reading options, which name columns by role. */

import type { Dataset, SourceColumn } from "../api/types";
import { isRole, isSet, NO_COLUMN, ROLE_NAMES, type Reading } from "./readingOptions";

type Column = Pick<SourceColumn, "name" | "role">;

const MULTI_COLUMN_ROLES = ["observation", "next_observation", "action", "episode", "worker", "time"];
// The readers infer these roles from a column's name, and another role's option overrides them.
const OPTION_OF_INFERRED_ROLE: Record<string, string> = { case: "episode", done: "terminated" };
// These options describe one kind of file, and not the log in it.
const FILE_OPTIONS = ["format", "encoding", "sheet"];

/** Returns a name without case, spaces and punctuation, which is how the readers match it. */
const normalise = (name: string) => name.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "") || name.trim();

/** Returns the columns that the value of a role's option names. */
export function findNamedColumns<Item extends Column>(value: string, columns: Item[]): Item[] {
  if (value === NO_COLUMN) return [];
  const find = (name: string) =>
    columns.find((column) => column.name === name.trim()) ??
    columns.find((column) => normalise(column.name) === normalise(name));
  const names = columns.some(({ name }) => name === value) ? [value] : value.split(",");
  const named = names.flatMap((name) => find(name) ?? []);
  const whole = find(value);
  return named.length === 0 && whole ? [whole] : named;
}

/** Returns the value of an option that names these columns. The readers ignore case and punctuation in a name. */
function joinNames(names: string[]): string {
  const value = names.length === 1 ? names[0]! : names.map((name) => name.replaceAll(",", " ")).join(",");
  return value === NO_COLUMN || value === "auto" ? value.toUpperCase() : value;
}

/** Applies the options to the roles that the service reported, which may have been for earlier options. */
export function applyRoles<Item extends Column>(columns: Item[], reading: Reading): Item[] {
  const roles = new Map(columns.map((x) => [x, x.role && (OPTION_OF_INFERRED_ROLE[x.role] ?? x.role)]));
  for (const role of Object.keys(ROLE_NAMES)) {
    const value = reading[role];
    const named = value ? findNamedColumns(value, columns) : [];
    // An option that names no column here may name a list, whose parts only the service knows.
    if (named.length === 0 && value !== NO_COLUMN) continue;
    for (const column of columns) if (roles.get(column) === role) roles.set(column, null);
    for (const column of named) roles.set(column, role);
  }
  return columns.map((column) => ({ ...column, role: roles.get(column) ?? null }));
}

/**
 * Returns the options after a column has been given a role, or no role. `columns` come from `applyRoles`.
 *
 * A role that loses its last column is turned off only if the column would otherwise get it back. Turning a role off
 * also turns off the readers' checks for it, such as the search for a column that separates episodes.
 */
export function assignRole(reading: Reading, columns: SourceColumn[], column: SourceColumn, role: string | null) {
  const listOthers = (shared: string) => columns.filter((x) => x !== column && x.role === shared).map((x) => x.name);
  const changed = { ...reading };
  if (column.role && isRole(column.role)) {
    const others = listOthers(column.role);
    const wouldReturn = role === null && (column.has_usual_name || !reading[column.role]);
    changed[column.role] = others.length > 0 ? joinNames(others) : wouldReturn ? NO_COLUMN : null;
  }
  if (role) changed[role] = joinNames([...(MULTI_COLUMN_ROLES.includes(role) ? listOthers(role) : []), column.name]);
  return changed;
}

const QUESTIONS = [
  { role: "observation", text: "Which column holds the observation: the event, symbol or measurement to predict?" },
  { role: "episode", text: "Which column says which episode, case or session a row belongs to?" },
  { role: "action", text: "Which column holds the action, or the input to the system?" },
  { role: "reward", text: "Which column holds the reward?" },
];

/**
 * Returns the next of the main roles that has no column yet, with the columns that could have it. The observation is
 * always asked for. The other roles are optional, and are asked for only with `askAll`.
 */
export function findNextQuestion(columns: SourceColumn[], reading: Reading, askAll: boolean) {
  const hasRole = (...roles: string[]) => columns.some((column) => roles.includes(column.role ?? ""));
  if (hasRole("environment", "variable")) return undefined;
  const isNumeric = ({ cells }: SourceColumn) => cells.length === 0 || cells.some((x) => /^[-+−.]*\d/.test(x ?? "0"));
  for (const { role, text } of QUESTIONS) {
    const isOpen = role === "observation" || (askAll && !reading[role]);
    const isImplied = role === "episode" && hasRole("worker", "first", "last", "terminated", "truncated");
    const candidates = columns.filter((x) => x.name && !x.role && (role !== "reward" || isNumeric(x)));
    if (isOpen && !hasRole(role) && !isImplied && candidates.length > 0) return { role, text, candidates };
  }
  return undefined;
}

/**
 * Returns the options of an earlier dataset that suit another file, and the roles that had to be left out because that
 * file lacks their columns. A file whose columns are unknown gets every role.
 */
export function copyReading(dataset: Dataset, fileName: string, columns: Column[]) {
  const getSuffix = (name: string) =>
    name
      .toLowerCase()
      .replace(/\.gz$/, "")
      .match(/\.\w+$/)?.[0];
  const isSameType = getSuffix(fileName) === getSuffix(dataset.file_name);
  const names = new Set(columns.map(({ name }) => normalise(name)));
  const hasColumns = (role: string) =>
    names.size === 0 || dataset.preview.columns.every((x) => x.role !== role || names.has(normalise(x.name)));
  const options = Object.entries(dataset.reading as Reading).filter(
    ([name, value]) => isSet(value) && (isSameType || !FILE_OPTIONS.includes(name)),
  );
  const lostRoles = options.map(([name]) => name).filter((name) => isRole(name) && !hasColumns(name));
  const reading: Reading = Object.fromEntries(options.filter(([name]) => !lostRoles.includes(name)));
  return { reading, lostRoles };
}

/** Returns whether a dataset was read from a file with just these columns, in any order. */
export function hasSameColumns({ preview }: Dataset, columns: Column[]): boolean {
  const toKey = (list: Column[]) => String(list.flatMap(({ name }) => (name ? normalise(name) : [])).toSorted());
  return columns.length > 0 && toKey(preview.columns) === toKey(columns);
}
