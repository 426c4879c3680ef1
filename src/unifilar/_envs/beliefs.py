"""A model's true machine, where it has few enough beliefs. They are compared as exact fractions."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from functools import cache

from unifilar._data import Model
from unifilar._machines import Machine, minimise, unfold

_Belief = tuple[tuple[int, Fraction], ...]
_Weights = dict[int, Fraction]

_MOST_WORK = 100_000
_LARGEST_DENOMINATOR = 10**60


class _TooManyBeliefsError(Exception):
    pass


def true_machine_of(model: Model) -> Machine | None:
    if model.machine is not None and model.stationary:
        return minimise(model.machine)
    work = 0
    exact = cache(lambda probability: Fraction(probability).limit_denominator(10**12))

    def steps(
        belief: _Belief,
    ) -> Iterator[tuple[str | None, str | None, float, _Belief | None, float]]:
        nonlocal work
        for number, action in enumerate(model.actions):
            after: dict[tuple[str | None, float, bool], _Weights] = defaultdict(_no_weights)
            for state, weight in belief:
                for chance, target, seen, reward in model.rows.get((state, number), ()):
                    after[seen, reward, target is None][target or 0] += weight * exact(chance)
                    work += 1
                if work > _MOST_WORK or weight.denominator > _LARGEST_DENOMINATOR:
                    raise _TooManyBeliefsError
            total = sum(sum(weights.values()) for weights in after.values())
            for (seen, reward, ends), weights in after.items():
                chance = float(sum(weights.values()) / total)
                yield action, seen, reward, None if ends else _belief(weights), chance

    first: dict[str | None, _Weights] = defaultdict(_no_weights)
    for chance, state, seen in model.start:
        if chance:
            first[seen][state] += exact(chance)
    try:
        return unfold([(o, _belief(w), float(sum(w.values()))) for o, w in first.items()], steps)
    except (_TooManyBeliefsError, ZeroDivisionError):
        return None


def _no_weights() -> _Weights:
    return defaultdict(Fraction)


def _belief(weights: _Weights) -> _Belief:
    total = sum(weights.values())
    return tuple((state, weight / total) for state, weight in sorted(weights.items()))
