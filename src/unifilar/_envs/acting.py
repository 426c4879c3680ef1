"""Acting on a machine's state in the real environment."""

from collections.abc import Callable

from unifilar._data import Letter
from unifilar._machines import StateFilter, likeliest


class BeliefPolicy:
    """Follows the belief, and leaves the action to ``choose(belief)``."""

    def __init__(
        self, state_filter: StateFilter, choose: Callable[[dict[int, float]], int]
    ) -> None:
        self._filter, self._choose = state_filter, choose
        self._belief = state_filter.anywhere

    def act(self, latest: Letter) -> int:
        if latest.opens:
            self._belief = self._filter.begin(latest.observation)
        else:
            self._belief = self._filter.update(self._belief, latest.action, latest.symbol)
        return self._choose(self._belief)


class StatePolicy(BeliefPolicy):
    """Leaves the action to ``choose(state)``, for the likeliest state."""

    def __init__(self, state_filter: StateFilter, choose: Callable[[int], int]) -> None:
        super().__init__(state_filter, lambda belief: choose(likeliest(belief)))
