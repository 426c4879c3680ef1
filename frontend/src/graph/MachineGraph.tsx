import { useState } from "react";
import type { Plan } from "../api/client";
import { edgeKey, END, type Graph } from "./edges";
import { FONT_SIZE, LINE_HEIGHT, RADIUS, type Layout, type Point } from "./layout";
import { useLayout } from "./useLayout";

const MARGIN = 10;
const LARGEST_FIT = 1.4;
const ZOOM_STEP = 1.4;

interface Props {
  graph: Graph;
  plan: Plan | undefined;
  selected: number | null;
  onSelect: (state: number | null) => void;
}

export function MachineGraph(props: Props) {
  const layout = useLayout(props.graph);
  const [zoom, setZoom] = useState(1);
  if (layout === "waiting") return <p className="note">Laying out the graph…</p>;
  if (layout === "failed") return <p className="banner bad">The graph could not be laid out.</p>;
  const [width, height] = [layout.width + 2 * MARGIN, layout.height + 2 * MARGIN];
  const fit = `min(100%, ${width * LARGEST_FIT}px, var(--graph-height) * ${width / height})`;
  return (
    <>
      <div className="graph">
        <svg
          role="group"
          aria-label="The machine as a graph"
          viewBox={`${-MARGIN} ${-MARGIN} ${width} ${height}`}
          style={{ width: `calc(${fit} * ${zoom})` }}
          fontSize={FONT_SIZE}
        >
          <Drawing {...props} layout={layout} />
        </svg>
      </div>
      <div className="controls">
        <button onClick={() => setZoom(zoom * ZOOM_STEP)}>Zoom in</button>
        <button disabled={zoom === 1} onClick={() => setZoom(1)}>
          Fit
        </button>
      </div>
    </>
  );
}

function Drawing({ graph, layout, plan, selected, onSelect }: Props & { layout: Layout }) {
  const planned = new Set(plan?.steps.map((step) => edgeKey(step.source, step.target)));
  return (
    <>
      {["edge", "planned"].map((kind) => (
        <marker key={kind} id={`${kind}-head`} className={kind} viewBox="0 0 10 10" refX={9} refY={5} markerWidth={9} markerHeight={9} markerUnits="userSpaceOnUse" orient="auto">
          <path d="M0 1L10 5L0 9z" />
        </marker>
      ))}
      {graph.edges.map((edge, index) => {
        const key = edgeKey(edge.source, edge.target);
        const kind = planned.has(key) ? "planned" : "edge";
        const faded = selected !== null && edge.source !== selected && edge.target !== selected;
        const { path, label } = layout.edges[index]!;
        return (
          <g key={key} className={faded ? `${kind} faded` : kind}>
            <path d={path} markerEnd={`url(#${kind}-head)`} />
            {label && <Label lines={edge.lines} at={label} />}
          </g>
        );
      })}
      {[...layout.nodes].map(([node, [x, y]]) => {
        const toggle = () => onSelect(node === selected ? null : node);
        return node === END ? (
          <g key={node} className="end" transform={`translate(${x} ${y})`}>
            <circle r={RADIUS} />
            <text>end</text>
          </g>
        ) : (
          <g
            key={node}
            className="state"
            transform={`translate(${x} ${y})`}
            role="button"
            tabIndex={0}
            aria-label={`State ${node}`}
            aria-pressed={node === selected}
            onClick={toggle}
            onKeyDown={(event) => event.key === "Enter" && toggle()}
          >
            <circle r={RADIUS} />
            {graph.starts.includes(node) && <circle r={RADIUS - 3} />}
            <text>{node}</text>
          </g>
        );
      })}
    </>
  );
}

function Label({ lines, at: [x, y] }: { lines: string[]; at: Point }) {
  return lines.map((line, index) => (
    <text key={index} x={x} y={y + (index - (lines.length - 1) / 2) * LINE_HEIGHT}>
      {line}
    </text>
  ));
}
