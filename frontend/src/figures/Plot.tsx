/** A React wrapper for Plotly, which is loaded on demand and follows the theme. */

import type { Config, Data, Layout, PlotDatum } from "plotly.js";
import { useEffect, useEffectEvent, useRef } from "react";
import { COLOURS, getThemeColour, useIsDark } from "../theme";
import { Figure } from "./Figure";

const MAX_GRAPH_WAIT_MS = 1500;
const GRAPH_POLL_MS = 50;
const CONFIG = {
  displaylogo: false,
  responsive: true,
  showSendToCloud: false,
  // On a page with a <base>, Plotly prefixes references to its gradients and clip paths with the URL at its first
  // draw. Those references would break as soon as the query string changed, and leave the colour bar blank.
  _baseUrl: "",
  modeBarButtonsToRemove: ["lasso2d", "select2d", "toImage", "autoScale2d"],
} as Partial<Config>;

export const loadPlotly = () => import("plotly.js-cartesian-dist-min").then((module) => module.default);

/** Escapes user-supplied text for a Plotly label, because Plotly interprets HTML tags there. */
export const escapeHtml = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

/** Returns a Plotly layout that gives each axis a title, and any further settings. */
export function axisLayout(
  xTitle: string,
  yTitle: string,
  xaxis?: Layout["xaxis"],
  yaxis?: Layout["yaxis"],
): Partial<Layout> {
  return { xaxis: { title: { text: xTitle }, ...xaxis }, yaxis: { title: { text: yTitle }, ...yaxis } };
}

/** Loading Plotly blocks the main thread, so a machine's graph that is still pending gets a moment to render first. */
async function loadPlotlyAfterGraph() {
  for (let ms = 0; ms < MAX_GRAPH_WAIT_MS && document.querySelector(".graph-pending"); ms += GRAPH_POLL_MS) {
    await new Promise((resolve) => setTimeout(resolve, GRAPH_POLL_MS));
  }
  return loadPlotly();
}

/** Adds the fonts and the colours of the current theme to a layout. */
function withTheme(layout: Partial<Layout>): Partial<Layout> {
  const axis = { gridcolor: getThemeColour("border"), zeroline: false, automargin: true };
  // A figure with subplots has further axes, such as yaxis2.
  const axes = Object.entries({ xaxis: {}, yaxis: {}, ...layout }).filter(([key]) => /^[xy]axis/.test(key));
  return {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: getThemeColour("muted") },
    paper_bgcolor: getThemeColour("card"),
    plot_bgcolor: getThemeColour("card"),
    colorway: Object.values(COLOURS),
    margin: { l: 10, r: 10, t: 24, b: 10 },
    // A legend that is anchored to the plot area, and not the container, overlaps the plot when the window widens.
    legend: { orientation: "h", x: 0, y: 1, yanchor: "top", yref: "container" },
    // A constant revision keeps the user's zoom while new points arrive.
    uirevision: "constant",
    ...layout,
    ...Object.fromEntries(axes.map(([key, settings]) => [key, { ...axis, ...(settings as object) }])),
  };
}

interface Props {
  data: Data[];
  layout: Partial<Layout>;
  height: number;
  onClick?: (point: PlotDatum) => void;
}

export function Plot({ data, layout, height, onClick }: Props) {
  const container = useRef<HTMLDivElement>(null);
  const isDark = useIsDark();
  const handleClick = useEffectEvent((point: PlotDatum) => onClick?.(point));
  useEffect(() => {
    // An earlier effect may finish waiting after a later one, and must not draw its older data.
    let isCurrent = true;
    void loadPlotlyAfterGraph().then(async (Plotly) => {
      if (!isCurrent || !container.current) return;
      const plot = await Plotly.react(container.current, data, withTheme(layout), CONFIG);
      plot.removeAllListeners?.("plotly_click");
      plot.on?.("plotly_click", ({ points }) => points[0] && handleClick(points[0]));
    });
    return () => {
      isCurrent = false;
    };
  }, [data, layout, isDark]);
  useEffect(() => {
    const element = container.current;
    return () => void loadPlotly().then((Plotly) => element && !element.isConnected && Plotly.purge(element));
  }, []);
  const getSvg = async () => {
    const element = container.current!;
    const dataUrl = await (await loadPlotly()).toImage(element, { format: "svg", width: element.clientWidth, height });
    return decodeURIComponent(dataUrl.slice(dataUrl.indexOf(",") + 1));
  };
  return (
    <Figure getSvg={getSvg}>
      <div ref={container} style={{ height }} />
    </Figure>
  );
}
