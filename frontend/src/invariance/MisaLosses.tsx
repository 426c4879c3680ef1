import type { Data } from "plotly.js";
import type { Run } from "../api/client";
import { useCurves } from "../api/queries";
import { Card } from "../components/Card";
import { Plot } from "../components/Plot";

export const METHODS = { misa: "MISA", "one-environment": "One environment", pooled: "Pooled", irm: "IRM" };

const LAYOUT = { xaxis: { title: { text: "Updates" } }, yaxis: { title: { text: "Loss" } }, showlegend: true };

export function MisaLosses({ run }: { run: Run }) {
  const { data: curves = {} } = useCurves(run);
  return (
    <div className="columns">
      {Object.entries(METHODS).map(([method, title]) => {
        const lines = Object.entries(curves)
          .filter(([name]) => name.startsWith(`${method}/`))
          .map(([name, { steps, values }]): Data => {
            const term = name.slice(method.length + 1).replace("_", " ");
            return { type: "scatter", mode: "lines", name: term, x: steps, y: values };
          });
        return (
          lines.length > 0 && (
            <Card key={method} title={`Losses: ${title}`} note="Of the latest batch, in the first repeat.">
              <Plot height={280} data={lines} layout={LAYOUT} />
            </Card>
          )
        );
      })}
    </div>
  );
}
