"""What an agent is shown of each step: a numbered symbol, and any measurements."""

import hashlib
import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from gymnasium import spaces

from unifilar._agents.common.algorithm import Task
from unifilar._agents.common.replay import Replay
from unifilar._agents.common.state import Stateful
from unifilar._agents.pixels.spec import PixelSpec
from unifilar._agents.spec import AgentSettings
from unifilar._core import InputError, limits
from unifilar._data import Letter, Symboliser
from unifilar._envs import Environment
from unifilar._machines import Machine, StateFilter, likeliest

UNKNOWN = 0
_NO_NUMBERS = ()

# Follows one episode: from each raw letter and its measurements, what to show in their place.
Transform = Callable[[Letter, Any], tuple[str | None, Any]]


class ObservationWrapper(Stateful):
    """Shows the observation. Symbols are numbered from 1, as training meets them."""

    changing = "names"

    def __init__(self, capacity: int, numbers: int = 0) -> None:
        self.symbols, self.numbers = capacity + 1, numbers
        self.shape: tuple[int, ...] = ()
        self._known: dict[str | None, int] = {}

    @property
    def names(self) -> list[str | None]:
        return list(self._known)

    @names.setter
    def names(self, names: Iterable[str | None]) -> None:
        self._known = {name: number for number, name in enumerate(names, 1)}

    def number(self, name: str | None, *, learning: bool) -> int:
        if learning and name not in self._known:
            if len(self._known) + 1 == self.symbols:
                raise InputError(
                    f"there are more than {len(self._known):,} different observations; observe "
                    "less, or declare measurements as a Box"
                )
            self._known[name] = len(self._known) + 1
        return self._known.get(name, UNKNOWN)

    def task(self, environment: Environment, discount: float) -> Task:
        return Task(len(environment.action_names), self.symbols, self.numbers, discount, self.shape)

    def reward(self, paid: float) -> float:
        return paid

    def scratch_replay(self, copies: int) -> Replay:
        """For play that nothing is learned from."""
        return Replay((self.numbers,))

    def check_numbers(self, numbers: int) -> None:
        if numbers != self.numbers:
            raise InputError(
                f"the agent's observations hold {self.numbers} measurements each, "
                f"but these {numbers}"
            )

    def transform(self, environment: Environment) -> Transform:
        def follow(raw: Letter, vector: Any) -> tuple[str | None, Any]:
            if vector is None:
                return raw.observation, _NO_NUMBERS
            numbers = np.ravel(vector)
            if not np.isfinite(numbers).all():
                raise InputError("an observation holds a number that is not finite")
            return raw.observation, numbers

        return follow


class _HistoryWrapper(ObservationWrapper):
    """The last few steps as one symbol, for a table."""

    def __init__(self, length: int) -> None:
        super().__init__(2 * limits.MAX_STEPS)
        self._length = length

    def transform(self, environment: Environment) -> Transform:
        recent: deque[str] = deque(maxlen=self._length)

        def follow(raw: Letter, vector: Any) -> tuple[str | None, Any]:
            recent.append(repr((raw.action, raw.observation, raw.reward)))
            return hashlib.sha256("".join(recent).encode()).hexdigest()[:16], _NO_NUMBERS

        return follow


class _TrueStateWrapper(ObservationWrapper):
    def transform(self, environment: Environment) -> Transform:
        if environment.true_states is None:
            raise InputError("the true state of this environment is not known")
        return lambda raw, vector: (str(environment.true_state()), _NO_NUMBERS)


class MachineStateWrapper(ObservationWrapper):
    """The machine's likeliest state. State ``s`` is symbol ``s + 1``."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(len(machine.states))
        self.names = [str(state.id) for state in machine.states]
        self.machine = machine
        self._filter, self._symboliser = StateFilter(machine), Symboliser(machine.perception)

    def check_numbers(self, numbers: int) -> None:
        self._symboliser.check_fits(numbers)

    def transform(self, environment: Environment) -> Transform:
        state_filter = self._filter
        belief = state_filter.anywhere

        def follow(raw: Letter, vector: Any) -> tuple[str | None, Any]:
            nonlocal belief
            letter = self._symboliser.letter(raw, vector)
            if letter.opens:
                belief = state_filter.begin(letter.observation)
            elif not letter.ends:
                belief = state_filter.update(belief, letter.action, letter.symbol)
            return str(likeliest(belief)), _NO_NUMBERS

        return follow


class FrameWrapper(ObservationWrapper):
    """Shows the frame as it is, and clips the reward. Returns are of the raw ones."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(0, math.prod(shape))
        self.shape = shape

    def number(self, name: str | None, *, learning: bool) -> int:
        return UNKNOWN

    def reward(self, paid: float) -> float:
        return min(max(paid, -1.0), 1.0)

    def transform(self, environment: Environment) -> Transform:
        return lambda raw, frame: (None, frame)

    def scratch_replay(self, copies: int) -> Replay:
        # In one round, a copy may both end an episode and open the next.
        return Replay(self.shape, np.uint8, capacity=4 * copies)


def first_wrapper(
    settings: AgentSettings | PixelSpec, environment: Environment
) -> ObservationWrapper:
    """The one that training begins with. A machine's replaces it once the machine is learned."""
    if isinstance(settings, PixelSpec):
        return FrameWrapper(environment.observation_space.shape or ())
    if settings.takes == "true-state":
        return wrapper_of(settings, environment.true_states or 0, 0)
    space = environment.observation_space
    capacity = 1 if isinstance(space, spaces.Box) else limits.MAX_LETTERS
    if isinstance(space, spaces.Discrete):
        capacity = min(int(space.n), capacity)
    numbers = numbers_in(environment)
    if settings.method == "tabular" and not settings.causal and numbers:
        raise InputError("a table cannot hold measurements; give it the input discrete-state")
    return wrapper_of(settings, capacity, numbers)


def numbers_in(environment: Environment) -> int:
    vector = environment.split(environment.reset(seed=0)[0])[1]
    return 0 if vector is None else int(np.size(vector))


def wrapper_of(settings: AgentSettings, capacity: int, numbers: int) -> ObservationWrapper:
    if settings.takes == "true-state":
        return _TrueStateWrapper(capacity)
    if settings.method == "tabular" and settings.takes == "history":
        return _HistoryWrapper(settings.history)
    return ObservationWrapper(capacity, numbers)
