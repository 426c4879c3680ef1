"""Taking a person's actions, and following the causal state."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from unifilar._core import InputError, Record
from unifilar._data import Letter, RecordedStep, Symboliser, model_of, recorded_step
from unifilar._envs import Environment, ModelEnv, Player, Rollouts
from unifilar._machines import Machine, StateFilter, run_filter


class PlayedStep(RecordedStep):
    probability: float | None = Field(description="That the machine gave it. Null at the start.")


class Played(Record):
    source: Literal["environment", "machine"] = Field(description="What drew the outcomes.")
    actions: list[str | None] = Field(description="Those on offer.")
    steps: list[PlayedStep] = Field(description="The opening, then one for each action taken.")
    over: bool = Field(description="It ended, or the machine does not know what an action does.")


class _Script:
    def __init__(self, actions: Sequence[int]) -> None:
        self._actions = iter(actions)

    def act(self, latest: Letter) -> int:
        return next(self._actions)


def play(
    machine: Machine, environment: Environment | None, actions: Sequence[str | None], seed: int
) -> Played:
    """Without an environment, the machine stands in for it. The same seed gives the same luck."""
    stage = environment or ModelEnv(model_of(machine))
    names = stage.action_names
    for action in actions:
        if action not in names:
            raise InputError(f"there is no action {action!r}; the actions are {list(names[:20])}")
    symboliser, played = Symboliser(machine.perception if environment else None), Rollouts()
    script = _Script([names.index(action) for action in actions])
    Player(stage, symboliser, seed).play(script, len(actions), played)
    letters = played.letters
    filtered = run_filter(StateFilter(machine), letters, np.ones(len(letters), bool))
    chances = [None, *filtered.chances.tolist()]
    return Played(
        source="environment" if environment else "machine",
        actions=list(names),
        steps=[
            PlayedStep(**dict(recorded_step(letter, state, cell)), probability=chance)
            for letter, state, cell, chance in zip(
                letters, filtered.states.tolist(), played.cells, chances, strict=True
            )
        ],
        over=letters[-1].ends or played.steps < len(actions),
    )
