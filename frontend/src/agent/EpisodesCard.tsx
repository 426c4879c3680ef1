import { parseAsInteger, useQueryState } from "nuqs";
import type { RecordedStep } from "../api/client";
import { useEpisodes } from "../api/queries";
import { Card } from "../components/Card";
import { Scroll } from "../components/Scroll";
import { Waiting } from "../components/Trouble";
import { brief, counted } from "../format";
import { Maze } from "../machine/Maze";
import { EpisodePicker } from "./EpisodePicker";

const LISTED_STEPS = 1000;

export function EpisodesCard({ id }: { id: string }) {
  const { data, error } = useEpisodes(id);
  const [chosen, choose] = useQueryState("episode", parseAsInteger.withDefault(0));
  const episode = data?.episodes[chosen] ?? data?.episodes[0];
  if (!data || !episode) return <Waiting error={error} />;
  const { steps } = episode;
  const picker = <EpisodePicker episodes={data.episodes} value={chosen} onChange={choose} />;
  const ending = steps.at(-1)?.terminated ? "to its end" : "until it was cut off";
  const rest = steps.length > LISTED_STEPS ? ` The first ${LISTED_STEPS} are listed.` : "";
  return (
    <Card
      title="Recorded episodes"
      controls={picker}
      note={`Greedy play after training: ${counted(steps.length - 1, "step")} ${ending}.${rest}`}
    >
      <div className="columns">
        {data.maze && (
          <Maze rows={data.maze} moves={steps.slice(1).map((to, at) => [steps[at]?.cell, to.cell])} />
        )}
        <Steps steps={steps.slice(0, LISTED_STEPS + 1)} />
      </div>
    </Card>
  );
}

function Steps({ steps }: { steps: RecordedStep[] }) {
  const hasStates = steps.some((step) => step.state !== null);
  return (
    <Scroll tall>
      <table>
        <thead>
          <tr>
            <th className="number">Step</th>
            <th>Action</th>
            <th>Observation</th>
            <th className="number">Reward</th>
            {hasStates && <th className="number">State</th>}
          </tr>
        </thead>
        <tbody>
          {steps.map((step, index) => (
            <tr key={index}>
              <td className="number">{index}</td>
              <td className="text">{step.action}</td>
              <td className="text">
                {[step.observation, ...(step.numbers ?? []).map(brief)].filter(Boolean).join(", ")}
              </td>
              <td className="number">{index > 0 && brief(step.reward)}</td>
              {hasStates && <td className="number">{step.state ?? "end"}</td>}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroll>
  );
}
