import { useCurves } from "../api/runs";
import type { Run } from "../api/types";
import { ErrorBanner } from "../components/Banner";
import { Card } from "../components/Card";
import { Plot } from "../figures/Plot";
import { COLOURS } from "../theme";
import { CURVE_HEIGHT, curveToTrace, describeMetric, withCurveCaveats } from "./curves";

const RETURN_NOTE =
  "The greedy policy is evaluated on separate episodes. An agent with an offline encoder acts randomly until it has learned its states.";
const DQN_RETURN_NOTE =
  "The greedy policy acts on the learned states. Its replay buffer starts with the collected episodes.";
const ROUND_RETURN_NOTE =
  "Each round fits a draft model to the steps so far, and plays its best plan in the next episodes. A short run has few of those, so its points are noisy. The final policy is planned on all the steps.";
const LOSS_NOTE = "Each point is measured on the latest batch from the replay buffer.";

/** A card for each metric that a run logs. The encoder's training and held-out losses share one. */
export function CurveCards({
  run,
  returnNote = RETURN_NOTE,
}: {
  run: Pick<Run, "id" | "status">;
  returnNote?: string;
}) {
  const { data: curves, error } = useCurves(run);
  if (!curves) return <ErrorBanner error={error} />;
  const { training_loss: training, held_out_loss: heldOut, ...otherCurves } = curves;
  const returnNotes: Record<string, string> = {
    return: returnNote,
    dqn_return: DQN_RETURN_NOTE,
    round_return: ROUND_RETURN_NOTE,
  };
  return (
    <div className="columns">
      {training && heldOut && (
        <Card
          title="Encoder loss"
          note={withCurveCaveats("This is the RNN's log-loss on the next step.", [training, heldOut])}
        >
          <Plot
            height={CURVE_HEIGHT}
            data={[curveToTrace(training, "Training", COLOURS.grey), curveToTrace(heldOut, "Held out", COLOURS.blue)]}
            layout={describeMetric("training_loss").layout}
          />
        </Card>
      )}
      {Object.entries(otherCurves).map(([name, curve]) => {
        const { title, layout } = describeMetric(name);
        const trace = curveToTrace(curve, title, name in returnNotes ? COLOURS.blue : COLOURS.grey);
        return (
          <Card key={name} title={title} note={withCurveCaveats(returnNotes[name] ?? LOSS_NOTE, [curve])}>
            <Plot height={CURVE_HEIGHT} data={[trace]} layout={layout} />
          </Card>
        );
      })}
    </div>
  );
}
