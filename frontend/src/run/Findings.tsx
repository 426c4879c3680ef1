import { useState } from "react";
import type { Result, Run } from "../api/client";
import { useMachine, usePlan } from "../api/queries";
import { Trouble } from "../components/Trouble";
import { BoundsCard } from "./BoundsCard";
import { Curves } from "./Curves";
import { HeatmapCard } from "./HeatmapCard";
import { LabelCard } from "./LabelCard";
import { MachineCard } from "./MachineCard";
import { MeasuresCard } from "./MeasuresCard";
import { PlanCard, type Ends } from "./PlanCard";
import { Summary } from "./Summary";
import { VerdictCard } from "./VerdictCard";

/** Everything that a finished run found. */
export function Findings({ run, result }: { run: Run; result: Result }) {
  const machine = useMachine(run.id);
  const [ends, setEnds] = useState<Ends>({});
  const chosen = usePlan(run.id, ends.start, ends.goal);
  const plan = chosen.isEnabled ? chosen.data : (result.plan ?? undefined);
  return (
    <>
      <Summary result={result} />
      <Trouble error={machine.error} />
      {machine.data && <MachineCard machine={machine.data} plan={plan} />}
      <div className="columns">
        {result.data.actions > 0 && (
          <PlanCard result={result} plan={plan} error={chosen.error} ends={ends} onEnds={setEnds} />
        )}
        <HeatmapCard id={run.id} result={result} />
      </div>
      <Curves run={run} />
      <div className="columns">
        <div>
          <VerdictCard result={result} />
          <LabelCard id={run.id} />
        </div>
        <div>
          <MeasuresCard measures={result.measures} />
          {result.bounds && <BoundsCard bounds={result.bounds} />}
        </div>
      </div>
    </>
  );
}
