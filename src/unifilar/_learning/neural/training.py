"""Training the encoder by truncated backpropagation, and running it over a log."""

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from unifilar._core import Bools, Floats, Ints
from unifilar._data import Episodes
from unifilar._learning.neural.encoder import Encoder, surprise

_BATCH = 64
_WINDOW = 25
_PEAK_RATE = 0.015
_CHECKS = 20
# Long episodes are cut into pieces that can run side by side.
_TRAINING_PIECE = 400
_READING_PIECE = 1024
_WARM_UP = 256
_READING_BATCH = 256


class Check(NamedTuple):
    """Losses in bits a step."""

    update: int
    training: float
    held_out: float


class RnnStates(NamedTuple):
    """For each position, the state after its letter and the letter's log-loss in nats."""

    states: Floats
    losses: Floats


class _Window(NamedTuple):
    positions: Ints
    # Which positions lie inside their piece, and which of those have a next step to predict.
    inside: Bools
    predicts: Bools
    states: Tensor
    losses: Tensor


def default_updates(steps: int) -> int:
    """About 13 passes over the data, within bounds."""
    return min(max(steps // 120, 700), 2500)


def train(
    encoder: Encoder, episodes: Episodes, held_out: Bools, updates: int, rng: np.random.Generator
) -> Iterator[Check]:
    """Fit the encoder, and leave it with the weights that did best on the held-out steps."""
    training = episodes.select(~held_out)
    starts, stops = _pieces(training, _TRAINING_PIECE)
    # Weighing every step alike keeps a window of a few stragglers from counting as a full one.
    usual_steps = min(_BATCH, len(starts)) * min(_WINDOW, float(np.mean(stops - starts)))
    optimiser = torch.optim.AdamW(
        encoder.parameters(), betas=(0.9, 0.99), weight_decay=0.01, fused=True
    )
    best_loss, best_weights = math.inf, encoder.state_dict()
    recent: list[Tensor] = []

    def endless_windows() -> Iterator[_Window]:
        while True:
            batch = rng.choice(len(starts), min(_BATCH, len(starts)), replace=False)
            yield from _windows(encoder, training, starts[batch], stops[batch])

    for update, window in zip(range(1, updates + 1), endless_windows(), strict=False):
        optimiser.param_groups[0]["lr"] = _learning_rate(update / updates)
        optimiser.zero_grad()
        (window.losses.sum() / usual_steps).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(encoder.parameters(), 1.0, foreach=True)
        optimiser.step()
        recent.append(window.losses.detach())
        if update % math.ceil(updates / _CHECKS) == 0 or update == updates:
            loss = float(
                read(encoder, episodes, held_out).losses[held_out & ~episodes.opens].mean()
            )
            if loss < best_loss:
                best_loss, best_weights = loss, copy.deepcopy(encoder.state_dict())
            yield Check(update, torch.cat(recent).mean().item() / math.log(2), loss / math.log(2))
            recent.clear()
    encoder.load_state_dict(best_weights)


@torch.no_grad()
def read(encoder: Encoder, episodes: Episodes, wanted: Bools | None = None) -> RnnStates:
    """Run the encoder over the log, or over the pieces of it that hold a wanted position."""
    states = np.zeros((len(episodes), encoder.recurrent.hidden_size), np.float32)
    losses = np.zeros(len(episodes) + 1, np.float32)
    starts, stops = _pieces(episodes, _READING_PIECE)
    if wanted is not None:
        needed = np.logical_or.reduceat(wanted | np.roll(wanted, -1), starts)
        starts, stops = starts[needed], stops[needed]
    openings = np.flatnonzero(episodes.opens)
    opened = openings[np.searchsorted(openings, starts, side="right") - 1]
    warm_starts = np.maximum(starts - _WARM_UP, opened)
    # A warm-up is written early in its batch, or in an earlier one, and then overwritten.
    for first in reversed(range(0, len(starts), _READING_BATCH)):
        batch = slice(first, first + _READING_BATCH)
        for window in _windows(encoder, episodes, warm_starts[batch], stops[batch]):
            states[window.positions[window.inside]] = window.states.cpu().numpy()[window.inside]
            losses[window.positions[window.predicts] + 1] = window.losses.cpu().numpy()
    return RnnStates(states, losses[:-1])


def _learning_rate(done: float) -> float:
    """A short rise, a long plateau to escape from parity-like problems, then a fall."""
    return _PEAK_RATE * min(done / 0.05, 1, (1.01 - done) / 0.4)


def _pieces(episodes: Episodes, longest: int) -> tuple[Ints, Ints]:
    positions = np.arange(len(episodes))
    within = positions - np.maximum.accumulate(np.where(episodes.opens, positions, 0))
    starts = np.flatnonzero(within % longest == 0)
    return starts, np.append(starts[1:], len(episodes))


def _windows(encoder: Encoder, episodes: Episodes, starts: Ints, stops: Ints) -> Iterator[_Window]:
    """Read the pieces side by side, a window at a time, carrying the state but no gradient."""
    device = encoder.parts.device
    carried = None
    longest = int((stops - starts).max())
    # Equal windows, so that 101 letters do not leave a window of one.
    width = math.ceil(longest / max(1, round(longest / _WINDOW)))
    while len(starts):
        positions = starts + np.arange(min(width, (stops - starts).max()))[:, None]
        inside = positions < stops
        following = np.minimum(positions + 1, len(episodes) - 1)
        predicts = inside & (positions < following) & ~episodes.opens[following]
        letters = torch.as_tensor(episodes.letters.take(positions, mode="clip"), device=device)
        states = encoder(letters, carried)
        parts = encoder.parts[torch.as_tensor(episodes.letters[following[predicts]], device=device)]
        chosen = torch.as_tensor(np.flatnonzero(predicts), device=device)
        predictions = encoder.heads(states.flatten(0, 1).index_select(0, chosen), parts)
        yield _Window(positions, inside, predicts, states, surprise(predictions, parts))
        unfinished = starts + width < stops
        carried = states[-1].detach()[torch.as_tensor(unfinished, device=device)]
        starts, stops = starts[unfinished] + width, stops[unfinished]
