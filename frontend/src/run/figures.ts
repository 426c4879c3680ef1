import type { Run } from "../api/client";

export function figuresOf({ result }: Run): { states?: number | null; earned?: number | null; warnings?: number } {
  if (!result) return {};
  if (!("kind" in result)) {
    return { states: result.states, earned: result.returns.dijkstra, warnings: result.verdict.warnings.length };
  }
  if (result.kind !== "agent" && result.kind !== "probe") return { warnings: result.warnings.length };
  const { states, mean_return: earned } = result;
  return states === null ? { earned, warnings: result.warnings.length } : { states, earned, warnings: result.warnings.length };
}
