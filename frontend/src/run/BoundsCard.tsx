import type { Result } from "../api/client";
import { Card } from "../components/Card";
import { Figures } from "../components/Figures";
import { brief } from "../format";

type Bounds = NonNullable<Result["bounds"]>;

const shown = ({ value, vacuous }: Bounds["value"]) =>
  `≤ ${brief(value)}${vacuous ? " (vacuous)" : ""}`;

export function BoundsCard({ bounds }: { bounds: Bounds }) {
  const note = `Estimates, not guarantees: they rest on the worst held-out errors, ${brief(bounds.reward_error)} in reward and ${brief(bounds.transition_error)} in the next state.`;
  return (
    <Card title="Bounds" note={note}>
      <Figures
        rows={[
          ["Distance within a state (Theorem 3)", shown(bounds.bisimulation)],
          ["Value gap within a state (Theorem 4)", shown(bounds.value)],
          ["Value lost by planning on it (Theorem 5)", shown(bounds.policy)],
        ]}
      />
    </Card>
  );
}
