import type { Target } from "../api/client";
import { Card } from "../components/Card";
import { Table } from "../components/Table";
import { brief } from "../format";

export function HeldOutCard({ targets }: { targets: Target[] }) {
  const note = "Mean squared errors, on rows that the model was not fitted to. Good features predict as well as all the variables do.";
  return (
    <Card title="Held-out check" note={note}>
      <Table
        heads={["Target", "No variables", "Features", "All variables", "Power"]}
        rows={targets.map(({ name, held_out: held }) => [
          name,
          ...[held.no_variables, held.causal_features, held.all_variables].map(brief),
          held.loses ? "lost" : "kept",
        ])}
      />
    </Card>
  );
}
