"""Running a machine over a new log."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from unifilar._core import InputError, Record
from unifilar._data import (
    NO_ROW,
    Letter,
    Model,
    RawEpisodes,
    Symboliser,
    Transducer,
    actions_of,
    observations_of,
    opening,
    read_object,
    reading_of,
    symbols_of,
)
from unifilar._machines.filtering import Belief, StateFilter, likeliest

# A step is rare if it and all that are no likelier have less than this chance together.
_RARE = 0.01
_LISTED = 50
_SCHEMA = {
    "episode": pl.Int64,
    "action": pl.String,
    "observation": pl.String,
    "reward": pl.Float64,
    "state": pl.Int64,
    "certainty": pl.Float64,
    "probability": pl.Float64,
    "flag": pl.String,
}


class Score(Record):
    """How well a machine predicts a log. Losses are in bits a step."""

    steps: int
    loss: float | None
    """None if the machine rules out any step, which makes the loss infinite."""
    explained_loss: float | None
    """Over the steps that it allows."""
    unexplained: int
    unseen: list[str]
    """Actions and observations that the machine does not know; at most 50."""


class _Label(NamedTuple):
    episode: int
    action: str | None
    observation: str | None
    reward: float | None
    state: int | None
    certainty: float | None
    probability: float | None
    flag: str | None


def read_for(
    machine: Transducer, data: Any, options: Mapping[str, Any], inputs: Any = None
) -> RawEpisodes:
    """Read a log as the machine's own data was read, however short it is."""
    reading, symbols = reading_of(options), symbols_of(machine)
    if reading.treat_as == "auto":
        reading = reading.model_copy(update={"treat_as": "numbers" if symbols else "symbols"})
    recorded = read_object(
        data, reading, inputs, symbols.parts if symbols and symbols.parts else None
    )
    if isinstance(recorded, Model):
        raise InputError("this is a model, not a log of episodes")
    return recorded if None in actions_of(machine) else _bare_starts_opened(recorded)


def _bare_starts_opened(recorded: RawEpisodes) -> RawEpisodes:
    """A log of first observations alone shows no action, so it was read as steps without any."""
    openings, steps = recorded.letters[::2], recorded.letters[1::2]
    bare = all(step == Letter(None, step.observation) for step in steps)
    if not bare or openings != [opening(None)] * len(steps):
        return recorded
    return replace(
        recorded,
        letters=[opening(step.observation) for step in steps],
        vectors=None if recorded.vectors is None else recorded.vectors[1::2],
        rows=None if recorded.rows is None else recorded.rows[1::2],
    )


def letters_for(machine: Transducer, recorded: RawEpisodes) -> list[Letter]:
    steps = {letter for letter in recorded.letters if not letter.opens}
    if steps and (None in actions_of(machine)) != any(step.action is None for step in steps):
        having, lacking = ("log", "machine") if None in actions_of(machine) else ("machine", "log")
        raise InputError(f"the {having} has actions, but the {lacking} has none")
    if steps and not recorded.has_rewards and any(t.reward for t in machine.transitions):
        raise InputError("rewards are part of this machine's symbols, but the log has none")
    symboliser = Symboliser(machine.perception)
    if any(letter.observation is not None for letter in recorded.letters):
        symboliser.check_fits(0 if recorded.vectors is None else recorded.vectors[0].size)
    return symboliser.letters(recorded.letters, recorded.vectors)


def label_log(machine: Transducer, recorded: RawEpisodes) -> pl.DataFrame:
    """A row for each row or symbol of the log, in the log's own order."""
    frame = pl.DataFrame(list(_labels(machine, recorded)), _SCHEMA, orient="row")
    names = recorded.episodes
    if names is not None:
        frame = frame.with_columns(pl.Series("episode", names).gather(frame["episode"]))
    frame = frame.insert_column(-1, (-pl.col("probability").log(2)).abs().alias("surprise"))
    if recorded.rows is None:
        return frame.filter(pl.col("reward").is_not_null())
    shown = np.flatnonzero(recorded.rows != NO_ROW)
    return frame[shown[np.argsort(recorded.rows[shown])]]


def score_log(machine: Transducer, recorded: RawEpisodes) -> Score:
    labels = list(_labels(machine, recorded))
    chances = [one.probability or 0.0 for one in labels if one.reward is not None]
    bits = [-math.log2(chance) for chance in chances if chance]
    explained = math.fsum(bits) / len(bits) + 0.0 if bits else None
    unseen = (
        one.action if one.flag == "unseen action" else one.observation
        for one in labels
        if one.flag in ("unseen action", "unseen observation")
    )
    return Score(
        steps=len(chances),
        loss=explained if len(bits) == len(chances) else None,
        explained_loss=explained,
        unexplained=len(chances) - len(bits),
        unseen=[name for name in dict.fromkeys(unseen) if name is not None][:_LISTED],
    )


def _labels(machine: Transducer, recorded: RawEpisodes) -> Iterator[_Label]:
    state_filter, judge = StateFilter(machine), _Judge(machine)
    belief, episode = state_filter.anywhere, -1
    for letter in letters_for(machine, recorded):
        episode += letter.opens
        if letter.opens:
            chance, flag = judge.of_opening(letter.observation)
            belief = (
                state_filter.anywhere
                if recorded.recording
                else state_filter.begin(letter.observation)
            )
        else:
            chance, flag = judge.of_step(state_filter, belief, letter)
            belief = state_filter.update(belief, letter.action, letter.symbol)
        state = None if letter.ends else likeliest(belief)
        certainty = None if state is None else belief[state]
        reward = None if letter.opens else letter.reward
        yield _Label(
            episode, letter.action, letter.observation, reward, state, certainty, chance, flag
        )


class _Judge:
    """Gives each letter its probability, and a flag if it is surprising."""

    def __init__(self, machine: Transducer) -> None:
        self._actions = set(actions_of(machine))
        self._observations = {None, *observations_of(machine)}
        self._first: dict[str | None, float] = {}
        for start in machine.start:
            self._first[start.observation] = (
                self._first.get(start.observation, 0) + start.probability
            )
        self._judged: dict[tuple[int, Letter], tuple[float | None, str | None]] = {}

    def of_opening(self, observation: str | None) -> tuple[float | None, str | None]:
        if observation not in self._observations:
            return 0.0, "unseen observation"
        if observation is None or None in self._first:
            return None, None
        chance = self._first.get(observation, 0.0)
        return chance, _flag(chance, list(self._first.values()))

    def of_step(
        self, state_filter: StateFilter, belief: Belief, letter: Letter
    ) -> tuple[float | None, str | None]:
        key = next(iter(belief)), letter
        if len(belief) == 1 and key in self._judged:
            return self._judged[key]
        if letter.action not in self._actions:
            return None, "unseen action"
        if letter.observation not in self._observations:
            return 0.0, "unseen observation"
        chances = state_filter.predict(belief, letter.action)
        if not chances:
            return None, "untried action"
        chance = chances.get(letter.symbol, 0.0)
        verdict = chance, _flag(chance, list(chances.values()))
        if len(belief) == 1:
            self._judged[key] = verdict
        return verdict


def _flag(chance: float, rivals: list[float]) -> str | None:
    if chance == 0:
        return "ruled out"
    return "rare" if sum(rival for rival in rivals if rival <= chance) < _RARE else None
