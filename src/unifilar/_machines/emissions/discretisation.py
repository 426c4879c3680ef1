"""An approximation of a generator of measurements by one that emits a few symbols.

An observation changes a belief only through its likelihood in each state. Sampled observations are
therefore clustered by those likelihoods, and each cluster becomes a symbol. The hidden states stay
the same, so what is computed on the approximation applies to the exact filter's beliefs.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import vq

from unifilar._core import Floats, limits
from unifilar._data import (
    Token,
    Transducer,
    Transition,
    group_transitions,
    make_start_token,
)
from unifilar._machines.caching import cache_per_model
from unifilar._machines.emissions.filtering import SeriesFilter, get_series_filter
from unifilar._machines.emissions.sampling import (
    apply_codes,
    draw_codes,
    draw_indices,
    draw_noise,
    to_readings,
)
from unifilar._machines.emissions.series import Observations, prepare_series

APPROXIMATION_NOTE = (
    "This is an approximation. The generator emits measurements, which were grouped into a few "
    "readings by how likely they are in each state."
)
# By default, there are this many more symbols than states.
_EXTRA_SYMBOLS = 24
_NUM_SAMPLES, _MAX_SAMPLED_CELLS, _MIN_SAMPLES_PER_STATE = 12_000, 4_000_000, 20
_KMEANS_POINTS, _KMEANS_ITERATIONS = 6_000, 15
# A transition keeps the symbols that have this joint probability with it, and its likeliest one.
_MIN_JOINT_PROBABILITY = 1e-4
# A transition that the training data never took is only smoothing, if it is less likely than this.
_MAX_SMOOTHING_PROBABILITY = 0.01


class LikelihoodSamples(NamedTuple):
    """The normalised likelihoods of observations that were drawn equally often from each state.

    Each array has shape (draws, emitting states, states), and sums to 1 over its last axis.

    Attributes:
        first: Those of an episode's first observation.
        by_action: Those of the observation after each action. The key None stands for all the
            actions that have no regressor.
    """

    first: Floats
    by_action: dict[str | None, Floats]


@cache_per_model
def sample_likelihoods(model: Transducer) -> LikelihoodSamples:
    """Draw observations from each state of a generator that has emissions, and score them."""
    series_filter = get_series_filter(model)
    actions = None, *series_filter.layout.actions
    return LikelihoodSamples(
        _draw_likelihoods(series_filter, make_start_token("")),
        {action: _draw_likelihoods(series_filter, Token(action, "")) for action in actions},
    )


@cache_per_model
def discretise_emissions(model: Transducer, extra_symbols: int = _EXTRA_SYMBOLS) -> Transducer:
    """Return a generator of symbols that has the same hidden states. The model must have emissions.

    The symbols tell a little less about the state than the measurements do. If the measurements
    are autoregressive, each symbol's probability is an average over their possible pasts.
    """
    samples, (centres, names) = sample_likelihoods(model), _find_readings(model, extra_symbols)
    tables = {action: _tabulate(x, centres) for action, x in samples.by_action.items()}
    steps = _drop_smoothing(model)
    joint = np.zeros((len(steps), len(centres)))
    for row, t in zip(joint, steps, strict=True):
        if t.target is not None:
            row[:] = t.probability * tables.get(t.action, tables[None])[t.target]
    beyond_limit = np.sort(joint, None)[: -limits.MAX_GENERATOR_TRANSITIONS]
    cutoff, transitions = beyond_limit.max(initial=_MIN_JOINT_PROBABILITY), []
    for row, t in zip(joint, steps, strict=True):
        if t.target is None:
            transitions.append(t)
            continue
        kept = row * ((row > cutoff) | (np.arange(len(row)) == row.argmax()))
        transitions += [
            t.model_copy(update={"observation": name, "probability": t.probability * share})
            for name, share in zip(names, (kept / kept.sum()).tolist(), strict=True)
            if share
        ]
    first = _tabulate(samples.first, centres).tolist()
    start = [x for x in model.start if x.observation is None] + [
        x.model_copy(update={"observation": name, "probability": x.probability * share})
        for x in model.start
        for name, share in zip(names, first[x.state], strict=True)
        if x.observation is not None and share
    ]
    update = {"start": tuple(start), "transitions": tuple(transitions)}
    return model.model_copy(update=update | {"emissions": None, "version": 1})


def name_reading(model: Transducer, likelihoods: Floats) -> str:
    """Return the symbol of `discretise_emissions` for an observation's likelihood in each state."""
    centres, names = _find_readings(model, _EXTRA_SYMBOLS)
    point = np.sqrt(likelihoods / likelihoods.sum())
    return names[int(np.square(centres - point).sum(axis=1).argmin())]


@cache_per_model
def _find_readings(model: Transducer, extra_symbols: int) -> tuple[Floats, list[str]]:
    """Return the centre and the name of each symbol."""
    likelihoods = np.concatenate([*sample_likelihoods(model).by_action.values()])
    centres = _cluster(likelihoods, len(model.states) + extra_symbols)
    shares = np.square(centres) / np.square(centres).sum(axis=1, keepdims=True)
    return centres, [
        f"reading {i}: state {row.argmax()} at {row.max():.0%}" for i, row in enumerate(shares)
    ]


