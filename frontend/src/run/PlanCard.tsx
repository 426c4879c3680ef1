import type { Plan, Result } from "../api/client";
import { Card } from "../components/Card";
import { Trouble } from "../components/Trouble";
import { brief, chance, counted, sentence } from "../format";
import { Maze } from "./Maze";

export interface Ends {
  start?: number;
  goal?: number;
}

interface Props {
  result: Result;
  plan: Plan | undefined;
  error: Error | null;
  ends: Ends;
  onEnds: (ends: Ends) => void;
}

export function PlanCard({ result, plan, error, ends, onEnds }: Props) {
  const picker = (end: keyof Ends, usual: string) => (
    <select
      aria-label={`Plan's ${end}`}
      value={ends[end] ?? ""}
      onChange={({ target }) =>
        onEnds({ ...ends, [end]: target.value === "" ? undefined : Number(target.value) })
      }
    >
      <option value="">{usual}</option>
      {Array.from({ length: result.states }, (_, state) => (
        <option key={state} value={state}>
          State {state}
        </option>
      ))}
    </select>
  );
  const steps = plan?.steps ?? [];
  const cellOf = (state: number | null) => (state === null ? result.maze?.end : result.maze?.cells[state]);
  const controls = (
    <>
      {picker("start", "The start")} to {picker("goal", "Highest reward")}
    </>
  );
  return (
    <Card title="Dijkstra plan" controls={controls} note={plan && describe(plan)}>
      <Trouble error={error} />
      {!plan && !error && result.omitted.plan && <p>{sentence(result.omitted.plan)}</p>}
      {result.maze && <Maze rows={result.maze.rows} moves={steps.map((step) => [cellOf(step.source), cellOf(step.target)])} />}
      <ol className="steps" aria-label="Steps of the plan">
        {steps.map((step, index) => (
          <li key={index}>
            {step.action} <small>→ {step.target ?? "end"}</small>
          </li>
        ))}
      </ol>
    </Card>
  );
}

function describe(plan: Plan): string {
  const summary = `${counted(plan.steps.length, "step")} from state ${plan.states[0]}, paying ${brief(plan.reward)}`;
  if (plan.probability === 1) return `${summary}.`;
  return `${summary} if all go as planned, which has chance ${chance(plan.probability)}. Dijkstra treats chance as choice; value iteration does not.`;
}
