"""Tracking a model's belief from raw steps, for a policy that acts on it."""

from typing import Any

import numpy as np

from unifilar._core import InputError
from unifilar._data import Symboliser, Token, Transducer
from unifilar._machines.emissions.filtering import FilteredChunk, SeriesFilter, get_series_filter
from unifilar._machines.emissions.series import Observations
from unifilar._machines.inference.filters import IMPOSSIBLE_BITS, Belief, get_cached_filter


class BeliefTracker:
    """Tracks the belief of a model of symbols, through one episode at a time.

    Attributes:
        belief: The distribution over the model's states. A termination leaves it unchanged.
    """

    def __init__(self, model: Transducer) -> None:
        self._symboliser, self._filter = Symboliser(model.perception), get_cached_filter(model)
        self._start_observations = {start.observation for start in model.start}
        self.belief = self._filter.prior
        self._latest: tuple[Belief, Token] | None = None

    def update(self, raw: Token, vector: Any) -> Token:
        """Read a raw token with its measurements or None, and return the model's own token."""
        if raw.is_start:
            self._symboliser.check_dimension(0 if vector is None else np.size(vector))
        token = self._symboliser.encode(raw, vector)
        self.advance(token)
        return token

    def advance(self, token: Token, vector: Any = None) -> None:
        """Read one of the model's own tokens, with its measurements if the model emits them."""
        self._latest = self.belief, token
        if token.is_start:
            self.belief = self._filter.start_belief(token.observation)
        elif not token.terminated:
            self.belief = self._filter.update(self.belief, token.action, token.outcome)

    @property
    def surprised(self) -> bool:
        """Whether the model ruled out the latest step."""
        if self._latest is None:
            return False
        belief, token = self._latest
        if token.is_start:
            return not self._start_observations & {None, token.observation}
        return not self._filter.probability(belief, token.action, token.outcome)


class MeasurementTracker(BeliefTracker):
    """Tracks the belief of a generator that has emissions, from the measurements themselves."""

    def __init__(self, model: Transducer) -> None:
        super().__init__(model)
        self._series_filter = get_series_filter(model)
        self._state, self._probability = self._series_filter.make_state(), 1.0

    def update(self, raw: Token, vector: Any) -> Token:
        layout, rounded = (
            self._series_filter.layout,
            self._symboliser.encode(raw._replace(observation="")),
        )
        token = rounded._replace(observation=raw.observation)
        values = np.zeros(0) if vector is None else np.ravel(vector)
        if layout.inputs:
            raise InputError("The generator needs numeric inputs, which an environment lacks.")
        if len(values) != len(layout.columns):
            raise InputError(
                f"The model's observations hold {len(layout.columns)} measurements each, but "
                f"these hold {len(values)}."
            )
        self.advance(token, values)
        return token

    def advance(self, token: Token, vector: Any = None) -> None:
        self._filter_row(self._series_filter, token, vector)

    def _filter_row(self, series_filter: SeriesFilter, token: Token, values: Any) -> FilteredChunk:
        row = Observations([token], np.zeros(1, np.int32), values[None], np.zeros((1, 0)))
        (chunk,) = series_filter.run(row, state=self._state)
        self._probability = float(chunk.forward.probabilities[0])
        if not token.terminated:
            self.belief = dict(enumerate(self._state.belief.tolist()))
        return chunk

    @property
    def surprised(self) -> bool:
        return self._probability < 2.0**-IMPOSSIBLE_BITS


def make_tracker(model: Transducer) -> BeliefTracker:
    """Build the tracker that suits the model."""
    return BeliefTracker(model) if model.emissions is None else MeasurementTracker(model)
