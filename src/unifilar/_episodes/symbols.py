"""Learning the symbols behind continuous observations: vectors or images that come in clumps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from unifilar._episodes.clumps import find_clumps
from unifilar._episodes.log import Letter
from unifilar._types import Floats

# Observations with no more numbers than this are named by their centre.
_NAMED_BY_PLACE = 4
# An observation is doubtful if its second-best symbol is within this many nats of its best.
_DOUBT = 10.0
_UNSEEN = 0.01


@dataclass(frozen=True)
class Symbols:
    centres: Floats
    names: list[str]
    # Of the noise around a centre, in each dimension.
    variance: float

    def name(self, observation: Any) -> str:
        squares = np.square(self.centres - np.ravel(observation)).sum(axis=1)
        return self.names[int(squares.argmin())]


def learn_symbols(observations: Sequence[Any], rng: np.random.Generator) -> Symbols:
    points = _points(observations)
    clumps = find_clumps(points, rng)
    clumps.sort(key=lambda clump: int(clump.min()))
    centres = np.array([points[clump].mean(axis=0, dtype=float) for clump in clumps])
    variance = sum(len(clump) * points[clump].var(axis=0).mean() for clump in clumps) / len(points)
    return Symbols(centres, _names(centres), float(variance))


def spell(
    symbols: Symbols, letters: Sequence[Letter], observations: Sequence[Any]
) -> tuple[list[Letter], float]:
    """Name each letter's observation; also return the share that lay between two symbols.

    Those take the one that fits the steps on either side, or each would add a false transition.
    """
    rivals = min(2, len(symbols.names))
    finder = NearestNeighbors(n_neighbors=rivals, algorithm="brute").fit(symbols.centres)
    distances, nearest = finder.kneighbors(_points(observations))
    margins = (distances[:, -1] ** 2 - distances[:, 0] ** 2) / max(2 * symbols.variance, 1e-30)
    doubtful = (margins < _DOUBT) & (rivals > 1)
    chosen = nearest[:, 0].tolist()

    def step(position: int) -> tuple[int | None, str | None, int]:
        before = None if letters[position].opens else chosen[position - 1]
        return before, letters[position].action, chosen[position]

    sure = np.flatnonzero(~doubtful & ~np.roll(doubtful, 1))
    seen = Counter(map(step, sure.tolist()))
    for position in np.flatnonzero(doubtful).tolist():
        fits = []
        for symbol in nearest[position].tolist():
            chosen[position] = symbol
            around = range(position, min(position + 2, len(letters)))
            fits.append(sum(np.log(seen[step(near)] + _UNSEEN) for near in around))
        chosen[position] = int(nearest[position, int(fits[1] - margins[position] > fits[0])])

    @cache
    def named(letter: Letter, symbol: int) -> Letter:
        return letter._replace(observation=symbols.names[symbol])

    return list(map(named, letters, chosen)), float(doubtful.mean())


def _points(observations: Sequence[Any]) -> Floats:
    return np.array(observations, np.float32).reshape(len(observations), -1)


def _names(centres: Floats) -> list[str]:
    if centres.shape[1] <= _NAMED_BY_PLACE:
        for decimals in range(1, 7):
            rounded = centres.round(decimals) + 0.0
            names = ["(" + ", ".join(f"{x:.{decimals}f}" for x in row) + ")" for row in rounded]
            if len(set(names)) == len(names):
                return names
    return [f"symbol {number}" for number in range(len(centres))]
