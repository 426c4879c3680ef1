"""What a family is made from."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium

from unifilar._causal.misa.spec import MisaSpec
from unifilar._envs.registered import make_task
from unifilar._envs.tasks import chase_expert

Env = gymnasium.Env[Any, Any]


class Source(NamedTuple):
    """Either a task to be varied, or a user's own environments, of which the last is unseen."""

    task: Callable[[], Env] | Sequence[Env]
    # From what the task shows to an action. Without one, a DQN learns to be the expert.
    expert: Callable[[Any], Any] | None = None


def source_of(spec: MisaSpec) -> Source:
    task = spec.environment
    if task.kind == "gymnasium":
        return Source(lambda: make_task(task.id, drawn=spec.varied != "spurious"))
    return Source(task.make, chase_expert if task.kind == "chase" else None)
