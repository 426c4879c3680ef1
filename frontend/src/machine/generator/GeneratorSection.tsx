/** Shows a generator of symbols (a hidden Markov model or a context model) in a run that recommends one. */

import { useEffect, useMemo, useRef, useState } from "react";
import { useGeneratorGraph } from "../../api/machines";
import type { GeneratorGraph, MachineResult, Transition } from "../../api/types";
import { Card } from "../../components/Card";
import { Select } from "../../components/inputs";
import { Loading } from "../../components/Loading";
import { formatCount, formatProbability, formatShort, joinSentences, shortenDescription } from "../../format";
import { edgeKey, mostCommonReward } from "../../graph/graph";
import { MachineGraph } from "../../graph/MachineGraph";
import { useLayout } from "../../graph/useLayout";
import { DataTable, type Columns } from "../../tables/DataTable";
import { findUsualPath } from "../backbone";
import { buildVisibleGraph, needsSummary, summarise } from "../filters";
import { describeMarks, describeNotation } from "../legend";
import { SummaryButtons } from "../SummaryButtons";
import { BeliefsCard } from "./BeliefsCard";
import { GeneratorDistancesCard } from "./GeneratorDistancesCard";
import { listEmissions, listMoves, nameByEmissions } from "./generatorGraph";

const MAX_LISTED_OUTCOMES = 30;

type Advice = NonNullable<MachineResult["verdict"]["advice"]>;

/** Returns a ref, and whether its element has been on the screen. */
function useHasBeenSeen() {
  const ref = useRef<HTMLDivElement>(null);
  const [isSeen, setIsSeen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => entries.some((x) => x.isIntersecting) && setIsSeen(true));
    observer.observe(ref.current!);
    return () => observer.disconnect();
  }, []);
  return [ref, isSeen] as const;
}

/** A generator can be far larger than its machine, so it is fetched only when the user scrolls to it. */
export function GeneratorSection({ runId, advice }: { runId: string; advice: Advice }) {
  const [ref, isSeen] = useHasBeenSeen();
  const { data: generator, error } = useGeneratorGraph(runId, isSeen);
  const [selected, setSelected] = useState(0);
  const names = useMemo(
    () => (generator ? nameByEmissions(generator.transitions, generator.states.length) : []),
    [generator],
  );
  const isHidden = advice.form === "hidden_markov";
  const explanation = isHidden
    ? "Its states are hidden: the history shows only how likely each one is."
    : `Its ${formatCount(advice.hidden_states, "state")} are recent histories.`;
  const props = generator && { generator, names, selected, onSelect: setSelected };
  return (
    <div id="generator" ref={ref}>
      <div className="workbench">
        <Card title="Generator" note={`${advice.message} ${explanation}`}>
          {props ? <GeneratorDrawing {...props} /> : isSeen && <Loading error={error} height={320} />}
        </Card>
        <div className="panels">{props && <EmissionsCard {...props} />}</div>
      </div>
      {isHidden && (
        <div className="columns">
          <BeliefsCard runId={runId} hiddenNames={names} />
          <GeneratorDistancesCard
            runId={runId}
            numStates={advice.hidden_states}
            selected={selected}
            onSelect={setSelected}
          />
        </div>
      )}
    </div>
  );
}

interface Props {
  generator: GeneratorGraph;
  names: (string | null)[];
  selected: number;
  onSelect: (state: number) => void;
}

function GeneratorDrawing({ generator, names, selected, onSelect }: Props) {
  const [maxStates, setMaxStates] = useState<number | null>(null);
  const model = useMemo(() => ({ ...generator, transitions: listMoves(generator.transitions) }), [generator]);
  const usualPath = useMemo(() => findUsualPath(model), [model]);
  const summary = useMemo(() => summarise(model, usualPath, 0, maxStates), [model, usualPath, maxStates]);
  const graph = useMemo(
    () => buildVisibleGraph(model, { summary, usualPath, descriptions: names }),
    [model, summary, usualPath, names],
  );
  const layoutState = useLayout(graph);
  const pathEdges = new Set(usualPath?.map(({ source, target }) => edgeKey(source, target)));
  const marks = joinSentences(describeMarks(graph, pathEdges, "the usual path"), graph.extent);
  const notation = joinSentences(
    describeNotation(typeof layoutState.layout === "object" ? layoutState.layout.graph : graph, {
      hasActions: model.transitions.some(({ action }) => action !== null),
      defaultReward: mostCommonReward(model.transitions),
    }),
    "A probability is that of the move, whatever it emits. Moves that the data never made are left out.",
  );
  return (
    <>
      <p className="note legend">
        {marks}{" "}
        {needsSummary(model, usualPath) && (
          <SummaryButtons
            numShown={summary ? graph.numStates : null}
            numStates={model.states.length}
            isDefault={maxStates === null}
            onChange={setMaxStates}
          />
        )}
      </p>
      <MachineGraph
        {...layoutState}
        highlights={{ selected, pathEdges }}
        caption={joinSentences(marks, notation)}
        getTooltip={(state) => `Hidden state ${state}: ${names[state] ?? "never visited"}`}
        onSelect={(state) => state !== null && onSelect(state)}
      />
      <p className="note">{notation} The Export menu offers the whole generator in several formats.</p>
    </>
  );
}

function EmissionsCard({ generator: { transitions }, names, selected, onSelect }: Props) {
  const outcomes = listEmissions(transitions.filter(({ source }) => source === selected));
  const columns: Columns<Transition> = [
    { header: "Observation", className: "wrap", cell: ({ observation }) => observation ?? "stop" },
    transitions.some(({ reward }) => reward) && {
      header: "Reward",
      className: "number",
      cell: (t) => formatShort(t.reward),
    },
    { header: "Probability", className: "number", cell: ({ probability }) => formatProbability(probability) },
    { header: "Likeliest next", className: "number", cell: ({ target }) => target ?? "end" },
  ];
  const options = names.map((name, state) => [state, `${state}: ${shortenDescription(name ?? "", 40)}`] as const);
  const select = (
    <Select className="state-select" label="Hidden state" options={options} value={selected} onChange={onSelect} />
  );
  return (
    <Card title="What it emits" controls={select}>
      <DataTable
        label="Emissions"
        columns={columns}
        rows={outcomes.slice(0, MAX_LISTED_OUTCOMES)}
        getGroup={({ action }) => action ?? ""}
        limitHeight
      />
      {outcomes.length > MAX_LISTED_OUTCOMES && (
        <p className="note">The table omits {formatCount(outcomes.length - MAX_LISTED_OUTCOMES, "rarer outcome")}.</p>
      )}
    </Card>
  );
}
