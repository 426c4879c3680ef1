/** Shows the hidden states of a generator of measurements. The service formats them, as it does for the report. */

import type { Data } from "plotly.js";
import { useMemo, useState } from "react";
import { useHiddenStates } from "../../api/machines";
import type { HiddenStateView } from "../../api/types";
import { Card } from "../../components/Card";
import { Loading } from "../../components/Loading";
import { Plot } from "../../figures/Plot";
import { END_NODE, type Graph } from "../../graph/graph";
import { MachineGraph } from "../../graph/MachineGraph";
import { MAX_NAME_LINE_LENGTH } from "../../graph/text";
import { useLayout } from "../../graph/useLayout";
import { DataTable, type Columns } from "../../tables/DataTable";
import { useThemeColour } from "../../theme";
import { GeneratorDistancesCard } from "../generator/GeneratorDistancesCard";

// A larger graph has no room for names and labels, which its tooltips then give.
const MAX_NAMED_STATES = 8;
const MAX_LABELLED_EDGES = 24;
const NARROW_WIDTH = 390;

export function HiddenStates({ runId }: { runId: string }) {
  const { data: view, error } = useHiddenStates(runId);
  const [selected, setSelected] = useState<number | null>(null);
  if (!view) return <Loading error={error} height={420} />;
  const table = <StateTableCard view={view} selected={selected} />;
  const graph = <StateGraphCard view={view} selected={selected} onSelect={setSelected} />;
  return (
    <div className="hidden-states">
      {view.is_wide && table}
      <div className="split">
        <div>
          {!view.is_wide && table}
          {view.series && <PlotCard plot={view.series} />}
          {!view.is_graph_aside && graph}
        </div>
        <div>
          {view.curves.map((plot) => (
            <PlotCard key={plot.title} plot={plot} />
          ))}
          {view.is_graph_aside && graph}
        </div>
      </div>
      {view.dwells.length > 1 && (
        <GeneratorDistancesCard
          runId={runId}
          numStates={view.dwells.length}
          selected={selected}
          onSelect={setSelected}
        />
      )}
    </div>
  );
}

interface Props {
  view: HiddenStateView;
  selected: number | null;
}

function StateTableCard({ view: { table, colours }, selected }: Props) {
  const renderState = (_: string[], state: number) => (
    <>
      <span className="swatch" style={{ background: colours[state] }} />
      {state}
    </>
  );
  const columns: Columns<string[]> = [
    { header: "State", className: "nowrap", cell: renderState },
    ...table.headers.map((header, index) => ({
      header,
      className: index === 0 ? "wrap" : "number",
      cell: (row: string[]) => row[index],
    })),
  ];
  return (
    <Card title="Hidden states">
      <DataTable
        label="Hidden states"
        columns={columns}
        rows={table.rows}
        selectedIndex={selected ?? undefined}
        limitHeight
      />
      <p className="note wrap space-above">{table.notes.join(" ")}</p>
    </Card>
  );
}

function buildStateGraph({ table, dwells, edges, is_graph_aside }: HiddenStateView): Graph {
  const nodes = new Map(dwells.map((_, state) => [state, String(state)]));
  if (edges.some(({ target }) => target === null)) nodes.set(END_NODE, "end");
  const hasNames =
    dwells.length <= MAX_NAMED_STATES && table.rows.every(([name]) => name!.length <= MAX_NAME_LINE_LENGTH);
  const getName = (dwell: string, state: number) => (hasNames ? `${table.rows[state]![0]}, stays ${dwell}` : dwell);
  const hasEdgeLabels = edges.length <= MAX_LABELLED_EDGES;
  return {
    nodes,
    names: new Map(dwells.map((dwell, state) => [state, getName(dwell, state)])),
    edges: edges.map(({ source, target, label }) => ({ source, target: target ?? END_NODE, labelLines: [label] })),
    startNodes: new Set(),
    hasEdgeLabels,
    forceEdgeLabels: hasEdgeLabels,
    canLabelEdges: hasEdgeLabels,
    maxWidth: is_graph_aside ? NARROW_WIDTH : undefined,
  };
}

function StateGraphCard({ view, selected, onSelect }: Props & { onSelect: (state: number | null) => void }) {
  const layout = useLayout(useMemo(() => buildStateGraph(view), [view]));
  const getTooltip = (state: number) => {
    const [name, , dwell] = view.table.rows[state]!;
    const exits = view.edges.filter(({ source }) => source === state);
    const lines = exits.map(({ target, label }) => `To ${target ?? "the end"}: ${label}`);
    return [`State ${state}: ${name}`, `Dwell time: ${dwell}`, ...lines].join("\n");
  };
  return (
    <Card title="Graph of the hidden states" note={view.graph_note}>
      <MachineGraph
        {...layout}
        colours={view.colours}
        caption={view.graph_note}
        highlights={{ selected: selected ?? undefined }}
        getTooltip={getTooltip}
        onSelect={onSelect}
      />
    </Card>
  );
}

function PlotCard({ plot }: { plot: HiddenStateView["curves"][number] }) {
  const colour = useThemeColour("text");
  // Plotly writes the user's zoom into its arguments, which must not reach the cache of queries.
  const { data, layout } = useMemo(() => {
    const copy = structuredClone(plot);
    return { data: copy.data as Data[], layout: { ...copy.layout, colorway: [colour] } };
  }, [plot, colour]);
  return (
    <Card title={plot.title} note={plot.note}>
      <Plot height={plot.height} data={data} layout={layout} />
    </Card>
  );
}
