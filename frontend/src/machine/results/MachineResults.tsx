import { isActive } from "../../api/client";
import { useStatistics } from "../../api/runs";
import type { MachineResult, MachineSpec, Run, RunOf, Statistic } from "../../api/types";
import { Banner, Notices } from "../../components/Banner";
import { Card } from "../../components/Card";
import { Loading } from "../../components/Loading";
import { capitalise } from "../../format";
import { PolicyCard } from "../../policy/PolicyCard";
import { CurveCards } from "../../run/CurveCards";
import { StatisticList, SummaryTiles } from "../../run/statistics";
import { VERDICTS } from "../../run/verdicts";
import { GeneratorSection } from "../generator/GeneratorSection";
import { HiddenPlanCard } from "../hidden/HiddenPlanCard";
import { HiddenStates } from "../hidden/HiddenStates";
import { TransitionsTable } from "../TransitionsTable";
import { Workbench } from "../Workbench";
import { NextStep } from "./NextStep";
import { PreliminaryMachineCard } from "./PreliminaryMachineCard";

const STATISTIC_GROUPS = ["returns", "densities", "measures", "bounds"] as const;
// More notices than this start collapsed, because they would push the graph off the screen.
const MAX_EXPANDED_NOTICES = 2;

/** The page of a run that is learning a machine, or that stopped before it had one. */
export function MachineProgress({ run }: { run: Run }) {
  return (
    <>
      {isActive(run) && <PreliminaryMachineCard runId={run.id} />}
      <CurveCards run={run} />
    </>
  );
}

/** The page of a finished run that learned a machine. */
export function MachineResults({ run }: { run: RunOf<MachineSpec, MachineResult> }) {
  const { id, result } = run;
  const { data: statistics, error } = useStatistics(id);
  const { advice } = result.verdict;
  const verdict = statistics ? (
    <VerdictBanner result={result} text={statistics.verdict} />
  ) : (
    <Loading error={error} height={44} />
  );
  if (result.hidden_states) {
    return (
      <>
        {verdict}
        <HiddenStates runId={id} />
        {statistics && <SummaryTiles runId={id} />}
        <PolicyCard runId={id} result={result} />
        <SecondaryResults runId={id} result={result} statistics={statistics?.figures ?? []} />
        <CurveCards run={run} />
      </>
    );
  }
  return (
    <>
      {verdict}
      <Workbench runId={id} result={result} />
      {statistics && <SummaryTiles runId={id} />}
      <PolicyCard runId={id} result={result} />
      {advice?.use === "generator" && <GeneratorSection runId={id} advice={advice} />}
      {statistics && <StatisticCards verdict={result.verdict} statistics={statistics.figures} />}
      <CurveCards run={run} />
    </>
  );
}

function VerdictBanner({ result, text }: { result: MachineResult; text: string | null }) {
  const { outcome } = result.verdict;
  const warnings = result.verdict.warnings.map(({ message }) => message);
  const notes = result.reading?.notes ?? [];
  const numNotices = warnings.length + notes.length;
  const heading = [warnings.length > 0 && "warnings", notes.length > 0 && "notes on the reading"];
  return (
    <Banner tone={VERDICTS[outcome].tone} className="verdict" role={undefined} title={text ?? undefined}>
      <div className="verdict-footer">
        <NextStep result={result} />
        {numNotices > 0 && (
          <details open={outcome === "failed" || numNotices <= MAX_EXPANDED_NOTICES}>
            <summary>{capitalise(heading.filter(Boolean).join(", and "))}</summary>
            <Notices notes={notes} warnings={warnings} />
          </details>
        )}
      </div>
    </Banner>
  );
}

/** What follows the hidden states of a generator of measurements: its losses and returns, and then the machine. */
function SecondaryResults(props: { runId: string; result: MachineResult; statistics: Statistic[] }) {
  const { runId, result } = props;
  const { advice, machine_warnings: warnings = [] } = result.verdict;
  const { loss, returns, machine } = Object.groupBy(props.statistics, ({ group }) => group);
  return (
    <>
      <div className="columns">
        {loss && (
          <Card title="The generator and its rivals">
            <StatisticList statistics={loss} />
          </Card>
        )}
        {result.plan?.hidden_states && <HiddenPlanCard plan={result.plan} states={result.plan.hidden_states} />}
        {returns && (
          <Card title="Returns">
            <StatisticList statistics={returns} />
          </Card>
        )}
      </div>
      <h2 className="section-heading">The machine of symbols</h2>
      <p className="lead">{advice?.message} The states below are the machine's own.</p>
      <Workbench runId={runId} result={result} />
      <Card title="The machine's measures">
        <StatisticList statistics={machine} />
        {warnings.length > 0 && (
          <details>
            <summary>Warnings that apply only to the machine</summary>
            <Notices warnings={warnings.map(({ message }) => message)} />
          </details>
        )}
      </Card>
    </>
  );
}

/** The evidence for the verdict, beside a card for each other group of statistics that the run has. */
function StatisticCards({ verdict, statistics }: { verdict: MachineResult["verdict"]; statistics: Statistic[] }) {
  const byGroup = Object.groupBy(statistics, ({ group }) => group);
  return (
    <div className="columns">
      <Card title="Verdict">
        <h3>The machine and the baselines</h3>
        <StatisticList statistics={byGroup.loss} />
        <h3>Coverage</h3>
        <StatisticList statistics={byGroup.coverage} />
        <TransitionsTable title="Transitions with an uncertain target" transitions={verdict.doubtful_transitions} />
        <TransitionsTable title="Transitions with the widest intervals" transitions={verdict.widest_intervals} />
      </Card>
      <div>
        {STATISTIC_GROUPS.filter((group) => group in byGroup).map((group) => (
          <Card key={group} title={capitalise(group)}>
            <StatisticList statistics={byGroup[group]} />
          </Card>
        ))}
      </div>
    </div>
  );
}
