import type { Config, Data, Layout } from "plotly.js";
import { useEffect, useRef } from "react";

const plotly = () => import("plotly.js-cartesian-dist-min").then((module) => module.default);

const CONFIG = {
  displaylogo: false,
  responsive: true,
  showSendToCloud: false,
  modeBarButtonsToRemove: ["lasso2d", "select2d"],
} as Partial<Config>;

const AXIS = { gridcolor: "#e9edf2", zeroline: false, automargin: true };

/** Plotly reads tags in its labels, and users' text must stay text. */
export const plain = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

interface Props {
  data: Data[];
  layout: Partial<Layout>;
  height: number;
}

export function Plot({ data, layout, height }: Props) {
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => {
    void plotly().then((Plotly) => {
      if (!element.current) return;
      const styled: Partial<Layout> = {
        font: { family: getComputedStyle(element.current).fontFamily, size: 12, color: "#3d4858" },
        margin: { l: 10, r: 10, t: 24, b: 10 },
        legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
        // Keeps the reader's zoom while new points arrive.
        uirevision: "kept",
        ...layout,
        xaxis: { ...AXIS, ...layout.xaxis },
        yaxis: { ...AXIS, ...layout.yaxis },
      };
      void Plotly.react(element.current, data, styled, CONFIG);
    });
  }, [data, layout]);
  useEffect(() => {
    const drawn = element.current;
    return () => void plotly().then((Plotly) => drawn && !drawn.isConnected && Plotly.purge(drawn));
  }, []);
  return <div ref={element} style={{ height }} />;
}
