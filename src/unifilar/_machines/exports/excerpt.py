"""The part of a machine that a drawing shows."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from unifilar._data import Transducer, Transition, is_unifilar
from unifilar._machines.chain import long_run_distribution, random_policy_steps
from unifilar._machines.histories import history_name, shortest_trails

END = "end"


class Excerpt(NamedTuple):
    states: list[int]
    # None is marked for a process that may be joined anywhere.
    starts: set[int]
    names: dict[int, str]
    # Parallel transitions share an edge.
    edges: dict[tuple[int, int | str], list[Transition]]
    # Says what is left out, if anything is.
    caption: str

    @property
    def transitions(self) -> list[Transition]:
        return [t for parallel in self.edges.values() for t in parallel]

    @property
    def ends(self) -> bool:
        return any(target == END for _, target in self.edges)


def busiest_first(machine: Transducer) -> tuple[list[Transition], list[float]]:
    """The transitions, and the share of the steps that they carry up to each."""
    weighted = [(t, float(t.count)) for t in machine.transitions if t.probability > 0]
    if not any(weight for _, weight in weighted):
        shares = long_run_distribution(machine)
        weighted = [(t, shares[t.source] * chance) for t, chance in random_policy_steps(machine)]
    weighted.sort(key=lambda pair: -pair[1])
    totals = np.cumsum([weight for _, weight in weighted])
    return [t for t, _ in weighted], (totals / max(totals[-1:].sum(), 1e-300)).tolist()


def names_of(machine: Transducer) -> dict[int, str]:
    """No history makes a generator's state certain."""
    trails = shortest_trails(machine)[0] if is_unifilar(machine) else {}
    return {state: history_name(trail) for state, trail in trails.items()}


def excerpt_of(
    machine: Transducer, share: float | None = None, names: dict[int, str] | None = None
) -> Excerpt:
    """With the fewest transitions that carry this share of the steps."""
    shown, states, caption = list(machine.transitions), [state.id for state in machine.states], ""
    if share is not None and share < 1:
        ranked, carried = busiest_first(machine)
        count = int(np.searchsorted(carried, share - 1e-12)) + 1
        if count < len(ranked):
            kept = set(map(id, ranked[:count]))
            shown = [t for t in shown if id(t) in kept]
            states = sorted({x for t in shown for x in (t.source, t.target) if x is not None})
            percent = int(carried[count - 1] * 1_000 + 1e-9) / 10
            caption = (
                f"{count:,} of {len(ranked):,} transitions and {len(states):,} of "
                f"{len(machine.states):,} states, which carry {percent:g}% of the steps."
            )
    edges: dict[tuple[int, int | str], list[Transition]] = defaultdict(list)
    for t in shown:
        edges[t.source, END if t.target is None else t.target].append(t)
    starts = {start.state for start in machine.start if start.probability > 0}
    starts = set() if len(starts) == len(machine.states) > 1 else starts
    return Excerpt(states, starts, names or {}, dict(edges), caption)


def edge_label(t: Transition, usual_reward: float = 0.0) -> str:
    text = " / ".join(part for part in (t.action, t.observation) if part is not None) or "stop"
    text += f" ({t.reward:+g})" * (t.reward != usual_reward)
    # Rounding must not make a transition look certain.
    chance = f"{t.probability:.3g}"
    text += f" : {'>0.999' if chance == '1' else chance}" * (t.probability < 1)
    return printable(text)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
