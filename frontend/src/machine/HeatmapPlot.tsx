/** Draws the bisimulation distances between the states of a machine or a generator. */

import type { Data, Layout, PlotDatum, Shape } from "plotly.js";
import { useMemo } from "react";
import type { Heatmap, Metric } from "../api/types";
import { axisLayout, Plot } from "../figures/Plot";
import { COLOURS } from "../theme";
import { apiUrl } from "../urls";

export const HEATMAP_HEIGHT = 380;
export const METRIC_NOTES: Record<Metric, string> = {
  reward:
    "The reward metric (Ferns et al., 2004) measures how much two states differ in their present and future rewards.",
  predictive:
    "The predictive metric measures how much the predictions of two states differ. It is 0 only if they are equivalent.",
};
const MAX_FULLY_TICKED_STATES = 40;
// The margins are fixed, because Plotly draws the whole heatmap twice to fit them to the labels.
const MARGIN = { l: 50, r: 70, t: 24, b: 60 };
const AXIS = { type: "category", automargin: false, constrain: "domain", showgrid: false, ticks: "" } as const;
// The colour scale is viridis, except that a thin band at the bottom is transparent, which leaves zeros blank.
const BLANK_FRACTION = 0.002;
const COLOUR_SCALE: [number, string][] = [
  [0, "rgba(68,1,84,0)"],
  [BLANK_FRACTION, "#440154"],
  [0.25, "#3b528b"],
  [0.5, "#21918c"],
  [0.75, "#5ec962"],
  [1, "#fde725"],
];

/** Returns the Plotly trace, with colours that span the positive distances. It returns no trace if all are 0. */
function buildTraces({ states, distances }: Heatmap): Data[] {
  let minPositive = Infinity;
  let max = 0;
  for (const row of distances) {
    for (const distance of row) {
      if (distance > 0 && distance < minPositive) minPositive = distance;
      if (distance > max) max = distance;
    }
  }
  if (max === 0) return [];
  const names = states.map(String);
  const zmin = Math.max(0, minPositive - 2 * BLANK_FRACTION * (max - minPositive || max));
  const colours = { zmin, zmax: max, colorscale: COLOUR_SCALE, colorbar: { thickness: 12, outlinewidth: 0 } };
  const hovertemplate = "States %{y} and %{x}: %{z:.6f}<extra></extra>";
  return [{ type: "heatmap", x: names, y: names, z: distances, hovertemplate, ...colours }];
}

/** Returns the Plotly layout, which outlines the row of one state and the column of another. */
function buildLayout({ states }: Heatmap, rowState: number | null, columnState: number | null): Partial<Layout> {
  const [row, column] = [states.indexOf(rowState ?? NaN), states.indexOf(columnState ?? NaN)];
  const end = states.length - 0.5;
  const line = { color: COLOURS.orange, width: 2 };
  const shapes: Partial<Shape>[] = [];
  if (row >= 0) shapes.push({ type: "rect", x0: -0.5, x1: end, y0: row - 0.5, y1: row + 0.5, line });
  if (column >= 0)
    shapes.push({
      type: "rect",
      x0: column - 0.5,
      x1: column + 0.5,
      y0: -0.5,
      y1: end,
      line: { ...line, dash: "dot" },
    });
  const axis = { ...AXIS, nticks: states.length > MAX_FULLY_TICKED_STATES ? 10 : 0 };
  const axes = axisLayout(
    "State",
    "State",
    { ...axis, range: [-0.5, end] },
    { ...axis, range: [end, -0.5], scaleanchor: "x" },
  );
  return { ...axes, margin: MARGIN, shapes };
}

interface Props {
  runId: string;
  model: "machine" | "generator";
  heatmap: Heatmap;
  /** The number of states in the model, which may be more than the heatmap has. */
  numStates: number;
  /** The states whose row and whose column are outlined. */
  row: number | null;
  column: number | null;
  onSelect: (row: number, column: number) => void;
}

export function HeatmapPlot({ runId, model, heatmap, numStates, row, column, onSelect }: Props) {
  const data = useMemo(() => buildTraces(heatmap), [heatmap]);
  const layout = useMemo(() => buildLayout(heatmap, row, column), [heatmap, row, column]);
  const isPartial = heatmap.states.length < numStates;
  if (data.length === 0) {
    const scope = isPartial ? "two of the most visited states" : "two states";
    return <p className="empty">Every distance is 0, so this metric distinguishes no {scope}.</p>;
  }
  const note = isPartial
    ? `Only the ${heatmap.states.length} most visited states are shown. Each distance is a lower bound, because it ignores the other states.`
    : `Blank cells are 0 or close to it. The distances in the learned ${model} are accurate to ${Math.max(heatmap.error, 1e-6).toExponential(0)}.`;
  const csvUrl = apiUrl(
    `/runs/${runId}/bisimulation.csv?model=${model}&metric=${heatmap.metric}&discount=${heatmap.discount}`,
  );
  const selectPair = ({ x, y }: PlotDatum) => onSelect(Number(y), Number(x));
  return (
    <>
      <Plot height={HEATMAP_HEIGHT} data={data} layout={layout} onClick={selectPair} />
      <p className="note">
        {note} <a href={csvUrl}>Download as CSV</a>
      </p>
    </>
  );
}
