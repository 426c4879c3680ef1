/** Draws a run's policy as a finite-state controller. */

import { useMemo, useState } from "react";
import { useController } from "../api/machines";
import type { ControllerView, MachineResult } from "../api/types";
import { ExportMenu } from "../components/ExportMenu";
import { Select, type Option } from "../components/inputs";
import { Loading } from "../components/Loading";
import { formatCount, formatPercent } from "../format";
import { MachineGraph } from "../graph/MachineGraph";
import { useLayout } from "../graph/useLayout";
import { TextTable } from "../tables/DataTable";
import { buildControllerGraph, listNextNodes } from "./controllerGraph";

const DEFAULT_MAX_NODES = 30;
const SIZE_OPTIONS = [1, 2, 3, 5, 10, 15, 20, 30, 50, 100].map((size): Option<number> => [
  size,
  `At most ${formatCount(size, "node")}`,
]);
// The controller of a larger model takes seconds, and that of a log only approximates its policy.
// Both are computed only when the user asks.
const MAX_EAGER_STATES = 64;
const FORMATS = { json: "JSON", dot: "DOT", graphml: "GraphML", mermaid: "Mermaid", pdf: "PDF", tikz: "TikZ" };

export function ControllerSection({ runId, result }: { runId: string; result: MachineResult }) {
  const sizes = { machine: result.states, generator: result.verdict.advice?.hidden_states };
  const size = result.policy?.model && sizes[result.policy.model];
  const isPlayed = result.policy?.return != null;
  const isEager = isPlayed && !result.hidden_states && (size ?? Infinity) <= MAX_EAGER_STATES;
  const [isWanted, setWanted] = useState(isEager);
  const [maxNodes, setMaxNodes] = useState(DEFAULT_MAX_NODES);
  const { data: controller, error } = useController(runId, maxNodes, isWanted);
  const links = Object.entries(FORMATS).map(([format, name]) => ({
    label: `Controller as ${name}`,
    path: `/controller/${format}?max_nodes=${maxNodes}`,
  }));
  return (
    <>
      <div className="row space-above">
        <h3 style={{ margin: 0 }}>As a finite-state controller</h3>
        {!isWanted && <button onClick={() => setWanted(true)}>Compute the controller</button>}
        {isWanted && (
          <Select label="Size of the controller" options={SIZE_OPTIONS} value={maxNodes} onChange={setMaxNodes} />
        )}
        {controller && <ExportMenu basePath={`/runs/${runId}`} links={links} label="Save as" />}
      </div>
      {isWanted && (controller ? <Drawing controller={controller} /> : <Loading error={error} height={240} />)}
    </>
  );
}

function Drawing({ controller }: { controller: ControllerView }) {
  const { nodes, summary } = controller;
  const [selected, setSelected] = useState<number | null>(null);
  const layoutState = useLayout(useMemo(() => buildControllerGraph(controller), [controller]));
  const { layout } = layoutState;
  const getTooltip = (node: number) =>
    `Node ${node}: ${nodes[node]?.action}, at ${formatPercent(nodes[node]?.share ?? 0)} of the steps`;
  const rows = [
    ["Start", "", "", listNextNodes(controller, null)],
    ...nodes.map(({ action, share }, node) => [
      String(node),
      action,
      formatPercent(share),
      listNextNodes(controller, node),
    ]),
  ];
  return (
    <>
      <p className="wrap">{summary}</p>
      <MachineGraph
        {...layoutState}
        highlights={{ selected: selected ?? undefined }}
        caption="Steps with a probability under 0.1% are left out."
        getTooltip={getTooltip}
        onSelect={setSelected}
      />
      <p className="note wrap">
        Each node names its action, and each edge the observations that lead along it. A ring marks a first node. Steps
        with a probability under 0.1% are left out.
      </p>
      <details open={typeof layout === "object" && !layout.graph.hasEdgeLabels}>
        <summary>The {formatCount(nodes.length, "node")} as a table</summary>
        <TextTable headers={["Node", "Action", "Share of steps", "Next node"]} rows={rows} />
      </details>
    </>
  );
}
