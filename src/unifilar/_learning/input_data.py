"""Stage 1 of learning: turn a log or an environment into episodes of discrete symbols."""

from typing import NamedTuple

from unifilar._core import Progress, Stage, make_rng, resolve_discount
from unifilar._data import RawEpisodes, SymbolisedEpisodes, symbolise
from unifilar._envs import Environment
from unifilar._learning.budget import TimeBudget
from unifilar._learning.collection import Experience, collect_experience
from unifilar._learning.spec import LearningSettings


class InputData(NamedTuple):
    """The episodes to learn from, and where they came from.

    Attributes:
        symbolised: The episodes, with the mapping from raw observations to their symbols.
        discount: The discount factor for plans, bounds and bisimulation.
        budget: The run's time budget, which is already running.
        source: The log, or the experience that was collected from an environment. It is None if
            the caller supplied the symbolised episodes.
        log_fraction: The fraction of the original log that ``source`` holds. It is below 1 if the
            budget was too short for the whole log.
    """

    symbolised: SymbolisedEpisodes
    discount: float
    budget: TimeBudget
    source: RawEpisodes | Experience | None = None
    log_fraction: float = 1.0


def read_data(source: RawEpisodes | Environment, settings: LearningSettings) -> Stage[InputData]:
    """Collect or subsample the data, and discretise it. Collection is outside the time budget."""
    if isinstance(source, Environment):
        discount = resolve_discount(settings.analysis.discount, source.discount)
        collected = yield from collect_experience(
            source, settings.collection, settings.seed, discount, settings.seconds
        )
        budget = TimeBudget.start(settings.seconds)
        return InputData(collected.symbolised, discount, budget, collected)
    discount = resolve_discount(settings.analysis.discount, None)
    budget = TimeBudget.start(settings.seconds)
    log = budget.subsample(source)
    yield Progress("Finding the symbols")
    symbolised = symbolise(log, make_rng(settings.seed, "symbols"))
    return InputData(symbolised, discount, budget, log, len(log.tokens) / len(source.tokens))
