/** The card of a run's recommended policy. */

import type { MachineResult, RecommendedPolicy } from "../api/types";
import { Card } from "../components/Card";
import { Stat } from "../components/Stat";
import { formatCount, formatValue, joinSentences } from "../format";
import { ControllerSection } from "./ControllerSection";
import { nameMethod } from "./methods";
import { describeOfflinePolicy, OfflineStats } from "./OfflineStats";

/** Shows how the recommended policy was computed, and what it earns. */
export function PolicyCard({ runId, result }: { runId: string; result: MachineResult }) {
  const { policy } = result;
  if (!policy) return null;
  return (
    <Card title="Policy" note={describePolicy(policy, result)}>
      <PolicyStats policy={policy} result={result} />
      <ControllerSection runId={runId} result={result} />
    </Card>
  );
}

function PolicyStats({ policy, result }: { policy: RecommendedPolicy; result: MachineResult }) {
  const { return: mean, discounted_return: discounted, interval, lower_bound: lower, upper_bound: upper } = policy;
  const gamma = `γ = ${result.discount}`;
  return (
    <dl className="stats">
      <Stat label="Method" value={nameMethod(policy.method, policy.model)} />
      <OfflineStats policy={policy} />
      {mean !== null && (
        <Stat
          label="Mean return"
          value={formatValue(mean)}
          detail={interval ? `95% interval: ${interval.map(formatValue).join(" to ")}` : undefined}
        />
      )}
      {discounted !== null && <Stat label={`Discounted return, ${gamma}`} value={formatValue(discounted)} />}
      {lower != null && <Stat label="Lower bound in the model" value={formatValue(lower)} />}
      {upper != null && <Stat label="Upper bound in the model" value={formatValue(upper)} />}
    </dl>
  );
}

function describePolicy(policy: RecommendedPolicy, result: MachineResult): string {
  const limit = result.played_steps ? ` of at most ${formatCount(result.played_steps, "step")}` : "";
  const hasBounds = policy.upper_bound != null;
  return joinSentences(
    policy.return === null ? describeOfflinePolicy(policy) : `The returns are means over real episodes${limit}.`,
    policy.hides_rewards && "It does not see the rewards.",
    hasBounds &&
      `The bounds apply to the discounted return in the learned ${policy.model}, at γ = ${result.discount} with no step limit.`,
    hasBounds &&
      (policy.lower_bound == null
        ? "There, no policy earns more than the upper bound."
        : "There, this policy earns at least the lower bound, and no policy earns more than the upper bound."),
    hasBounds &&
      policy.model === "generator" &&
      result.hidden_states &&
      "The planner grouped the measurements into symbols, so both are estimates.",
  );
}
