/** Describes the places and the steps of a scored log. */

import type { LogStep } from "../api/types";
import { formatNumber, formatShort, formatStep } from "../format";
import { formatWholePercent } from "../graph/labels";

/** Names a place in the source file. A line that holds several symbols also needs the symbol's position. */
export function formatPlace({ row, position }: { row: number; position?: number | null }): string {
  return position ? `Row ${formatNumber(row)}, symbol ${formatNumber(position)}` : `Row ${formatNumber(row)}`;
}

/** Describes a step, or the start or the ending of an episode if the step is only that. */
export function describeStep(step: LogStep, isFirst: boolean): string {
  const text = formatStep(step);
  if (step.is_start)
    return `${isFirst ? "Start" : "After a gap"}${step.observation === null ? "" : `: ${step.observation}`}`;
  return step.terminated ? (text ? `${text}, end` : "End") : text;
}

/** Says what the model expected in place of a step. Rewards are given only if they could be the difference. */
export function describeExpected({ expected, reward }: LogStep): string {
  const hasOtherRewards = expected.some((outcome) => outcome.reward !== null && outcome.reward !== reward);
  const outcomes = expected.map(({ observation, ends, probability, ...outcome }) => {
    const name = observation === null ? "the end" : ends ? `${observation} and the end` : observation;
    const rewardText = hasOtherRewards ? ` with reward ${formatShort(outcome.reward ?? 0)}` : "";
    return name + rewardText + (probability === null ? "" : ` (${formatWholePercent(probability)})`);
  });
  const actual = hasOtherRewards ? `The reward was ${formatShort(reward)}. ` : "";
  return outcomes.length > 0 ? `${actual}Expected: ${outcomes.join(", or ")}.` : "";
}

/** Shortens an ISO timestamp to the second. Any other text is kept as it was written. */
export const shortenTime = (time: string) => time.replace(/^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)\.\d+/, "$1 $2");
