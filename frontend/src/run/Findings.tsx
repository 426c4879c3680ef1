import type { Result, Run } from "../api/client";
import { Workbench } from "../machine/Workbench";
import { BoundsCard } from "./BoundsCard";
import { CurveCards } from "./CurveCards";
import { GeneratorCard } from "./GeneratorCard";
import { LabelCard } from "./LabelCard";
import { MeasuresCard } from "./MeasuresCard";
import { Summary } from "./Summary";
import { VerdictCard } from "./VerdictCard";

/** Everything that a finished run found. */
export function Findings({ run, result }: { run: Run; result: Result }) {
  return (
    <>
      <Summary result={result} />
      {result.verdict.advice?.use === "generator" && <GeneratorCard id={run.id} advice={result.verdict.advice.message} />}
      <Workbench id={run.id} result={result} />
      <CurveCards run={run} />
      <div className="columns">
        <VerdictCard result={result} />
        <div>
          <MeasuresCard result={result} />
          {result.bounds && <BoundsCard bounds={result.bounds} />}
          <LabelCard id={run.id} hasGenerator={result.verdict.advice?.use === "generator"} />
        </div>
      </div>
    </>
  );
}
