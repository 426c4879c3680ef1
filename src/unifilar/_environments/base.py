"""What the catalogue asks of an environment."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium

from unifilar._machines.machine import Machine


class Environment(gymnasium.Env[Any, int], ABC):
    """A Gymnasium environment with names for its actions and observations.

    ``info`` is for scoring and drawing alone. It may hold ``symbol``, the name of an observation
    before noise, and ``cell``, the agent's place on a map.
    """

    # ``(None,)`` for a process that takes no actions.
    action_names: tuple[str | None, ...]
    # Whether observations are vectors or images, whose symbols have to be learned.
    continuous = False
    # Whether it is a process that is always running, so that a reset joins it midway.
    stationary = False
    # The map, for an environment that has one.
    maze: tuple[str, ...] | None = None

    @abstractmethod
    def observation_name(self, observation: Any) -> str | None:
        """The name of a discrete observation; None where there is nothing to see."""

    def true_machine(self) -> Machine | None:
        """The minimal machine, where a finite one is known."""
        return None
