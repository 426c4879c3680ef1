"""Application of a learned `Perception` to new observations."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, pairwise, repeat
from typing import Any

import numpy as np

from unifilar._core import Floats, InputError
from unifilar._data.episodes import RARE_SYMBOL, Token, make_gap_token
from unifilar._data.perception import InputBins, Perception, unpack_centres, unpack_directions
from unifilar._data.raw_episodes import INPUT_ACTION
from unifilar._data.symbol_parts import lacks_part
from unifilar._data.symbolisation.cut_symbols import (
    apply_cuts,
    describe_range,
    iterate_blocks,
    measure_distances,
)

# This symbol is given to an observation that is far from every centre of the codebook.
UNSEEN_SYMBOL = "(unseen)"
_MAX_CACHED_TOKENS = 100_000


class Symboliser:
    """Converts raw tokens and their measurements into the tokens that a model was trained on.

    It quantises measurements and numeric inputs, pools rare observations and rounds rewards.
    Without a perception, it returns every token unchanged.
    """

    def __init__(self, perception: Perception | None = None) -> None:
        perception = perception or Perception()
        self._reward_levels, self._codebook = np.array(perception.reward_levels), perception.symbols
        self._rare, self._inputs = frozenset(perception.pooled), perception.inputs
        self._bin_names = [_name_bins(bins) for bins in self._inputs]
        self._name_action_cached = lru_cache(_MAX_CACHED_TOKENS)(self._name_action)
        self._convert_cached = lru_cache(_MAX_CACHED_TOKENS)(self._convert)
        if self._codebook is not None:
            centres = unpack_centres(self._codebook)
            self._scales = np.array(self._codebook.scales or 1, np.float32)
            self._scaled_centres = centres / self._scales
            self._directions = unpack_directions(self._codebook)
            self._uses_tree = bool(self._codebook.cuts) or self._codebook.reads_incomplete
            self._exact_names = dict(zip(map(bytes, centres), self._codebook.names, strict=True))

    def encode(self, raw: Token, vector: Any = None, inputs: Any = None) -> Token:
        """Return the model's token for a raw token, given its measurements and its numeric inputs.

        A step becomes a gap if it lacks a part of its observation that the symbol depends on.
        Without `inputs`, the action is taken to be one of the model's own.
        """
        has_vector = self._codebook is not None and raw.observation is not None
        return self._encode(raw, self._find_symbol(vector) if has_vector else "", inputs)

    def encode_all(self, raw: Sequence[Token], vectors: Any, inputs: Any = None) -> list[Token]:
        """Encode each token. `vectors` and `inputs` each have a row for each token, or are None."""
        inputs = repeat(None) if inputs is None else inputs
        if self._codebook is None or not self._uses_tree or not isinstance(vectors, np.ndarray):
            return list(map(self.encode, raw, repeat(None) if vectors is None else vectors, inputs))
        blocks = iterate_blocks(vectors.reshape(len(vectors), -1))
        return list(map(self._encode, raw, chain.from_iterable(map(self._cut, blocks)), inputs))

    def check_dimension(self, dimension: int) -> None:
        """Raise `InputError` unless the model expects this many measurements in an observation."""
        expected = 0 if self._codebook is None else self._codebook.numbers
        if dimension != expected:
            raise InputError(
                f"The model's observations hold {expected} measurements each, but these hold "
                f"{dimension}."
            )

    def nearest_symbol(self, vector: Any) -> str:
        """Return the name of the nearest centre, or `UNSEEN_SYMBOL` if none is within reach.

        This is the vector's symbol unless the codebook has cuts.
        """
        assert self._codebook is not None
        names, reach = self._codebook.names, self._codebook.reach
        point = np.asarray(vector, np.float32).ravel() + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        if not reach:
            return self._exact_names.get(point.tobytes(), UNSEEN_SYMBOL)
        squared_distances = np.square(self._scaled_centres - point / self._scales).sum(axis=1)
        nearest = int(squared_distances.argmin())
        return names[nearest] if squared_distances[nearest] <= reach**2 else UNSEEN_SYMBOL

    def _find_symbol(self, vector: Any) -> str | None:
        """Return a vector's symbol, or None if it has none because a number is missing."""
        point = np.asarray(vector, np.float32)
        if self._uses_tree:
            return self._cut(point.reshape(1, -1))[0]
        return None if math.isnan(point.min()) else self.nearest_symbol(point)

    def _cut(self, points: Floats) -> list[str | None]:
        """Return the symbol that the codebook's tree gives to each of several vectors."""
        codebook = self._codebook
        assert codebook is not None
        names = [*codebook.names, UNSEEN_SYMBOL, None]
        with np.errstate(invalid="ignore"):
            labels = apply_cuts(codebook.cuts, self._directions, points)
            distances = measure_distances(points / self._scales, self._scaled_centres)
        labels[~(distances <= codebook.reach)] = -2
        if not codebook.reads_incomplete:
            labels[np.isnan(points).any(axis=1)] = -1
        return [names[label] for label in labels.tolist()]

    def _encode(self, raw: Token, symbol: str | None, inputs: Any) -> Token:
        """Encode a token whose measurements have been given a symbol."""
        if self._inputs and inputs is not None and not raw.is_start:
            raw = self._bin_inputs(raw, np.ravel(inputs).tolist())
        if self._codebook is None or raw.observation is None:
            return self._convert_cached(raw, "") if len(self._reward_levels) or self._rare else raw
        return self._convert_cached(raw, symbol)

    def _bin_inputs(self, raw: Token, inputs: list[float]) -> Token:
        """Name a step's action after the bins of its inputs, or make it a gap if one is missing."""
        if len(inputs) != len(self._inputs):
            names = ", ".join(bins.name for bins in self._inputs)
            raise InputError(f"The model's inputs are {names}, but {len(inputs)} were given.")
        if any(map(math.isnan, inputs)):
            return make_gap_token(raw.observation)
        codes = (bisect_right(bins.edges, x) for bins, x in zip(self._inputs, inputs, strict=True))
        return self._name_action_cached(raw, tuple(codes))

    def _name_action(self, raw: Token, codes: tuple[int, ...]) -> Token:
        bins = (names[code] for names, code in zip(self._bin_names, codes, strict=True) if names)
        return raw._replace(action=append_inputs(raw.action, bins))

    def _convert(self, raw: Token, symbol: str | None) -> Token:
        """Add the symbol of any measurements, pool a rare observation, and round the reward."""
        needs_all_parts = symbol and self._codebook and not self._codebook.reads_incomplete
        if symbol is None or (needs_all_parts and lacks_part(raw.observation or "")):
            raw, symbol = drop_observation(raw), ""
        token = append_symbol(raw, symbol) if symbol else raw
        if token.observation in self._rare:
            token = token._replace(observation=RARE_SYMBOL)
        if len(levels := self._reward_levels) and not raw.is_start and math.isfinite(raw.reward):
            token = token._replace(reward=float(levels[np.abs(levels - raw.reward).argmin()]))
        return token


def _name_bins(bins: InputBins) -> list[str]:
    """Name each bin of an input after its range. An input that is not cut has no names."""
    edges = [-math.inf, *bins.edges, math.inf] if bins.edges else []
    return [describe_range(bins.name, low, high) for low, high in pairwise(edges)]


def append_inputs(action: str | None, inputs: Iterable[str]) -> str:
    """Return the name of an action, given its discrete part and a description of each input."""
    parts = [action] if action and action != INPUT_ACTION else []
    return ", ".join([*parts, *inputs]) or INPUT_ACTION


def drop_observation(raw: Token) -> Token:
    """Return the token without its observation. A step becomes a gap, unless it terminates."""
    return raw._replace(observation=None) if raw.is_start or raw.terminated else make_gap_token()


def append_symbol(raw: Token, symbol: str) -> Token:
    """Return the token with the symbol of its measurements added to its textual observation."""
    return raw._replace(observation=f"{raw.observation}, {symbol}" if raw.observation else symbol)
