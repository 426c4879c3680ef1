"""The part of a generator of symbols that the dashboard draws."""

from unifilar._core import Record
from unifilar._data import Start, State, Transducer, Transition, fold_in_backoff

_MIN_START_FRACTION = 0.01


class GeneratorGraph(Record):
    """A generator without the transitions that only smoothing allows. It cannot score a log."""

    states: list[State]
    start: list[Start]
    transitions: list[Transition]
    """Each has its full probability, including any that comes from a shorter context."""


def build_generator_graph(generator: Transducer) -> GeneratorGraph:
    """Keep the transitions that the data took, or all of them if the generator has no counts."""
    transitions = fold_in_backoff(generator).transitions
    # Smoothing also makes every state a possible start, which would hide the real ones.
    least = _MIN_START_FRACTION * max(start.probability for start in generator.start)
    return GeneratorGraph(
        states=list(generator.states),
        start=[start for start in generator.start if start.probability >= least],
        transitions=[t for t in transitions if t.count] or list(transitions),
    )
