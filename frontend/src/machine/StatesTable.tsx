import { parseAsBoolean, parseAsStringLiteral, useQueryStates } from "nuqs";
import { useEffect, useEffectEvent, useMemo } from "react";
import { PAGE_SIZE } from "../api/client";
import type { Transition } from "../api/types";
import { WithDetail } from "../components/WithDetail";
import { formatNumber, formatPercent, formatProbability, formatShort, formatStep, formatValue } from "../format";
import { ascending, DataTable, descending, type Columns } from "../tables/DataTable";
import { Pagination, usePage } from "../tables/Pagination";
import { useWorkbench } from "./context";
import { filterTransitions, mergeStateRows, type TransitionFilter } from "./filters";

const MAX_LISTED_TRANSITIONS = 12;
const ORDER_PARSERS = {
  sort: parseAsStringLiteral(["id", "visits", "value"]).withDefault("id"),
  descending: parseAsBoolean.withDefault(false),
};

type Row = ReturnType<typeof mergeStateRows>[number];

interface Props {
  matches: Set<number> | undefined;
  filter: TransitionFilter;
  /** For each state, the state that represents its group. This is undefined if no states are merged. */
  groups: number[] | undefined;
}

/** A sortable, paged table of the states that match the search. It turns to the page of the selected state. */
export function StatesTable({ matches, filter, groups }: Props) {
  const { machine, states, hasRewards, discount, selectedState, setView } = useWorkbench();
  const [order, setOrder] = useQueryStates(ORDER_PARSERS);
  const [page, setPage] = usePage();
  const outgoing = useMemo(() => Map.groupBy(machine.transitions, ({ source }) => source), [machine]);
  const getSortValue = (state: Row) => (state[order.sort] ?? 0) * (order.descending ? -1 : 1);
  const rows = mergeStateRows(states, groups)
    .filter(({ members }) => members.some((id) => matches?.has(id) ?? true))
    .sort((a, b) => getSortValue(a) - getSortValue(b));
  const selectedIndex = rows.findIndex(({ members }) => members.includes(selectedState ?? -1));
  const turnToSelected = useEffectEvent(() => selectedIndex >= 0 && setPage(Math.floor(selectedIndex / PAGE_SIZE)));
  useEffect(() => void turnToSelected(), [selectedState]);
  if (rows.length === 0) return <p className="empty">No state matches.</p>;

  const listTransitions = (members: number[]) => {
    const transitions = filterTransitions(
      members.flatMap((id) => outgoing.get(id) ?? []),
      filter,
    );
    if (!groups) return transitions;
    // A group has no probabilities of its own, and a probability of 1 is not shown.
    const merged = transitions.map((t) => ({
      ...t,
      target: t.target === null ? null : groups[t.target]!,
      probability: members.length > 1 ? 1 : t.probability,
    }));
    return [...new Map(merged.map((t) => [JSON.stringify([t.action, t.observation, t.reward, t.target]), t])).values()];
  };
  const renderChip = ({ id, members }: Row) => (
    <button
      className="chip nowrap"
      aria-label={`Select state ${id}`}
      aria-pressed={members.includes(selectedState ?? -1)}
      onClick={() => setView({ state: id })}
    >
      {members.length > 1 ? `${id} +${members.length - 1}` : id}
    </button>
  );
  const columns: Columns<Row, typeof order.sort> = [
    { header: "State", order: ascending("id"), cell: renderChip },
    {
      header: "Description",
      className: "wrap",
      cell: ({ name, description }) => (
        <>
          {name && <strong>{name} </strong>}
          {description}
        </>
      ),
    },
    {
      header: "Visits",
      className: "number",
      order: descending("visits"),
      cell: ({ visits, share }) => <WithDetail text={formatNumber(visits)} detail={formatPercent(share)} />,
    },
    hasRewards && {
      header: `Value at γ = ${discount}`,
      className: "number",
      order: descending("value"),
      cell: ({ value }) => formatValue(value),
    },
    hasRewards && { header: "Best action", className: "wrap", cell: (state) => state.best_actions.join(", ") },
    {
      header: "Transitions",
      className: "wrap",
      cell: ({ members }) => <TransitionList transitions={listTransitions(members)} />,
    },
  ];
  const offset = PAGE_SIZE * Math.min(page, Math.ceil(rows.length / PAGE_SIZE) - 1);
  return (
    <>
      <DataTable
        columns={columns}
        rows={rows.slice(offset, offset + PAGE_SIZE)}
        rowKey={({ id }) => id}
        selectedIndex={selectedIndex - offset}
        order={order}
        onSort={setOrder}
        limitHeight
      />
      <div className="controls space-above">
        <Pagination total={rows.length} />
      </div>
    </>
  );
}

function TransitionList({ transitions }: { transitions: Transition[] }) {
  const { hasRewards } = useWorkbench();
  const numHidden = transitions.length - MAX_LISTED_TRANSITIONS;
  return (
    <>
      {transitions
        .slice(0, MAX_LISTED_TRANSITIONS)
        .map(({ action, observation, reward, probability, target }, index) => (
          <div key={index}>
            {`${formatStep({ action, observation: observation ?? "stop" })} → ${target ?? "end"} `}
            <small>
              {hasRewards && `reward ${formatShort(reward)}`}{" "}
              {probability < 1 && `p = ${formatProbability(probability)}`}
            </small>
          </div>
        ))}
      {numHidden > 0 && <small>Select the state to see {numHidden} more.</small>}
    </>
  );
}
