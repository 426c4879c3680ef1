import { instance } from "@viz-js/viz";
import type { Graph } from "./edges";
import * as ranked from "./ranked";
import * as sprung from "./sprung";

const graphviz = instance();
const ruler = new OffscreenCanvas(1, 1).getContext("2d")!;
const widthOf = (text: string) => ruler.measureText(text).width;

self.onmessage = async ({ data: { graph, font } }: MessageEvent<{ graph: Graph; font: string }>) => {
  ruler.font = font;
  const { describe, readLayout } = graph.labelled ? ranked : sprung;
  try {
    const placed: ranked.Placed = JSON.parse((await graphviz).renderString(describe(graph, widthOf), { format: "json0" }));
    self.postMessage(readLayout(graph, placed, widthOf));
  } catch {
    self.postMessage("failed");
  }
};
