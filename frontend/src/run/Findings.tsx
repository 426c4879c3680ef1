import type { Result, Run } from "../api/client";
import { Workbench } from "../machine/Workbench";
import { BoundsCard } from "./BoundsCard";
import { CurveCards } from "./CurveCards";
import { LabelCard } from "./LabelCard";
import { MeasuresCard } from "./MeasuresCard";
import { Summary } from "./Summary";
import { VerdictCard } from "./VerdictCard";

/** Everything that a finished run found. */
export function Findings({ run, result }: { run: Run; result: Result }) {
  return (
    <>
      <Summary result={result} />
      <Workbench id={run.id} result={result} />
      <CurveCards run={run} />
      <div className="columns">
        <VerdictCard result={result} />
        <div>
          <MeasuresCard measures={result.measures} />
          {result.bounds && <BoundsCard bounds={result.bounds} />}
          <LabelCard id={run.id} />
        </div>
      </div>
    </>
  );
}
