"""Short descriptions of states, such as "junction, after cue up".

A description gives the observation that enters the state, and then whatever distinguishes it from
the other states that are entered with the same observation (its aliases). If the observation says
little, the description gives what the state predicts.
"""

from collections import Counter, OrderedDict
from collections.abc import Mapping

from unifilar._data import list_observations
from unifilar._machines import HistoryNode, Machine, group_by

_MAX_SUFFIX_LENGTH = 4
_MAX_NAME_LENGTH = 40
# An observation that makes up this fraction of a state's arrivals describes it alone.
_DOMINANT_FRACTION = 0.9
# This precedes the most common of three or more observations, if none is dominant.
_MIXED_PREFIX = "most often "


def describe_states(machine: Machine, histories: Mapping[int, HistoryNode]) -> list[str]:
    """Return a description of each state, given the states' most common histories.

    In a description, "after X" and "before X" hold for every history of the state, whereas "via"
    gives only the most common one.
    """
    observations, landmarks = describe_observations(machine), _Landmarks(machine)
    descriptions, forecasts = [""] * len(machine.states), _describe_forecasts(machine)
    for aliases in group_by(observations, observations.get).values():
        for qualifier, states in landmarks.split(aliases).items():
            for state, text in _disambiguate(states, observations, forecasts, histories).items():
                descriptions[state] = text + qualifier
    return descriptions


def _describe_forecasts(machine: Machine) -> dict[int, str]:
    """Return a phrase such as "expects b (62%)" for each state of a machine without actions."""
    forecasts = {}
    for state, row in group_by(machine.transitions, lambda t: t.source).items():
        if (best := max(row, key=lambda t: t.probability)).action is None:
            name = "the end" if best.observation is None else _truncate(best.observation)
            percent = min(round(100 * best.probability), 100 if best.probability == 1 else 99)
            forecasts[state] = f"expects {name} ({percent}%)"
    return forecasts


def describe_observations(machine: Machine) -> dict[int, str]:
    """Return a phrase for the observations that enter each state, such as "mostly hall"."""
    arrivals = {state: Counter[str]() for state in range(len(machine.states))}
    departures = Counter[int]()
    for start in machine.start:
        if start.observation is not None:
            arrivals[start.state].setdefault(start.observation, 0)
    for t in machine.transitions:
        if t.target is not None and t.observation is not None:
            arrivals[t.target][t.observation] += t.count
        departures[t.source] += t.count
    bare_starts = {start.state for start in machine.start if start.observation is None}

    def describe(state: int, counts: Counter[str]) -> str:
        names = [_truncate(name) for name, _ in counts.most_common(2)]
        # A visit that no step led to is the start of an episode.
        if counts and state in bare_starts and departures[state] > 2 * counts.total():
            return "usually the start"
        if len(counts) > 1 and max(counts.values()) >= _DOMINANT_FRACTION * counts.total() > 0:
            return f"mostly {names[0]}"
        if len(counts) > 2:
            return f"{_MIXED_PREFIX}{names[0]}"
        return " or ".join(sorted(names)) or "the start"

    return {state: describe(state, counts) for state, counts in arrivals.items()}


def _truncate(name: str) -> str:
    return name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - 1] + "…"


def _disambiguate(
    states: list[int],
    observations: Mapping[int, str],
    forecasts: Mapping[int, str],
    histories: Mapping[int, HistoryNode],
) -> dict[int, str]:
    """Describe aliased states by a unique suffix of their histories, or else by their forecasts.

    States that even those do not tell apart are described by the lengths of their histories.
    """
    texts = {state: observations[state] for state in states}
    reached = [state for state in states if state in histories] if len(states) > 1 else []
    num_alike = Counter(map(forecasts.get, states))
    for state in states:
        is_vague = state in reached or texts[state].startswith(_MIXED_PREFIX)
        if is_vague and state in forecasts and num_alike[forecasts[state]] == 1:
            texts[state] += f", {forecasts[state]}"
        elif state in reached and (length := histories[state].length):
            texts[state] += f", usually first at step {length}"
        elif state in reached:
            texts[state] += ", at the start"
    # Shorter suffixes come later, so each state keeps its shortest unique one.
    for length in range(_MAX_SUFFIX_LENGTH, 1, -1):
        suffixes = {state: histories[state].last_observations(length) for state in reached}
        for state, *others in group_by(suffixes, suffixes.get).values():
            if not others and suffixes[state]:
                texts[state] = "via " + " › ".join(map(_truncate, suffixes[state]))
    return texts


class _Landmarks:
    """The events (rewards and observations) that occur on every path to each state, and on any.

    This is a "must" and a "may" data-flow analysis, run to a fixed point. A set of events is an
    integer with one bit for each event.
    """

    def __init__(self, machine: Machine) -> None:
        rewards = Counter(t.reward for t in machine.transitions)
        # Rare rewards come first, since they tend to be what a state remembers.
        events = [*sorted(rewards, key=rewards.__getitem__), *list_observations(machine)]
        self._events = [event for event in events if event is not None]
        bits = Counter[float | str | None]({event: 1 << i for i, event in enumerate(self._events)})
        self._must: dict[int, int] = {}
        self._may: dict[int, int] = {}
        outgoing = group_by(machine.transitions, lambda t: t.source)
        # The worklist is an ordered set, since searching a queue would be slow for a large model.
        worklist = OrderedDict.fromkeys(start.state for start in machine.start)
        for start in machine.start:
            self._merge(start.state, bits[start.observation], bits[start.observation])
        while worklist:
            state, _ = worklist.popitem(last=False)
            for t in outgoing[state]:
                step_events = bits[t.reward] | bits[t.observation]
                must, may = self._must[state] | step_events, self._may[state] | step_events
                if t.target is not None and self._merge(t.target, must, may):
                    worklist[t.target] = None

    def _merge(self, state: int, must: int, may: int) -> bool:
        """Add the events of one more way into a state, and return whether its sets changed."""
        previous = self._must.get(state), self._may.get(state)
        self._must[state] = self._must.get(state, must) & must
        self._may[state] = self._may.get(state, 0) | may
        return previous != (self._must[state], self._may[state])

    def split(self, aliases: list[int]) -> dict[str, list[int]]:
        """Group states by an event that some of them always follow and the others never do.

        Each group's key is a phrase such as ", after key" or ", before key". If there is no such
        event, there is one group, whose key is empty.
        """
        # The integer -1 has every bit set, and so stands for all events.
        always_or_never, in_some, in_all = -1, 0, -1
        for state in aliases:
            must = self._must.get(state, 0)
            always_or_never &= must | ~self._may.get(state, -1)
            in_some, in_all = in_some | must, in_all & must
        if not (separating := always_or_never & in_some & ~in_all):
            return {"": aliases}

        def describe(state: int) -> str:
            passed = separating & self._must[state]
            events = passed or separating
            # The expression `events & -events` keeps only the lowest bit.
            event = self._events[(events & -events).bit_length() - 1]
            name = _truncate(event) if isinstance(event, str) else f"reward {event:g}"
            return f", {'after' if passed else 'before'} {name}"

        return group_by(aliases, describe)
