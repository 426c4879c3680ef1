import { useMemo } from "react";
import { Card } from "../components/Card";
import { SegmentedControl, toOptions } from "../components/inputs";
import { joinSentences } from "../format";
import { getEdgeKey, mostCommonReward } from "../graph/graph";
import { MachineGraph, type Highlights } from "../graph/MachineGraph";
import { useLayout } from "../graph/useLayout";
import { clamp } from "../math";
import { getStateName, useWorkbench } from "./context";
import { buildVisibleGraph, needsSummary, searchStates, summarise } from "./filters";
import { GraphFilters } from "./GraphFilters";
import { describeMarks, describeNotation } from "./legend";
import { StatesTable } from "./StatesTable";
import { SummaryButtons } from "./SummaryButtons";
import { getImpossibleStep, getStepEdgeKey, getTransitionInto, toEdgeKey, type StatePair } from "./trajectory";
import { MAX_FOCUS_RADIUS } from "./view";

interface Props {
  /** The transitions to highlight. */
  path: StatePair[];
  /** What the legend calls those transitions. */
  pathName: string;
  /** For each state, the state that represents its group. This is undefined if no states are merged. */
  groups: number[] | undefined;
}

/** Applies the settings in the URL to the machine, and returns the graph to draw with the settings in effect. */
function useVisibleGraph({ path, groups }: Props) {
  const workbench = useWorkbench();
  const { machine, states, defaultState, actions, panel, selectedState, comparedState, trajectory, view } = workbench;
  const { minProbability, showLabels, maxStates, nameByHistory } = view;
  const action = view.action === null ? undefined : actions[view.action];
  const focusRadius = clamp(view.focusRadius, 0, MAX_FOCUS_RADIUS);
  const focusState = focusRadius > 0 ? (selectedState ?? defaultState) : undefined;
  const usualPath = focusRadius > 0 ? undefined : workbench.usualPath;
  const share = view.coverage !== null && view.coverage > 0 ? Math.min(view.coverage, 1) : null;
  const coverage = share ?? 1;
  const summary = useMemo(
    () => (share === null && focusRadius === 0 ? summarise(machine, usualPath, defaultState, maxStates) : undefined),
    [share, focusRadius, machine, usualPath, defaultState, maxStates],
  );
  const options = useMemo(
    () => ({ action, minProbability, coverage, groups, focusState, focusRadius, showLabels, summary, usualPath }),
    [action, minProbability, coverage, groups, focusState, focusRadius, showLabels, summary, usualPath],
  );
  const plainGraph = useMemo(() => buildVisibleGraph(machine, options), [machine, options]);

  // The State panel shows a path without being asked to, so there the user's own filters take precedence.
  const yieldsToFilters = panel === "state" && (focusRadius > 0 || action !== undefined || minProbability > 0);
  const { steps, position } = trajectory;
  const current = getTransitionInto(steps, position);
  const wanted = yieldsToFilters ? [] : [...path, ...(current ? [current] : [])];
  const plainKeys = new Set(plainGraph.edges.map(getEdgeKey));
  // These are compared as JSON, so that the graph is laid out again only when their contents change.
  const extrasJson = JSON.stringify({
    names: states.map((state) => state.name ?? (nameByHistory ? state.history_name : null)),
    descriptions: states.map(({ description }) => description),
    expandedStates: [selectedState, comparedState].filter(
      (state) => state !== null && !plainGraph.nodes.has(groups?.[state] ?? state),
    ),
    requiredEdges: [...new Set(wanted.map((pair) => JSON.stringify(pair)))]
      .map((text): StatePair => JSON.parse(text))
      .filter((pair) => !plainKeys.has(toEdgeKey(pair, groups))),
    impossibleSteps: (panel === "log" ? [...steps.keys()] : [position]).flatMap(
      (i) => getImpossibleStep(steps, i) ?? [],
    ),
  });
  const graph = useMemo(
    () => buildVisibleGraph(machine, { ...options, ...JSON.parse(extrasJson) }),
    [machine, options, extrasJson],
  );
  return { graph, summary, coverage, focusRadius, filter: { action, minProbability } };
}

/** Shows the machine as a graph or as a table of states, with the controls that filter it. */
export function GraphCard(props: Props) {
  const { path, pathName, groups } = props;
  const { machine, states, actions, usualPath, panel, selectedState, comparedState, trajectory, view, setView } =
    useWorkbench();
  const { graph, summary, coverage, focusRadius, filter } = useVisibleGraph(props);
  const layoutState = useLayout(graph);
  const drawn = typeof layoutState.layout === "object" ? layoutState.layout.graph : graph;
  const matches = useMemo(() => searchStates(states, machine, view.search), [states, machine, view.search]);
  const defaultReward = useMemo(() => mostCommonReward(machine.transitions), [machine]);

  const toGroup = (state: number | null) => (state === null ? undefined : (groups?.[state] ?? state));
  const pathEdges = new Set(path.map((pair) => toEdgeKey(pair, groups)));
  const highlights: Highlights = {
    selected: toGroup(selectedState),
    compared: toGroup(comparedState),
    matches: matches && new Set([...matches].map((state) => toGroup(state)!)),
    pathEdges,
    currentEdge: getStepEdgeKey(trajectory.steps, trajectory.position, groups),
  };
  const marks = joinSentences(describeMarks(graph, pathEdges, pathName), graph.extent);
  const notation = describeNotation(drawn, {
    hasActions: actions[0] !== null,
    hasWaits: Boolean(machine.waits),
    isMerged: groups !== undefined,
    defaultReward,
  });
  const select = (state: number | null) => {
    // These panels always describe a state, so clearing the selection would only move it to the default one.
    if (state === null && (panel === "state" || panel === "differ")) return;
    void setView(panel === "usual" && state !== null ? { state, panel: "state" } : { state });
  };
  const isGraph = view.display === "graph";
  const controls = (
    <>
      <GraphFilters
        matches={matches}
        coverage={summary ? null : coverage}
        focusRadius={focusRadius}
        showLabels={graph.canLabelEdges ? (view.showLabels ?? drawn.hasEdgeLabels) : undefined}
      />
      <SegmentedControl
        label="Show as"
        options={toOptions({ graph: "Graph", table: "Table" })}
        value={view.display}
        onChange={(display) => setView({ display })}
      />
    </>
  );
  return (
    <Card title="ε-machine" controls={controls}>
      {!isGraph && <StatesTable matches={matches} filter={filter} groups={groups} />}
      {isGraph && (
        <>
          <p className="note legend">
            {marks}{" "}
            {focusRadius === 0 && (summary || needsSummary(machine, usualPath)) && (
              <SummaryButtons
                numShown={summary ? graph.numStates : null}
                numStates={states.length}
                isDefault={summary !== undefined && view.maxStates === null}
                onChange={(maxStates) => setView({ maxStates, coverage: null })}
              />
            )}
          </p>
          <MachineGraph
            {...layoutState}
            highlights={highlights}
            caption={joinSentences(marks, notation)}
            getTooltip={(state) => `State ${state}: ${getStateName(states[state]!)}`}
            onSelect={select}
          />
          <p className="note">
            {notation} {!drawn.hasEdgeLabels && "Focus on a state, under Options, to see the labels of its edges."}
          </p>
        </>
      )}
    </Card>
  );
}
