import type { ProbeResult } from "../api/client";
import { Card } from "../components/Card";
import { Remarks } from "../components/Remarks";
import { Table } from "../components/Table";
import { Tile } from "../components/Tile";
import { counted, figure, fixed } from "../format";
import { Workbench } from "../machine/Workbench";
import { ConfusionsCard } from "./ConfusionsCard";
import { PolicyMachineCard } from "./PolicyMachineCard";

const SOURCES = { memory: "The policy's memory", untrained: "An untrained GRU", observation: "The observation alone" };
const APART =
  "Lookalikes are causal states that show the same observation. They are apart where their vectors differ by a tenth of the spread of all. A linear probe also reads traces that are too faint to act on.";

const percent = (share: number | null) => (share === null ? "none" : `${fixed(100 * share, 0)}%`);

export function ProbeFindings({ id, result }: { id: string; result: ProbeResult }) {
  return (
    <>
      <p className={`banner ${result.confusions.length ? "warning" : "running"}`}>
        <strong>{result.summary}</strong>
      </p>
      <dl className="tiles">
        <Tile name="Mean return" value={figure(result.mean_return)}>
          over {counted(result.episodes, "episode")}
          {result.random_return !== null && `; random play earns ${figure(result.random_return)}`}
        </Tile>
        <Tile name="Lost" value={figure(result.lost)}>
          behind the machine's best policy, at&nbsp;γ&nbsp;=&nbsp;{result.discount}
        </Tile>
        <Tile name="Causal states" value={String(result.states)}>
          learned from the episodes
        </Tile>
      </dl>
      <Remarks warnings={result.warnings} />
      {result.confusions.length > 0 && <ConfusionsCard confusions={result.confusions} />}
      <div className="columns">
        <Card title="What the memory keeps apart" note={APART}>
          <Table
            heads={["Vectors", "Lookalikes apart", "Linear probe"]}
            rows={result.discernment.map((one) => [SOURCES[one.source], percent(one.lookalikes_apart), percent(one.linear_probe)])}
          />
          {result.pairs.length > 0 && (
            <>
              <h3>Lookalikes, least apart first</h3>
              <Table
                heads={["Both show", "States", "Memory", "Untrained"]}
                rows={result.pairs.map((pair) => [pair.observation ?? "", pair.states.join(" and "), percent(pair.memory), percent(pair.untrained)])}
              />
            </>
          )}
        </Card>
        {result.policy_machine && <PolicyMachineCard id={id} found={result.policy_machine} />}
      </div>
      <Workbench id={id} />
    </>
  );
}
