import type { Method, Route } from "../api/client";
import { Waiting } from "../components/Trouble";
import { brief, chance, counted, figure } from "../format";
import { StatePicker } from "./StatePicker";
import { Reached, Stepper, type PanelProps } from "./Stops";

export function PlanPanel({ subject, journey, children }: PanelProps) {
  const { states, view, change, discount } = subject;
  const { data: plan, error } = journey.plan;
  return (
    <>
      <div className="row filters">
        <select aria-label="Planner" value={view.method} onChange={({ target }) => change({ method: target.value as Method, step: null })}>
          <option value="dijkstra">Dijkstra</option>
          <option value="value_iteration">Value iteration</option>
        </select>
        <StatePicker label="Plan's start" empty="The start" states={states} value={view.start} onChange={(start) => change({ start, step: null })} />
        to
        <StatePicker label="Plan's goal" empty="Highest reward" states={states} value={view.goal} onChange={(goal) => change({ goal, step: null })} />
      </div>
      {plan ? <p className="note">{describe(plan, view.goal !== null, discount)}</p> : <Waiting error={error} height={40} />}
      {children}
      {plan && plan.steps.length > 0 && (
        <>
          <Stepper subject={subject} journey={journey} />
          <Reached subject={subject} journey={journey} />
          <ol className="steps" aria-label="Steps of the plan">
            {plan.steps.map(({ action, target }, index) => (
              <li key={index} className="bare">
                <button aria-pressed={journey.place === index + 1} onClick={() => change({ step: index + 1, state: null })}>
                  {action} <small>→ {target ?? "end"}</small>
                </button>
              </li>
            ))}
          </ol>
        </>
      )}
    </>
  );
}

function describe(plan: Route, toGoal: boolean, discount: number): string {
  let text = `${counted(plan.steps.length, "step")} from state ${plan.states[0]}, paying ${brief(plan.reward)}`;
  text += plan.probability === 1 ? "." : ` if all go as planned, which has chance ${chance(plan.probability)}.`;
  if (plan.value === null) return plan.probability === 1 ? text : `${text} Dijkstra treats chance as choice; value iteration does not.`;
  const one = plan.probability === 1 ? "" : " This is one way that its policy can go.";
  return `${text}${one} Its ${toGoal ? "chance of arriving" : "return"} in the machine, with no limit on steps and discounted at γ = ${discount}, is ${figure(plan.value)}.`;
}