def _drop_smoothing(model: Transducer) -> list[Transition]:
    """Return the transitions, without the unlikely ones that the training data never took."""
    transitions = []
    for row in group_transitions(model).values():
        kept = [t for t in row if t.count or t.probability >= _MAX_SMOOTHING_PROBABILITY]
        kept = kept if any(t.count for t in row) else row
        total = sum(t.probability for t in kept)
        transitions += [t.model_copy(update={"probability": t.probability / total}) for t in kept]
    return transitions


def _cluster(likelihoods: Floats, count: int) -> Floats:
    """Return at most `count` centres for the square roots of the likelihoods, by k-means.

    That is k-means under the Hellinger distance. It starts with a centre for each state.
    """
    roots, rng = np.sqrt(likelihoods), np.random.default_rng(0)
    points = rng.permutation(roots.reshape(-1, roots.shape[2]))[:_KMEANS_POINTS]
    centres = np.unique(roots.mean(axis=0).round(2), axis=0)
    centres = np.vstack([centres, points[: count - len(centres)]])
    for _ in range(_KMEANS_ITERATIONS):
        # Rounding lets centres coincide where states are told apart with certainty.
        centres = np.unique(centres.round(2), axis=0)
        members = np.eye(len(centres))[vq(points, centres)[0]]
        members = members[:, members.any(axis=0)]
        centres = members.T @ points / members.sum(axis=0)[:, None]
    return np.asarray(centres[np.lexsort([-centres.max(axis=1), centres.argmax(axis=1)])])


def _tabulate(likelihoods: Floats, centres: Floats) -> Floats:
    """Return P(symbol | state), with shape (states, symbols).

    Importance weights let every draw count for every state, so equal states get equal rows.
    """
    points = likelihoods.reshape(-1, likelihoods.shape[2])
    table = points.T @ np.eye(len(centres))[vq(np.sqrt(points), centres)[0]]
    table *= table > _MIN_JOINT_PROBABILITY * table.sum(axis=1, keepdims=True)
    return np.asarray(table / table.sum(axis=1, keepdims=True))


def _draw_likelihoods(series_filter: SeriesFilter, token: Token) -> Floats:
    """Score observations that come with this token, each after one typical earlier observation."""
    layout, emission = series_filter.layout, series_filter.emission
    # Every token gets the same random numbers, so the results differ only if the action matters.
    rng, (size, num_components) = np.random.default_rng(0), emission.weights.shape
    width = 2 * max(1, len(layout.columns)) * max(layout.num_regressors, size, num_components)
    draws = max(_MIN_SAMPLES_PER_STATE, min(_NUM_SAMPLES, _MAX_SAMPLED_CELLS // width) // size)
    states, regression = np.tile(np.arange(size), draws), emission.regression
    count, num_columns = len(states), len(layout.columns)
    # The even rows start an episode with the earlier observation, and the odd rows are drawn.
    rows, vectors = np.arange(1, 2 * count, 2), np.full((2 * count, num_columns), np.nan)
    earlier = draw_indices(np.tile(series_filter.prior @ emission.weights, (count, 1)), rng)
    spreads = regression.level_scales.T[earlier]
    vectors[::2] = to_readings(layout, rng.normal(regression.levels.T[earlier], spreads))
    inputs = np.zeros((2 * count, len(layout.inputs)))
    for values, column in zip(inputs.T, layout.inputs, strict=True):
        values[:] = rng.normal(column.centre, column.scale, len(values))
    start = make_start_token("")
    blank = Observations.from_tokens([start, token] * count, vectors, inputs)
    series, components = prepare_series(layout, blank), draw_indices(emission.weights[states], rng)
    shape = num_columns, num_components, 2 * count
    means, scales = (
        np.broadcast_to(x, shape)[:, components, rows].T for x in regression.predict(series)
    )
    vectors[rows] = to_readings(layout, means + scales * draw_noise(emission, components, rng))
    # An outlier or a stuck sensor says nothing about the state, as if it were missing.
    vectors[rows[rng.random(count) < emission.outliers[0]]] = np.nan
    for values, measured in zip(vectors.T, layout.columns, strict=True):
        sticks, stays = measured.repeats or (0, 0)
        values[rows[rng.random(count) * (1 - stays + sticks) < sticks]] = np.nan
    codes = draw_codes(emission, states, series.external[rows], rng)
    symbols = apply_codes(layout, codes, vectors[1::2])
    tokens = [x for symbol in symbols for x in (start, token._replace(observation=symbol))]
    series = prepare_series(layout, Observations.from_tokens(tokens, vectors, inputs))
    likelihoods = emission.score(series).likelihoods[rows].astype(float)
    return np.reshape(likelihoods / likelihoods.sum(axis=1, keepdims=True), (draws, size, size))
