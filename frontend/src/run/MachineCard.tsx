import { useMemo, useState } from "react";
import type { Machine, Plan } from "../api/client";
import { Card } from "../components/Card";
import { brief } from "../format";
import { graphOf } from "../graph/edges";
import { MachineGraph } from "../graph/MachineGraph";
import { Transitions } from "./Transitions";

export function MachineCard({ machine, plan }: { machine: Machine; plan: Plan | undefined }) {
  const graph = useMemo(() => graphOf(machine), [machine]);
  const [selected, select] = useState<number | null>(null);
  const acts = machine.transitions.some((transition) => transition.action !== null);
  const notes = [
    graph.labelled
      ? `Edges read ${acts ? "“action / observation”" : "“observation”"}, then the probability if it is not 1.`
      : "There are too many edges to label.",
    graph.labelled && graph.usualReward !== 0 && `A step pays ${brief(graph.usualReward)} unless marked.`,
    graph.starts.length > 0 && "A ring marks a start.",
    plan && "The plan is in orange.",
    "Select a state for its transitions.",
  ];
  return (
    <Card title="ε-machine" note={notes.filter(Boolean).join(" ")}>
      <MachineGraph graph={graph} plan={plan} selected={selected} onSelect={select} />
      {selected !== null && (
        <Transitions transitions={machine.transitions.filter(({ source }) => source === selected)} />
      )}
    </Card>
  );
}
