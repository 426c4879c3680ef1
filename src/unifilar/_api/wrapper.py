"""The learned state as any agent's observation."""

from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces

from unifilar._api.learned import Learned, file_of
from unifilar._core import InputError, file_names
from unifilar._data import Letter, Symboliser, actions_of
from unifilar._envs import ForeignEnv, reward_of
from unifilar._learning import RNN_FILTER
from unifilar._machines import Machine, StateFilter, likeliest


class CausalStates(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Replaces the observation with the machine's state, or with the encoder's if ``continuous``.

    ``env`` must observe and pay as the one that was learned from, so put wrappers that change
    rewards outside this one. ``info["causal_state"]`` is the machine's state, and
    ``info["surprised"]`` is true after a step that the machine rules out.
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], learned: Learned | Machine, *, continuous: bool = False
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, learned=learned, continuous=continuous, _disable_deepcopy=True
        )
        super().__init__(env)
        machine = learned if isinstance(learned, Machine) else learned.machine
        self._names = ForeignEnv(env)
        if unknown := set(actions_of(machine)) - set(self._names.action_names):
            raise InputError(
                f"the machine has the action {min(unknown, key=str)!r}, but this environment's "
                f"are {', '.join(map(str, self._names.action_names[:20]))}"
            )
        self._symboliser, self._filter = Symboliser(machine.perception), StateFilter(machine)
        self._first = {start.observation for start in machine.start}
        self._belief = self._filter.anywhere
        self._reader = None
        self.observation_space = spaces.Discrete(len(machine.states))
        if continuous:
            if isinstance(learned, Machine):
                raise InputError("continuous states need the whole run: pass it, not its machine")
            self._reader = RNN_FILTER.load()(file_of(learned, file_names.ENCODER))
            self.observation_space = spaces.Box(-1, 1, (self._reader.size,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        name, vector = self._names.split(observation)
        self._symboliser.check_fits(0 if vector is None else np.size(vector))
        letter = self._symboliser.letter(Letter(None, name, opens=True), vector)
        self._belief = self._filter.begin(letter.observation)
        return self._shown(letter, info, surprised=not self._first & {None, letter.observation})

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        action_name = self._names.name_of(action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        name, vector = self._names.split(observation)
        raw = Letter(action_name, name, reward_of(reward), bool(terminated))
        letter = self._symboliser.letter(raw, vector)
        surprised = not self._filter.probability(self._belief, letter.action, letter.symbol)
        # The end is not a state, so the last one is shown again.
        if not terminated:
            self._belief = self._filter.update(self._belief, letter.action, letter.symbol)
        state, info = self._shown(letter, info, surprised=surprised)
        return state, reward, terminated, truncated, info

    def _shown(
        self, letter: Letter, info: dict[str, Any], *, surprised: bool
    ) -> tuple[Any, dict[str, Any]]:
        state = likeliest(self._belief)
        shown = state if self._reader is None else self._reader.read(letter)
        return shown, {**info, "causal_state": state, "surprised": surprised}
