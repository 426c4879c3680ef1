/** What a log says about the policy that was learned from it. */

import type { RecommendedPolicy } from "../api/types";
import { Stat } from "../components/Stat";
import { formatCount, formatPercent, formatShort, joinSentences } from "../format";

const METHOD_NOTES: Partial<Record<RecommendedPolicy["method"], string>> = {
  supported_plan: "Where the log does not support the plan, it follows the logged behaviour.",
  behaviour_cloning: "The log cannot show that a plan would do better.",
};

/** Shows the predicted return beside the log's own, inside a `<dl>`. It is empty for a played policy. */
export function OfflineStats({ policy: { estimate, interval, offline } }: { policy: RecommendedPolicy }) {
  if (!offline) return null;
  return (
    <>
      <Stat
        label="Predicted return"
        value={estimate == null ? "Unknown" : formatShort(estimate)}
        detail={describeInterval(interval)}
      />
      <Stat
        label="The log's own return"
        value={formatShort(offline.log_return)}
        detail={describeInterval(offline.log_interval)}
      />
      <Stat label="Steps that the log supports" value={formatPercent(Math.floor(1000 * offline.support) / 1000)} />
    </>
  );
}

/** Says how a policy from a log was chosen, and what its predicted return rests on. */
export function describeOfflinePolicy({ method, offline }: RecommendedPolicy): string {
  return joinSentences(
    "This policy comes from the log alone, and has never been played.",
    METHOD_NOTES[method],
    offline &&
      (offline.obstacle
        ? `The log cannot support an estimate of its return. ${offline.obstacle}`
        : `The predicted return is undiscounted, over an episode of up to ${formatCount(Math.round(offline.episode_steps), "step")}. ${offline.assumption}`),
  );
}

function describeInterval(interval: number[] | null | undefined): string | undefined {
  return interval ? `95% interval: ${interval.map(formatShort).join(" to ")}` : undefined;
}
