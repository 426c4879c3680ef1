import type { ReactNode } from "react";
import { brief, chance } from "../format";
import type { Journey } from "./journey";
import type { Subject } from "./view";

export interface PanelProps {
  subject: Subject;
  journey: Journey;
  /** The maze, if there is one. */
  children: ReactNode;
}

type Props = Omit<PanelProps, "children">;

/** The step that was just taken, and the state that it led to. */
export function Reached({ subject: { states, rewarded }, journey: { stops, place } }: Props) {
  const stop = stops[place];
  if (!stop) return <p className="reached muted">Step through it to follow the state.</p>;
  const state = stop.state === null ? undefined : states[stop.state];
  const seen = [stop.action, stop.observation].filter((word) => word != null).join(" / ");
  return (
    <p className="reached text" aria-live="polite">
      Step {place}
      {seen && `: ${seen}`}
      {place > 0 && rewarded && `, paying ${brief(stop.reward ?? 0)}`}
      {Boolean(stop.probability) && stop.probability! < 1 && `, with chance ${chance(stop.probability!)}`}
      {" → "}
      <strong>{state ? `state ${state.id}, ${state.name ?? state.description}` : "the end"}</strong>
      {stop.probability === 0 && <span className="caution"> The machine ruled this out, so its state is a guess.</span>}
    </p>
  );
}

export function Scrubber({ subject: { change }, journey: { stops, place } }: Props) {
  const last = stops.length - 1;
  const go = (step: number) => change({ step, state: null });
  return (
    <div className="row transport">
      <button disabled={place <= 0} onClick={() => go(place - 1)}>Back</button>
      <button disabled={place >= last} onClick={() => go(place + 1)}>Forward</button>
      <input type="range" aria-label="Step" max={last} value={Math.max(0, place)} onChange={({ target }) => go(Number(target.value))} />
    </div>
  );
}
