import type { Data, Layout } from "plotly.js";
import { useMemo } from "react";
import type { LogReview } from "../api/types";
import { axisLayout, escapeHtml, Plot } from "../figures/Plot";
import { COLOURS } from "../theme";
import { formatPlace } from "./text";

const LAYOUT: Partial<Layout> = {
  ...axisLayout("Position in the log", "Surprise (bits)", {}, { rangemode: "tozero" }),
  hovermode: "closest",
};

type Stretches = LogReview["stretches"];

function buildTraces(stretches: Stretches): Data[] {
  const x = stretches.map(({ worst }) => worst.at);
  const text = stretches.map(({ worst }) =>
    escapeHtml([formatPlace(worst), worst.time, worst.flag].filter(Boolean).join(", ")),
  );
  const means = stretches.map(({ mean_bits }) => mean_bits);
  const maxima = stretches.map(({ worst_bits }) => worst_bits);
  const hovertemplate = "%{text}: %{y:.2f}<extra></extra>";
  return [
    { name: "Mean", mode: "lines", x, y: means, line: { color: COLOURS.blue, width: 1.4 }, hoverinfo: "skip" },
    { name: "Maximum", mode: "markers", x, y: maxima, marker: { color: COLOURS.orange, size: 4 }, text, hovertemplate },
  ];
}

/** Plots the mean and the maximum surprise in each stretch of consecutive rows of a log. */
export function SurprisePlot({
  stretches,
  onOpenRow,
}: {
  stretches: Stretches;
  onOpenRow: (rowIndex: number) => void;
}) {
  const data = useMemo(() => buildTraces(stretches), [stretches]);
  return (
    <>
      <h3>Surprise along the log</h3>
      <p className="note">
        Each dot covers a range of rows; click it to see them. A step with probability zero is drawn at 20 bits.
        {stretches.some(({ worst }) => worst.tail != null) &&
          " For measurements, the surprise is that of the tail probability."}
      </p>
      <Plot height={220} data={data} layout={LAYOUT} onClick={({ x }) => onOpenRow(Number(x))} />
    </>
  );
}
