import type { Data } from "plotly.js";
import type { Curve, Run } from "../api/client";
import { useCurves } from "../api/queries";
import { Card } from "../components/Card";
import { Plot } from "../components/Plot";

const BLUE = "#2563c9";
const GREY = "#94a0b2";
const AGENT_LOSSES = {
  q_loss: ["Q loss", "Steps of training"],
  prediction_loss: ["Prediction loss", "Steps of training"],
  offline_prediction_loss: ["Prediction loss", "Updates"],
  code_loss: ["Discretiser loss", "Steps of training"],
  frame_loss: ["Frame prediction loss", "Steps of training"],
  reward_loss: ["Reward prediction loss", "Steps of training"],
  value_loss: ["Value loss", "Steps of training"],
  negative_elbo: ["Negative ELBO", "Steps of training"],
} as const;
const PIXEL_NOTE = "Test play, in separate episodes, with raw rewards.";
const AGENT_NOTE = "Greedy play, in separate episodes. An offline encoder's agent plays at random until it has its states.";

function line(curve: Curve | undefined, name: string, color: string): Data {
  const mode = "lines+markers";
  return { type: "scatter", mode, name, x: curve?.steps, y: curve?.values, marker: { color, size: 4 } };
}

function axes(x: string, y: string) {
  return { xaxis: { title: { text: x } }, yaxis: { title: { text: y } } };
}

export function Curves({ run }: { run: Run }) {
  const { data: curves = {} } = useCurves(run);
  return (
    <div className="columns">
      {curves.return && (
        <Card title="Learning curve" note={run.spec.kind === "pixel-agent" ? PIXEL_NOTE : AGENT_NOTE}>
          <Plot
            height={260}
            data={[line(curves.return, "Return", BLUE)]}
            layout={axes("Steps of training", "Mean return")}
          />
        </Card>
      )}
      {Object.entries(AGENT_LOSSES).map(
        ([name, [title, x]]) =>
          curves[name] && (
            <Card key={name} title={title} note="Of the latest batch from the replay.">
              <Plot height={260} data={[line(curves[name], title, GREY)]} layout={axes(x, "Loss")} />
            </Card>
          ),
      )}
      {curves.training_loss && (
        <Card title="Encoder loss" note="How surprised the RNN is by each next step.">
          <Plot
            height={260}
            data={[
              line(curves.training_loss, "Training", GREY),
              line(curves.held_out_loss, "Held out", BLUE),
            ]}
            layout={axes("Updates", "Bits a step")}
          />
        </Card>
      )}
      {curves.dqn_return && (
        <Card
          title="DQN learning curve"
          note="Greedy play on the learned states. Replay starts with the encoder's episodes."
        >
          <Plot
            height={260}
            data={[line(curves.dqn_return, "Return", BLUE)]}
            layout={axes("Further steps in the environment", "Mean return")}
          />
        </Card>
      )}
    </div>
  );
}
