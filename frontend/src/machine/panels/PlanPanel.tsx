import type { Plan } from "../../api/types";
import { Card } from "../../components/Card";
import { Select, type Option } from "../../components/inputs";
import { Loading } from "../../components/Loading";
import { formatCount, formatProbability, formatShort, formatValue, joinSentences } from "../../format";
import { useWorkbench } from "../context";
import type { View } from "../view";
import { StateMaze } from "./StateMaze";
import { StateSelect } from "./StateSelect";
import { CurrentStep, TrajectorySlider } from "./trajectoryControls";

const PLANNER_NAMES: Record<Plan["method"], string> = {
  dijkstra: "Dijkstra's algorithm",
  value_iteration: "Value iteration",
  point_based: "Point-based value iteration",
  dqn: "The DQN",
  supported_plan: "The plan within the log's support",
  behaviour_cloning: "The copy of the logged behaviour",
};
const PLANNER_OPTIONS: Option<View["planner"]>[] = [
  [null, "Recommended"],
  ["dijkstra", "Dijkstra"],
  ["value_iteration", "Value iteration"],
];

/** Shows the most probable trajectory of a policy, from a chosen start to a chosen goal. */
export function PlanPanel() {
  const { discount, trajectory, view, setView } = useWorkbench();
  const { data: plan, error } = trajectory.plan;
  const replan = (settings: Partial<View>) => setView({ ...settings, step: null });
  return (
    <Card title="Plan">
      <div className="row filters">
        <Select
          label="Planner"
          options={PLANNER_OPTIONS}
          value={view.planner}
          onChange={(planner) => replan({ planner })}
        />
        <StateSelect
          label="Start state"
          placeholder="Episode start"
          value={view.planStart}
          onChange={(planStart) => replan({ planStart })}
        />
        to
        <StateSelect
          label="Goal state"
          placeholder="Highest return"
          value={view.planGoal}
          onChange={(planGoal) => replan({ planGoal })}
        />
      </div>
      {plan ? (
        <p className="note">{describePlan(plan, view.planGoal !== null, discount)}</p>
      ) : (
        <Loading error={error} height={40} />
      )}
      <StateMaze />
      {plan && plan.steps.length > 0 && (
        <>
          <TrajectorySlider />
          <CurrentStep />
          <ol className="steps" aria-label="Steps of the plan">
            {plan.steps.map(({ action, target }, index) => (
              <li key={index} className="plain">
                <button
                  aria-pressed={trajectory.position === index + 1}
                  onClick={() => setView({ step: index + 1, state: null })}
                >
                  {action} <small>→ {target ?? "end"}</small>
                </button>
              </li>
            ))}
          </ol>
        </>
      )}
    </Card>
  );
}

function describePlan({ method, steps, states, reward, probability, value }: Plan, hasGoal: boolean, discount: number) {
  const caveat =
    method === "dijkstra"
      ? "Dijkstra assumes that it can choose a random outcome, so it is only safe in deterministic systems."
      : "This is the policy's most probable trajectory.";
  const model = method === "point_based" ? "model" : "machine";
  return joinSentences(
    `${PLANNER_NAMES[method]} takes ${formatCount(steps.length, "step")} from state ${states[0]}, for a total reward of ${formatShort(reward)}.`,
    probability < 1 && `Every step goes as planned with probability ${formatProbability(probability)}. ${caveat}`,
    hasGoal && probability === 1 && "In the machine, it always arrives.",
    value !== null &&
      hasGoal &&
      `The planner scores it ${formatValue(value)}. That is not its probability of arriving, because each step of delay multiplies the score by γ = ${discount}.`,
    value !== null &&
      !hasGoal &&
      `Its discounted return in the ${model} is ${formatValue(value)}, at γ = ${discount} with no step limit.`,
  );
}
