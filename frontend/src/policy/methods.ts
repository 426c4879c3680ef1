/** The names of the methods that compute a policy. */

import type { RecommendedPolicy } from "../api/types";

const METHOD_NAMES: Record<RecommendedPolicy["method"], string> = {
  dijkstra: "Dijkstra's algorithm",
  value_iteration: "Value iteration",
  point_based: "Point-based value iteration",
  dqn: "The DQN",
  supported_plan: "A plan within the log's support",
  behaviour_cloning: "A copy of the logged behaviour",
};

/** Names a method. A plan on beliefs is on the generator unless `model` says otherwise. */
export function nameMethod(method: RecommendedPolicy["method"], model?: RecommendedPolicy["model"]): string {
  return METHOD_NAMES[method] + (method === "point_based" ? ` on the ${model ?? "generator"}` : "");
}
