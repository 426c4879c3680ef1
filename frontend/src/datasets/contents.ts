/** Describes what an uploaded file contains: a log of episodes, a model, or transitions from several environments. */

import type { Dataset, Preview, Run } from "../api/types";
import { formatCount } from "../format";
import { getChoiceText, getOptionLabel, isSet, type Reading } from "./readingOptions";

const MIN_NUMBERED_COLUMNS = 4;

export interface OwnEnvironment {
  kind: "dataset" | "gymnasium";
  id: string;
}

export const isLog = ({ states, environments }: Preview) => states == null && !environments;

export function describeContents({ states, steps, episodes, environments }: Preview): string {
  if (environments)
    return `${formatCount(steps ?? 0, "transition")} in ${formatCount(environments.count, "environment")}`;
  if (states != null) return `A model with ${formatCount(states, "state")}`;
  return `${formatCount(steps ?? 0, "step")} in ${formatCount(episodes ?? 0, "episode")}`;
}

/** Lists a dataset's format and the reading options that were set. These tell two readings of one file apart. */
export function describeReading({ preview, reading }: Dataset): string {
  const options = Object.entries(reading as Reading).flatMap(([name, value]) =>
    name !== "format" && isSet(value) ? `${getOptionLabel(name)}: ${getChoiceText(name, value)}` : [],
  );
  return [getChoiceText("format", preview.format), ...options].join(" · ");
}

/** Returns the spec of the run that usually comes first on the user's own system, and the label of its button. */
export function getUsualRun(environment: OwnEnvironment, name: string, preview: Preview | null | undefined) {
  const [kind, label] = preview?.environments
    ? ["invariance", "Find its causal features"]
    : ["machine", "Learn its machine"];
  // The service fills in the default of every other setting.
  return { label, spec: { kind, name, environment } as Run["spec"] };
}

/**
 * Returns the name that a log's unused columns share if they seem to hold a hidden vector: they are called "hidden",
 * or there are several with one name and a number.
 */
export function findHiddenVectors(preview: Preview): string | undefined {
  const unused = isLog(preview) ? preview.columns.filter(({ role }) => role === null) : [];
  const groups = Map.groupBy(unused, ({ name }) => name.replace(/[\W_]*\d*\W?$/, "").toLowerCase());
  if (groups.has("hidden")) return "hidden";
  return [...groups].find(([prefix, columns]) => prefix && columns.length >= MIN_NUMBERED_COLUMNS)?.[0];
}
