import { useEffect, useState } from "react";
import { EpisodePicker } from "../agent/EpisodePicker";
import type { Film } from "../api/client";
import { useEpisodes } from "../api/queries";
import { Card } from "../components/Card";
import { Trouble } from "../components/Trouble";
import { brief, counted } from "../format";

const STEP_MS = 125;

export interface Moment {
  episode: number;
  step: number;
}

interface Props {
  id: string;
  films: Film[];
  moment: Moment;
  onMoment: (moment: Moment) => void;
}

export function PlayerCard({ id, films, moment: { episode, step }, onMoment }: Props) {
  const { data, error } = useEpisodes(id);
  const [started, setStarted] = useState(false);
  const film = films[episode]!;
  const last = film.values.length - 1;
  const playing = started && step < last;
  useEffect(() => {
    if (!playing) return;
    const timer = setTimeout(() => onMoment({ episode, step: step + 1 }), STEP_MS);
    return () => clearTimeout(timer);
  }, [playing, episode, step, onMoment]);
  const steps = data?.episodes[episode]?.steps;
  if (!data || !steps) return <Trouble error={error} />;

  const go = (moment: Moment, play = false) => {
    setStarted(play);
    onMoment(moment);
  };
  const picker = <EpisodePicker episodes={data.episodes} value={episode} onChange={(chosen) => go({ episode: chosen, step: 0 })} />;
  const ending = steps.at(-1)?.terminated ? "to its end" : "until it was cut off";
  const rest = steps.length - 1 > last ? ` The first ${last} are filmed.` : "";
  const { action, reward, terminated } = steps[step]!;
  const unpredicted = film.predicted ? "Nothing came before this step." : "This method predicts no frames.";
  return (
    <Card title="Episode player" controls={picker} note={`A test episode: ${counted(steps.length - 1, "step")} ${ending}.${rest}`}>
      <div className="frames">
        <Frame id={id} sheet={film.real} step={step} name="Real frame" />
        <Frame id={id} sheet={film.seen} step={step} name="What the agent saw" remark={film.blank[step] ? "blank" : undefined} />
        {film.predicted && step > 0 ? (
          <Frame id={id} sheet={film.predicted} step={step} name="What it predicted" remark="a step earlier" />
        ) : (
          <figure>
            <div className="frame empty">{unpredicted}</div>
            <figcaption>What it predicted</figcaption>
          </figure>
        )}
      </div>
      <div className="row transport">
        <button onClick={() => go({ episode, step: step < last ? step : 0 }, !playing)}>{playing ? "Pause" : "Play"}</button>
        <input type="range" aria-label="Step" max={last} value={step} onChange={({ target }) => go({ episode, step: Number(target.value) })} />
        <output>
          Step {step}
          {action !== null && ` · ${action} · reward ${brief(reward)}`}
          {terminated ? " · the end" : ` · value ${brief(film.values[step]!)}`}
        </output>
      </div>
    </Card>
  );
}

interface FrameProps {
  id: string;
  sheet: Film["real"];
  step: number;
  name: string;
  remark?: string;
}

/** One tile of a sheet. The inner picture's own box does the cutting. */
function Frame({ id, sheet: { file, columns, width, height }, step, name, remark }: FrameProps) {
  const [x, y] = [(step % columns) * width, Math.floor(step / columns) * height];
  return (
    <figure>
      <svg className="frame" role="img" aria-label={name} viewBox={`0 0 ${width} ${height}`}>
        <svg width={width} height={height} viewBox={`${x} ${y} ${width} ${height}`}>
          <image href={`/api/v1/runs/${id}/artifacts/${file}`} />
        </svg>
      </svg>
      <figcaption>
        {name}
        {remark && <small> ({remark})</small>}
      </figcaption>
    </figure>
  );
}
