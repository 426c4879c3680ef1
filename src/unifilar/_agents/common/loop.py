"""The one loop in which every agent acts and learns: Algorithm 1 of the paper."""

from collections.abc import Iterator
from typing import Any

from unifilar._agents.common.algorithm import Policy
from unifilar._agents.common.collector import Arena
from unifilar._agents.spec import Schedule


def epsilon_at(spent: float, schedule: Schedule) -> float:
    """1 for half of the exploration, since an untaught greedy action only slows the search."""
    fallen = min(max(2 * spent / schedule.exploration_share - 1, 0), 1)
    return 1 - fallen * (1 - schedule.final_epsilon)


def pace_at(spent: float) -> float:
    """The full rate for half of the budget, then a fall, so that the last policy is settled."""
    return min(1.0, 2.02 - 2 * spent)


def train(
    policy: Policy[Any], arena: Arena, schedule: Schedule, updates: int
) -> Iterator[dict[str, float]]:
    """Yields the latest losses before each step, and at the end.

    Updates are spread over the budget rather than over steps. Otherwise an agent whose episodes
    grow short would get fewer than its rivals. An arena that was resumed has had those it was due.
    """
    done, losses = int(updates * arena.spent), dict[str, float]()

    def catch_up() -> None:
        nonlocal done, losses
        while arena.replay.steps and done < int(updates * arena.spent):
            losses = policy.learn(arena.replay, pace_at(done / updates))
            done += 1

    while True:
        catch_up()
        yield losses
        if not arena.next_steps:
            return
        arena.step(policy, epsilon_at(arena.spent, schedule), meanwhile=catch_up)
