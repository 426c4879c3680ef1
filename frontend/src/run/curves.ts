/** Converts the metrics that a run logs into Plotly traces and layouts. */

import type { Data } from "plotly.js";
import type { Curve } from "../api/types";
import { axisLayout, escapeHtml } from "../figures/Plot";
import { capitalise, formatCount, formatNumber, joinSentences } from "../format";
import { sum } from "../math";

export const CURVE_HEIGHT = 260;
const MAX_MARKED_POINTS = 60;

/** The title of each known metric, and its axis titles if they are not "Training steps" and "Loss". */
const METRIC_TITLES: Record<string, { title: string; x?: string; y?: string }> = {
  return: { title: "Learning curve", y: "Mean return" },
  training_loss: { title: "Encoder's training loss", x: "Updates", y: "Bits per step" },
  held_out_loss: { title: "Encoder's held-out loss", x: "Updates", y: "Bits per step" },
  dqn_return: { title: "DQN learning curve", x: "Additional environment steps", y: "Mean return" },
  round_return: { title: "Return after each round", x: "Steps collected", y: "Mean return" },
  q_loss: { title: "Q loss" },
  observation_loss: { title: "Observation prediction loss" },
  reward_loss: { title: "Reward prediction loss" },
  termination_loss: { title: "Termination prediction loss" },
  return_loss: { title: "Return prediction loss" },
  keypoints_loss: { title: "Keypoint prediction loss" },
  code_loss: { title: "Discretiser loss" },
  policy_loss: { title: "Policy loss" },
  value_loss: { title: "Value loss" },
  entropy_loss: { title: "Negative policy entropy", y: "Nats" },
  elbo_loss: { title: "Negative ELBO" },
  // Only older runs have these.
  frame_loss: { title: "Frame prediction loss" },
  spot_loss: { title: "Loss on the location of changes" },
  entropy: { title: "Policy entropy", y: "Nats" },
  negative_elbo: { title: "Negative ELBO" },
};

/** Returns the title and the Plotly layout for the curve of a metric. A user's own loss is titled by its name. */
export function describeMetric(metric: string) {
  const name = metric.replace(/^offline_/, "");
  const axes = name.endsWith("_loss") ? {} : { x: "Updates", y: "Value" };
  const titles = METRIC_TITLES[name] ?? { title: capitalise(name.replaceAll("_", " ")), ...axes };
  const { title, x = "Training steps", y = "Loss" } = titles;
  if (name !== metric) return { title: `${title}, offline`, layout: axisLayout("Updates", y) };
  return { title, layout: axisLayout(x, y) };
}

export function curveToTrace(
  { steps, values }: Curve,
  name: string,
  color?: string,
  dash: "solid" | "dash" = "solid",
): Data {
  // A curve with gaps needs markers, because no line is drawn to a point that lies between two gaps.
  const mode = steps.length <= MAX_MARKED_POINTS || values.includes(null) ? "lines+markers" : "lines";
  const style = { marker: { color, size: 4 }, line: { color, dash, width: 1.6 } };
  return { type: "scatter", mode, name: escapeHtml(name), x: steps, y: values, ...style };
}

/** Returns a note followed by sentences that say which points of the curves are missing from the plot, if any are. */
export function withCurveCaveats(note: string, curves: Curve[]): string {
  const numNotFinite = sum(curves.map((curve) => curve.not_finite));
  const downsampled = curves.find(({ points, steps }) => points > steps.length);
  return joinSentences(
    note,
    numNotFinite > 0 && `The plot has gaps at ${formatCount(numNotFinite, "point")} where the value is not finite.`,
    downsampled && `The curve is downsampled from ${formatNumber(downsampled.points)} points, and keeps every extreme.`,
  );
}
