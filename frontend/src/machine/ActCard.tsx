import { Card } from "../components/Card";
import { Switch } from "../components/Switch";
import type { Cell, Journey, Mode } from "./journey";
import { Maze } from "./Maze";
import { PlanPanel } from "./PlanPanel";
import { PlayPanel } from "./PlayPanel";
import { ReplayPanel } from "./ReplayPanel";
import type { Subject } from "./view";

const PANELS = { plan: PlanPanel, play: PlayPanel, replay: ReplayPanel };
const TRAIL = 6;

export function ActCard({ subject, journey }: { subject: Subject; journey: Journey }) {
  const { states, maze, actions, selected, other, change } = subject;
  const { mode, stops, place } = journey;
  const modes = { ...(actions[0] !== null && { plan: "Plan" }), play: "Play", replay: "Recorded" };
  const picker = <Switch<Mode> label="Follow" options={modes} value={mode} onChange={(chosen) => change({ mode: chosen, step: null, state: null })} />;
  const moves = stops.slice(1).map((stop, index): [Cell, Cell] => [stops[index]!.cell, stop.cell]);
  const cellsOf = (state: number | null) => (state === null ? [] : states[state]!.places.map(({ cell }) => cell));
  // Several states share a cell, and each click takes the next.
  const pick = (cell: number[]) => {
    const there = states.filter(({ id }) => cellsOf(id).some((one) => one.join() === cell.join())).map(({ id }) => id);
    if (there.length) change({ state: there[(there.indexOf(selected ?? NaN) + 1) % there.length] });
  };
  const Panel = PANELS[mode];
  return (
    <Card title="Act" controls={picker}>
      <Panel subject={subject} journey={journey}>
        {maze && (
          <Maze
            rows={maze}
            moves={mode === "plan" ? moves : moves.slice(Math.max(0, place - TRAIL), Math.max(0, place))}
            selected={cellsOf(selected)}
            paired={cellsOf(other)}
            here={stops[place]?.cell}
            onPick={pick}
          />
        )}
      </Panel>
    </Card>
  );
}
