"""Scoring predictions of held-out steps."""

import math
from collections import Counter

import numpy as np

from unifilar._core import Bools, Floats
from unifilar._data import Episodes, rows_of
from unifilar._machines import Filtered, Machine


def machine_losses(machine: Machine, filtered: Filtered, fallback: Floats) -> Floats:
    """Bits for each scored step, with some probability kept for steps that were never seen.

    As in Good-Turing estimation, the transitions seen just once say how much to keep. It is shared
    out by ``fallback``, the memoryless model's probability of each step.
    """
    seen_once = sum(t.count == 1 for t in machine.transitions)
    reserve = (seen_once + 1) / (len(rows_of(machine)) + 1)
    kept = reserve / (filtered.tries + reserve)
    losses: Floats = -np.log2((1 - kept) * filtered.chances + kept * fallback)
    return losses


def memoryless_chances(episodes: Episodes, learned_from: Bools, scored: Bools) -> Floats:
    """Each scored step's probability given its action alone."""
    counts = np.bincount(episodes.letters[learned_from], minlength=len(episodes.alphabet)) + 0.5
    totals: Counter[tuple[bool, str | None]] = Counter()
    for letter, count in zip(episodes.alphabet, counts, strict=True):
        totals[letter.opens, letter.action] += count
    chances: Floats = counts / [totals[letter.opens, letter.action] for letter in episodes.alphabet]
    return chances[episodes.letters[scored]]


def standard_error(values: Floats) -> float:
    """Of the mean, from the means of blocks, because neighbouring steps are not independent."""
    blocks = [block.mean() for block in np.array_split(values, min(len(values), 50))]
    return float(np.std(blocks, ddof=1) / math.sqrt(len(blocks))) if len(blocks) > 1 else 0.0
