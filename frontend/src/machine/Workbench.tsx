import { useEffect, useMemo } from "react";
import type { Machine, Result, StateList } from "../api/client";
import { useAnalysis, useMachine, useMerges, useStates } from "../api/machines";
import { Trouble, Waiting } from "../components/Trouble";
import { warmUp } from "../graph/useLayout";
import { ActCard } from "./ActCard";
import { GraphCard } from "./GraphCard";
import { HeatmapCard } from "./HeatmapCard";
import { InspectorCard } from "./InspectorCard";
import { useJourney } from "./journey";
import { MergeCard } from "./MergeCard";
import { PairCard } from "./PairCard";
import { useView, type Subject } from "./view";

const MAX_DISCOUNT = 0.999;
const MAX_MERGED = 1000;

interface Props {
  id: string;
  /** An agent's machine has none. */
  result?: Result;
}

/** A machine's linked views. */
export function Workbench({ id, result }: Props) {
  const [{ discount }] = useView();
  const asked = discount !== null && discount >= 0 && discount <= MAX_DISCOUNT ? discount : undefined;
  const [machine, list] = [useMachine(id), useStates(id, asked)];
  useEffect(() => void warmUp(), []);
  if (!machine.data || !list.data) return <Waiting error={machine.error ?? list.error} height={420} />;
  return (
    <>
      <Trouble error={list.error} />
      <Views id={id} result={result} machine={machine.data} list={list.data} asked={asked} />
    </>
  );
}

function Views({ id, result, machine, list, asked }: Props & { machine: Machine; list: StateList; asked: number | undefined }) {
  const [view, change] = useView();
  const { states, maze, discount } = list;
  const actions = useMemo(() => [...new Set(machine.transitions.map(({ action }) => action))], [machine]);
  const rewarded = states[0]!.value !== null;
  const acts = actions[0] !== null;
  const mode = view.mode ?? (acts && !result?.omitted.plan ? "plan" : "play");
  const journey = useJourney({ id, mode, view, states, actions, endCell: result?.maze?.end });
  const known = (state: number | null | undefined) => (state != null && state in states ? state : null);
  // Without rewards, the reward metric is 0 everywhere.
  const metric = view.metric ?? (rewarded ? "reward" : "predictive");
  const { data: analysis } = useAnalysis(id, metric, asked, !list.quick);
  const analysed = list.quick || analysis?.status === "succeeded";
  const subject: Subject = {
    ...{ id, machine, states, maze, actions, rewarded, metric, asked, discount, analysed, analysis, view, change },
    selected: known(view.state ?? journey.stops[journey.place]?.state),
    other: known(view.other),
  };
  const merges = useMerges(id, metric, asked, analysed && states.length <= MAX_MERGED);
  const level = view.merge > 0 ? merges.data?.levels[Math.min(view.merge, merges.data.levels.length - 1)] : undefined;
  return (
    <>
      <GraphCard subject={subject} journey={journey} groups={level?.groups} />
      <div className="columns">
        <InspectorCard subject={subject} />
        <ActCard subject={subject} journey={journey} />
      </div>
      {states.length > 1 && (
        <div className="columns">
          <HeatmapCard subject={subject} result={result} />
          <div>
            <PairCard subject={subject} />
            {states.length <= MAX_MERGED && <MergeCard subject={subject} merges={merges} />}
          </div>
        </div>
      )}
    </>
  );
}
