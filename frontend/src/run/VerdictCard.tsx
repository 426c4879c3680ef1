import type { Result, Transition } from "../api/client";
import { Card } from "../components/Card";
import { Figures } from "../components/Figures";
import { counted, fixed, sentence } from "../format";
import { Transitions } from "../machine/Transitions";

const percent = (share: number) => `${fixed(100 * share, 2)}%`;
const listed = (items: (string | number)[]) => items.join(", ") || "None";

type Rival = NonNullable<Result["verdict"]["held_out"]["rivals"]>[number];
const lead = ({ gap, interval }: Rival) => `${gap > 0 ? "better" : "worse"} by ${fixed(Math.abs(gap), 4)} ± ${fixed(interval[1]! - gap, 4)}`;

export function VerdictCard({ result }: { result: Result }) {
  const { verdict, truth } = result;
  const held = { ...verdict.held_out, rivals: verdict.held_out.rivals ?? [] };
  const note = verdict.warnings.length
    ? `See the ${counted(verdict.warnings.length, "warning")} at the top of the page.`
    : "No check found a reason to doubt this machine. Differences too slight or too rare for this much data cannot be ruled out.";
  return (
    <Card title="Verdict" note={note}>
      <h3>Loss on {counted(held.steps, "held-out step")}, in bits a step</h3>
      <Figures
        rows={[
          [`The machine (${counted(held.states, "state")}, before it saw them)`, fixed(held.machine, 4)],
          ...held.rivals.map((rival): [string, string] => [sentence(rival.description).replace(/\.$/, ""), `${fixed(rival.loss, 4)} (${lead(rival)})`]),
          held.rnn === null || held.rivals.length > 0 ? null : ["The RNN", fixed(held.rnn, 4)],
          ["A model with no memory", fixed(held.memoryless, 4)],
          truth && ["The true machine", fixed(truth.loss, 4)],
        ]}
      />
      {held.rivals.length > 0 && <p className="note">Each rival is compared with the machine step by step, with a 95% interval.</p>}
      <h3>Coverage</h3>
      <Figures
        rows={[
          ["Held-out steps that it rules out", percent(held.unexplained)],
          ["States from a quarter of the data", verdict.states_from_a_quarter],
          ["Rarely seen states", listed(verdict.rare_states)],
          ["Untried actions", listed(verdict.untried_actions.map((u) => `${u.action} in ${u.state}`))],
          truth && ["Steps whose true state it tells", percent(truth.agreement)],
          truth && ["The same edges as the true machine", truth.same_graph ? "Yes" : "No"],
        ]}
      />
      <Folded title="Transitions whose target is a best guess" rows={verdict.doubtful_transitions} />
      <Folded title="The least certain probabilities" rows={verdict.widest_intervals} />
    </Card>
  );
}

function Folded({ title, rows }: { title: string; rows: Transition[] }) {
  return (
    rows.length > 0 && (
      <details>
        <summary>{title}</summary>
        <Transitions transitions={rows} />
      </details>
    )
  );
}
