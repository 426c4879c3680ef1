"""Running a machine along logged episodes."""

from collections.abc import Iterable
from itertools import repeat
from typing import NamedTuple

import numpy as np

from unifilar._episodes.log import Letter
from unifilar._machines.tracking import Tracker, likeliest
from unifilar._types import Bools, Floats, Ints

ENDED = -1


class Walk(NamedTuple):
    # The likeliest state after each letter, or ``ENDED``.
    states: Ints
    # For the scored positions: the letter's probability, and the steps of data behind it.
    chances: Floats
    tries: Floats


def walk(tracker: Tracker, letters: Iterable[Letter], scored: Bools | None = None) -> Walk:
    belief = tracker.anywhere
    states, chances, tries = [], [], []
    wanted = repeat(False) if scored is None else scored.tolist()
    for letter, score in zip(letters, wanted, strict=False):
        if letter.opens:
            belief = tracker.begin(letter.observation)
        else:
            symbol = letter.symbol
            if score:
                chances.append(tracker.probability(belief, letter.action, symbol))
                tries.append(tracker.tries(belief, letter.action))
            belief = tracker.update(belief, letter.action, symbol)
        states.append(ENDED if letter.ends else likeliest(belief))
    return Walk(np.array(states), np.array(chances), np.array(tries))
