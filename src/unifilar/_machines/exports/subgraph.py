"""The part of a model that a drawing shows, which is all of it or its most frequent transitions."""

from functools import cached_property

import numpy as np

from unifilar._core import Floats, format_count
from unifilar._data import Transducer, Transition, format_wait
from unifilar._machines.emissions.naming import list_typical_readings
from unifilar._machines.exports.fonts import escape_unprintable
from unifilar._machines.grouping import group_by
from unifilar._machines.structure import markov_chain
from unifilar._machines.structure.histories import most_common_histories, name_histories
from unifilar._machines.structure.pruning import NEGLIGIBLE_PROBABILITY, drop_negligible_transitions

# Transitions that terminate an episode are drawn to a node with this name.
END_NODE = "end"
# This says whether a drawing names its states, or else gives the lines of text in each state.
StateNames = bool | dict[int, list[str]] | None


class Subgraph:
    """The states and the transitions to draw. `top` and `cover` select the most frequent ones.

    Args:
        model: The model, all of which is drawn.
        names: The lines of text to show in some of its states.

    Attributes:
        states: The ids of the states.
        starts: The states to mark as starts. None is marked if the process may start in any state.
        edges: The transitions, keyed by (source, target), so that parallel ones share an edge.
        caption: A sentence that says what is left out, which is empty if nothing is.
    """

    def __init__(self, model: Transducer, names: dict[int, list[str]]) -> None:
        self._model, self.transitions, self.names = model, model.transitions, names
        self.states = [state.id for state in model.states]
        starts = {start.state for start in model.start if start.probability > 0}
        self.starts = set() if len(starts) == len(model.states) > 1 else starts
        self.edges = group_by(model.transitions, _get_endpoints)
        self.has_end_node = any(target == END_NODE for _, target in self.edges)
        self.caption = ""

    def format_label(self, transition: Transition, default_reward: float = 0.0) -> str:
        """Return a transition's label, followed by its median wait in brackets if it has one."""
        text, waits = _format_outcome(transition, default_reward), self._model.waits
        if transition.wait is None or waits is None:
            return text
        return f"{text} [{format_wait(transition.wait.median, waits.unit)}]"

    def count_for_share(self, share: float) -> int:
        """Return how many transitions it takes to cover this fraction of the steps."""
        ranked, coverage = self._ranking
        needed = int(np.searchsorted(coverage, share - 1e-12)) + 1
        return len(ranked) if share >= 1 else min(needed, len(ranked))

    def count_for_edges(self, max_edges: int) -> int:
        """Return how many of the most frequent transitions fit on this many edges."""
        (ranked, _), edges = self._ranking, set()
        for index, transition in enumerate(ranked):
            edges.add(_get_endpoints(transition))
            if len(edges) > max_edges:
                return index
        return len(ranked)

    def cover(self, share: float) -> "Subgraph":
        """Return the subgraph of the fewest transitions that cover this fraction of the steps."""
        return self if share >= 1 else self.top(self.count_for_share(share))

    def top(self, count: int) -> "Subgraph":
        """Return the subgraph of the `count` most frequent transitions."""
        ranked, coverage = self._ranking
        if count >= len(ranked):
            return self
        top_ids = set(map(id, ranked[:count]))
        shown = tuple(t for t in self.transitions if id(t) in top_ids)
        part = Subgraph(self._model.model_copy(update={"transitions": shown}), self.names)
        part.states = sorted({s for t in shown for s in (t.source, t.target) if s is not None})
        percent = int(coverage[count - 1] * 1_000 + 1e-9) / 10
        share = f"{percent:g}" if percent else "under 0.1"
        part.caption = (
            f"This shows {count:,} of {len(ranked):,} transitions and {len(part.states):,} of "
            f"{len(self.states):,} states, which carry {share}% of the steps. {self.caption}"
        ).strip()
        return part

    @cached_property
    def _ranking(self) -> tuple[list[Transition], Floats]:
        """The possible transitions, the most frequent first, and their cumulative share of steps.

        A model without counts is ranked by its long-run frequencies under a random policy.
        """
        weighted = [(t, float(t.count)) for t in self.transitions if t.probability > 0]
        if not any(weight for _, weight in weighted):
            stationary = markov_chain.stationary_distribution(self._model)
            transitions = markov_chain.random_policy_transitions(self._model)
            weighted = [(t, stationary[t.source] * p) for t, p in transitions]
        weighted.sort(key=lambda pair: -pair[1])
        totals = np.cumsum([weight for _, weight in weighted])
        return [t for t, _ in weighted], totals / max(totals[-1:].sum(), 1e-300)


def _get_endpoints(transition: Transition) -> tuple[int, int | str]:
    return transition.source, END_NODE if transition.target is None else transition.target


def name_states(model: Transducer) -> dict[int, str]:
    """Name each state that a history reaches by the end of its most common history."""
    return name_histories(most_common_histories(model)[0])


def make_subgraph(
    model: Transducer, names: StateNames, share: float | None, *, is_figure: bool = False
) -> Subgraph:
    """Return all that a drawing of the model may show, given the options of `Machine.export`.

    In a generator of measurements, states are named by their typical readings, and negligible
    transitions are left out unless the share is 1. In any other model, a state is named by the end
    of its most common history, and by default only in a figure.
    """
    if isinstance(names, dict):
        return Subgraph(model, names)
    if model.emissions is None:
        is_named = is_figure if names is None else names
        histories = name_states(model) if is_named else {}
        return Subgraph(model, {state: [name] for state, name in histories.items() if name})
    shown = model if share == 1 else drop_negligible_transitions(model)
    graph = Subgraph(shown, {} if names is False else list_typical_readings(model))
    if num_omitted := len(model.transitions) - len(shown.transitions):
        omitted = format_count(num_omitted, "transition")
        graph.caption = f"This leaves out {omitted} of probability under {NEGLIGIBLE_PROBABILITY}."
    return graph


def _format_outcome(transition: Transition, default_reward: float) -> str:
    """Return "action / observation (reward) : probability", without the parts that say nothing."""
    text = " / ".join(filter(None, (transition.action, transition.observation)))
    # A step of a generator of measurements has an empty observation, and may have no action.
    parts = [text or "stop"] if text or transition.observation is None else []
    if transition.reward != default_reward:
        parts.append(f"({transition.reward:+g})")
    if transition.probability < 1:
        # Rounding must not make a transition look certain.
        rounded = f"{transition.probability:.3g}"
        parts.append((": " if parts else "") + (">0.999" if rounded == "1" else rounded))
    return escape_unprintable(" ".join(parts) or "1")
