import type { Result } from "../api/client";

const FORMATS = {
  json: "JSON",
  dot: "DOT",
  graphml: "GraphML",
  mermaid: "Mermaid",
  prism: "PRISM",
  pomdp: ".POMDP",
};

export function Downloads({ id, result }: { id: string; result: Result }) {
  const links = [
    ["report.html", "Report, as one HTML file"],
    ...Object.entries(FORMATS).map(([format, name]) => [`export/${format}`, `Machine as ${name}`]),
    ...["reward", "predictive"]
      .filter((metric) => !result.omitted[`bisimulation_${metric}`])
      .map((metric) => [`bisimulation.csv?metric=${metric}`, `Distances (${metric}) as CSV`]),
    ["metrics.csv", "Curves as CSV"],
  ];
  return (
    <details className="menu">
      <summary className="button">Export</summary>
      <nav className="card">
        {links.map(([path, name]) => (
          <a key={path} href={`/api/v1/runs/${id}/${path}`}>
            {name}
          </a>
        ))}
      </nav>
    </details>
  );
}
