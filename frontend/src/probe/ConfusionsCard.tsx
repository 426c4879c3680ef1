import type { ProbeResult } from "../api/client";
import { Card } from "../components/Card";
import { figure, fixed } from "../format";
import { HistoryLine } from "../machine/HistoryLine";
import { useView } from "../machine/view";

const NOTE = "In each, the memory was as it is in another state, and the policy did what is best in that one.";

export function ConfusionsCard({ confusions }: Pick<ProbeResult, "confusions">) {
  const [, change] = useView();
  return (
    <Card title="Costly confusions" note={NOTE}>
      {confusions.map((one, index) => (
        <details key={index} open={index === 0}>
          <summary>
            State {one.state} is taken for {one.taken_for}. It costs {figure(one.cost)} ± {figure(one.cost_error)}, and happens in{" "}
            {fixed(100 * one.share_of_episodes, 0)}% of episodes
          </summary>
          <p className="text">
            After this history it chose <b>{one.action}</b>, where <b>{one.best_action}</b> is best.
          </p>
          <HistoryLine history={one.history} rewarded />
          <p>Its memory is no different after this one, where that choice is right.</p>
          <HistoryLine history={one.other_history} rewarded />
          <p>
            <button onClick={() => (change({ mode: "differ", state: one.state, other: one.taken_for }), document.querySelector(".workbench")?.scrollIntoView())}>Select the two in the graph below</button>
          </p>
        </details>
      ))}
    </Card>
  );
}
