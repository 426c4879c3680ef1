/** The tables that show what was read from a file. */

import type { Preview } from "../api/types";
import { formatNumber } from "../format";
import { DataTable, type Columns } from "../tables/DataTable";
import { KeyValueTable, type KeyValueRow } from "../tables/KeyValueTable";
import { getChoiceText } from "./readingOptions";

export function FirstStepsTable({ preview }: { preview: Preview }) {
  const { first_steps: steps, actions } = preview;
  if (steps.length === 0) return null;
  const columns: Columns<(typeof steps)[number]> = [
    { header: "Episode", className: "wrap", cell: (step) => step.episode },
    (actions.count > 0 || steps.some((step) => step.action)) && {
      header: "Action",
      className: "wrap",
      cell: (step) => step.action,
    },
    { header: "Observation", className: "wrap", cell: (step) => step.observation },
    (preview.columns.some(({ role }) => role === "reward") || steps.some((step) => step.reward)) && {
      header: "Reward",
      className: "number",
      cell: (step) => step.reward,
    },
    { header: "Terminated", cell: (step) => step.terminated && "yes" },
  ];
  return <DataTable label="First steps" columns={columns} rows={steps} />;
}

/** Formats the number of distinct values in a column, followed by the most common ones. */
function formatVocabulary({ count, commonest }: Preview["actions"]): string {
  if (count === 0) return "None";
  return `${formatNumber(count)}: ${commonest.join(" · ")}${count > commonest.length ? " …" : ""}`;
}

export function PreviewTable({ preview }: { preview: Preview }) {
  const symbols = preview.numbers && !preview.symbols.count ? "Learned by each run" : formatVocabulary(preview.symbols);
  const rows: KeyValueRow[] = [
    ["Format", getChoiceText("format", preview.format)],
    ["States of the model", preview.states],
    ["Discount", preview.discount],
    ["Episodes", preview.episodes],
    ["Terminated episodes", preview.endings],
    ["Steps", preview.steps],
    ["Gaps", preview.gaps || null],
    ["Actions", formatVocabulary(preview.actions)],
    preview.environments ? ["Environments", formatVocabulary(preview.environments)] : ["Symbols", symbols],
    ["Measurements per observation", preview.numbers || null],
  ];
  return <KeyValueTable rows={rows} />;
}
