import { useMemo } from "react";
import { apiPath } from "../base";
import { Card } from "../components/Card";
import { Switch } from "../components/Switch";
import { brief, counted, fixed } from "../format";
import { edgeKey, usualRewardOf } from "../graph/edges";
import { MachineGraph, type Marks } from "../graph/MachineGraph";
import type { Journey } from "./journey";
import { carrying, found, graphShown, usualShare } from "./shown";
import { StatesTable } from "./StatesTable";
import { titleOf, type Subject } from "./view";

const LEAST = [0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.9];
const SHARES = [1, 0.99, 0.95, 0.9, 0.8, 0.5];
const NAME_END = 22;
const MAX_REACH = 3;

interface Props {
  subject: Subject;
  journey: Journey;
  groups: number[] | undefined;
}

export function GraphCard({ subject, journey, groups }: Props) {
  const { machine, states, actions, selected, other, view, change } = subject;
  const { least, labels } = view;
  const action = view.action === null ? undefined : actions[view.action];
  const [centre, reach] = view.focus > 0 ? [selected, Math.min(view.focus, MAX_REACH)] : [null, 0];
  // As text, so that a new discount's values do not lay the graph out again.
  const ending = (text: string | null) => (text && text.length > NAME_END ? `…${text.slice(-NAME_END)}` : text);
  const names = JSON.stringify(states.map(({ name, history_name }) => name ?? (view.histories ? ending(history_name) : null)));
  const share = useMemo(() => (view.share !== null && view.share > 0 ? Math.min(view.share, 1) : usualShare(machine)), [machine, view.share]);
  const [busiest, carried] = useMemo(() => carrying(machine.transitions, share), [machine, share]);
  const graph = useMemo(
    () => graphShown(machine, JSON.parse(names), { action, least, share, groups, centre, reach, labels }),
    [machine, names, action, least, share, groups, centre, reach, labels],
  );
  const matches = useMemo(() => found(states, machine, view.find), [states, machine, view.find]);
  const usualReward = useMemo(() => usualRewardOf(machine.transitions), [machine]);

  const groupOf = (state: number | null) => (state === null ? null : (groups?.[state] ?? state));
  const edges = journey.stops.slice(1).map((stop, index) => edgeKey(groupOf(journey.stops[index]!.state)!, groupOf(stop.state)));
  const marks: Marks = {
    selected: groupOf(selected),
    other: groupOf(other),
    found: matches && new Set([...matches].map((state) => groupOf(state)!)),
    planned: new Set(journey.mode === "plan" ? edges : []),
    taken: edges[journey.place - 1],
  };
  const notes = [
    carried < 1 && reach === 0 && `${busiest.length} of ${counted(machine.transitions.length, "transition")} carry ${fixed(100 * carried, 1)}% of the steps. The rest are hidden.`,
    graph.labelled
      ? `Edges read ${actions[0] === null ? "“observation”" : "“action / observation”"}${groups ? "" : ", then the probability if it is not 1"}.`
      : "Focus on a state to read its edges.",
    graph.labelled && usualReward !== 0 && `A step pays ${brief(usualReward)} unless marked.`,
    graph.starts.size > 0 && "A ring marks a start.",
    marks.planned.size > 0 && "The plan is the thick orange line.",
    groups && "“+2” marks a state with two others merged into it.",
  ];
  const picker = <Switch label="Show as" options={{ graph: "Graph", table: "Table" }} value={view.as} onChange={(as) => change({ as })} />;
  return (
    <Card title="ε-machine" controls={picker} note={view.as === "graph" && notes.filter(Boolean).join(" ")}>
      <div className="row filters">
        <input
          type="search"
          aria-label="Find a state"
          placeholder="Find a state"
          value={view.find}
          onChange={({ target }) => change({ find: target.value })}
          onKeyDown={({ key }) => key === "Enter" && matches?.size && change({ state: [...matches][([...matches].indexOf(selected!) + 1) % matches.size] })}
        />
        {actions.length > 1 && (
          <select aria-label="Filter by action" value={view.action ?? ""} onChange={({ target }) => change({ action: target.value ? Number(target.value) : null })}>
            <option value="">All actions</option>
            {actions.map((name, index) => (
              <option key={index} value={index}>
                {name}
              </option>
            ))}
          </select>
        )}
        <select aria-label="Filter by probability" value={least} onChange={({ target }) => change({ least: Number(target.value) })}>
          {[...new Set([...LEAST, least])].map((value) => (
            <option key={value} value={value}>
              {value ? `Probability ≥ ${value}` : "Any probability"}
            </option>
          ))}
        </select>
        {view.as === "graph" && (
          <>
            <select aria-label="Focus" value={reach} onChange={({ target }) => change({ focus: Number(target.value), state: selected ?? machine.start[0]!.state })}>
              <option value={0}>Whole machine</option>
              {Array.from({ length: MAX_REACH }, (_, index) => (
                <option key={index} value={index + 1}>
                  Focus: {counted(index + 1, "step")} around
                </option>
              ))}
            </select>
            <select aria-label="Share of the data" value={share} onChange={({ target }) => change({ share: Number(target.value) })}>
              {[...new Set([...SHARES, share])].map((value) => (
                <option key={value} value={value}>
                  {value === 1 ? "All of the data" : `${brief(100 * value)}% of the data`}
                </option>
              ))}
            </select>
            <label>
              <input type="checkbox" checked={view.histories} onChange={({ target }) => change({ histories: target.checked })} /> Name by history
            </label>
            {graph.canLabel && (
              <label>
                <input type="checkbox" checked={graph.labelled} onChange={({ target }) => change({ labels: target.checked })} /> Label edges
              </label>
            )}
          </>
        )}
        <output className="muted">{matches && `${counted(matches.size, "state")} found`}</output>
      </div>
      {view.as === "graph" ? (
        <MachineGraph graph={graph} marks={marks} titleOf={(state) => titleOf(states[state]!)} onSelect={(state) => change({ state })} />
      ) : (
        <StatesTable subject={subject} matches={matches} filter={{ action, least }} />
      )}
      <p className="note">
        A figure for a page{view.share === null ? "" : ", of this share"}:
        {["SVG", "PDF", "PNG", "TikZ"].map((format) => (
          <span key={format}>
            {" "}
            <a href={apiPath(`/runs/${subject.id}/export/${format.toLowerCase()}${view.share === null ? "" : `?share=${share}`}`)}>{format}</a>
          </span>
        ))}
      </p>
    </Card>
  );
}
