import { useEffect, useState } from "react";
import type { Graph } from "./edges";
import { describe, FONT_SIZE, readLayout, type Layout, type Placed } from "./layout";

/** Lays the graph out in a worker, so that a large one does not freeze the page. */
export function useLayout(graph: Graph): Layout | "waiting" | "failed" {
  const [layout, setLayout] = useState<Layout | "waiting" | "failed">("waiting");
  useEffect(() => {
    const ruler = document.createElement("canvas").getContext("2d")!;
    ruler.font = `${FONT_SIZE}px ${getComputedStyle(document.body).fontFamily}`;
    const worker = new Worker(new URL("./layout.worker.ts", import.meta.url), { type: "module" });
    worker.onmessage = ({ data }: MessageEvent<Placed | null>) =>
      setLayout(data ? readLayout(graph, data) : "failed");
    worker.onerror = () => setLayout("failed");
    worker.postMessage(describe(graph, (line) => ruler.measureText(line).width));
    return () => worker.terminate();
  }, [graph]);
  return layout;
}
