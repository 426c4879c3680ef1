import type { Data, Layout } from "plotly.js";
import { useMemo } from "react";
import { useBeliefs, useStateList } from "../../api/machines";
import type { StateSummary } from "../../api/types";
import { Card } from "../../components/Card";
import { Loading } from "../../components/Loading";
import { axisLayout, escapeHtml, Plot } from "../../figures/Plot";
import { formatPercent, shortenDescription } from "../../format";
import { extent } from "../../math";
import { COLOURS } from "../../theme";
import { getStateName } from "../context";

const HEIGHT = 420;
const MAX_NAME_LENGTH = 32;
// Up to this many states show their number where there is no room for their name.
const MAX_NUMBERED_STATES = 25;
// A label takes about these fractions of the plot's width and height.
const LABEL_SIZE = { x: 0.27, y: 0.08 };
const NO_STATES: StateSummary[] = [];

type Beliefs = NonNullable<ReturnType<typeof useBeliefs>["data"]>;
type Place = Beliefs["hidden_states"][number];

/** Plots a sample of a hidden Markov model's beliefs, among its hidden states and the machine's states. */
export function BeliefsCard({ runId, hiddenNames }: { runId: string; hiddenNames: (string | null)[] }) {
  const { data: beliefs, error } = useBeliefs(runId);
  const states = useStateList(runId, undefined).data?.states ?? NO_STATES;
  const data = useMemo(
    () => (beliefs ? buildTraces(beliefs, states, hiddenNames) : []),
    [beliefs, states, hiddenNames],
  );
  const layout = useMemo(() => (beliefs ? buildLayout(beliefs) : {}), [beliefs]);
  const note =
    "Each dot is the generator's belief about its hidden state after one step of the data. The nearer it is to a square, the surer the generator was of that state. A diamond is the mean belief while the machine was in one of its states.";
  return (
    <Card title="Beliefs" note={note}>
      {beliefs ? <Plot height={HEIGHT} data={data} layout={layout} /> : <Loading error={error} height={HEIGHT} />}
      {beliefs?.projection === "principal components" && (
        <p className="note">
          These two directions hold {formatPercent(beliefs.variance_shown, 0)} of the beliefs' variance, so points that
          look close may not be. Hover over a mark for its name.
        </p>
      )}
    </Card>
  );
}

function buildLayout({ projection, hidden_states, x }: Beliefs): Partial<Layout> {
  const [left, right] = extent([...x, ...hidden_states.map((place) => place.x)]);
  const padding = 0.7 * LABEL_SIZE.x * (right - left);
  const axis = { visible: projection !== "simplex", showticklabels: false };
  const axes = axisLayout(
    "First principal component",
    "Second",
    { ...axis, range: [left - padding, right + padding] },
    axis,
  );
  return { ...axes, showlegend: true };
}

/** Returns the places that have room for a label, taking them in order. */
function selectLabelled(places: Place[]): Set<Place> {
  const [width, height] = (["x", "y"] as const).map((axis) => {
    const [min, max] = extent(places.map((place) => place[axis]));
    return LABEL_SIZE[axis] * (max - min) * (axis === "x" ? 1.4 : 1);
  });
  const labelled: Place[] = [];
  for (const place of places) {
    const isClear = ({ x, y }: Place) => Math.abs(x - place.x) > width! || Math.abs(y - place.y) > height!;
    if (labelled.every(isClear)) labelled.push(place);
  }
  return new Set(labelled);
}

/** Returns traces for the sampled beliefs, the generator's hidden states, and the mean belief in each machine state. */
function buildTraces(beliefs: Beliefs, states: StateSummary[], hiddenNames: (string | null)[]): Data[] {
  const { x, y, machine_state, machine_states, hidden_states, projection } = beliefs;
  const isSimplex = projection === "simplex";
  const byVisits = machine_states.toSorted((a, b) => (states[b.id]?.visits ?? 0) - (states[a.id]?.visits ?? 0));
  // The corners of a simplex are labelled outside it, where they take no room from the others.
  const labelled = new Set([...selectLabelled([...byVisits, ...hidden_states]), ...(isSimplex ? hidden_states : [])]);
  // The first corner is repeated, without its label, to close the outline of the simplex.
  const corners = isSimplex ? [...hidden_states, { ...hidden_states[0]! }] : hidden_states;
  const toPoints = (places: Place[], noun: string, getName: (id: number) => string | null | undefined) => {
    const getNumber = ({ id }: Place) =>
      places.length <= MAX_NUMBERED_STATES && !(isSimplex && places === corners) ? String(id) : "";
    const format = ({ id }: Place, maxLength: number) =>
      escapeHtml([id, shortenDescription(getName(id) ?? "", maxLength)].filter((part) => part !== "").join(": "));
    return {
      x: places.map((place) => place.x),
      y: places.map((place) => place.y),
      text: places.map((place) => (labelled.has(place) ? format(place, MAX_NAME_LENGTH) : getNumber(place))),
      customdata: places.map((place) => format(place, Infinity)),
      hovertemplate: `${noun} %{customdata}<extra></extra>`,
    };
  };
  return [
    {
      name: "Beliefs",
      x,
      y,
      mode: "markers",
      marker: { size: 4, opacity: 0.35, color: COLOURS.blue },
      customdata: machine_state,
      hovertemplate: "The machine was in state %{customdata}.<extra></extra>",
    },
    {
      ...toPoints(corners, "Hidden state", (id) => hiddenNames[id]),
      name: "Hidden states",
      mode: isSimplex ? "text+lines+markers" : "text+markers",
      textposition: corners.map((place) => (isSimplex && place.y === 0 ? "bottom center" : "top center")) as never,
      marker: { symbol: "square-open", size: 9, color: COLOURS.grey },
      line: { width: 1, color: COLOURS.grey },
    },
    {
      ...toPoints(machine_states, "Mean belief in state", (id) => states[id] && getStateName(states[id])),
      name: "Machine states",
      mode: "text+markers",
      textposition: "top center",
      textfont: { weight: 600 },
      marker: { symbol: "diamond", size: 9, color: COLOURS.orange },
    },
  ];
}
