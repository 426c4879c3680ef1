"""The search alone. It uses no neural network."""

from unifilar._core import InputError, Progress, Stage
from unifilar._learning.learners.common import Fitted, Split, refitted
from unifilar._learning.search.proposals import search


def fit_search(split: Split) -> Stage[Fitted]:
    if split.episodes.recording:
        raise InputError(
            "the learner search needs episodes that begin at the system's start, and this is a "
            "recording of a process that was already running; use the learner rnn"
        )
    yield Progress("Finding the states")
    found = search(split.problem())
    yield Progress("Checking the machine")
    return refitted(split, found, None, adds_states=True)
