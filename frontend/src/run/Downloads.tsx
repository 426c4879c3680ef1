import type { AgentResult, Result } from "../api/client";
import { Menu } from "../components/Menu";

const FORMATS = {
  json: "JSON",
  dot: "DOT",
  graphml: "GraphML",
  mermaid: "Mermaid",
  prism: "PRISM",
  pomdp: ".POMDP",
};

export function Downloads({ id, result }: { id: string; result: Result | AgentResult }) {
  const machine = Object.entries(FORMATS).map(([format, name]) => [`export/${format}`, `Machine as ${name}`]);
  const own =
    "kind" in result
      ? [["artifacts/agent.safetensors", "Agent, for Python"], ...(result.states === null ? [] : machine)]
      : [
          ["report.html", "Report, as one HTML file"],
          ...machine,
          ...["reward", "predictive"]
            .filter((metric) => !result.omitted[`bisimulation_${metric}`])
            .map((metric) => [`bisimulation.csv?metric=${metric}`, `Distances (${metric}) as CSV`]),
        ];
  const links = [...own, ["metrics.csv", "Curves as CSV"]];
  return <Menu links={links.map(([path, name]) => [`/api/v1/runs/${id}/${path}`, name!])} />;
}
