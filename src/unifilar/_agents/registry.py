"""Which learner a spec asks for. Each is imported when needed, as some take seconds to load."""

import torch

from unifilar._agents.common.algorithm import Learner, Task, Weights
from unifilar._agents.spec import AgentSettings
from unifilar._core import InputError


def learner_for(settings: AgentSettings) -> type[Learner]:
    if settings.method == "tabular":
        from unifilar._agents.algorithms.tabular import Tabular

        return Tabular
    if settings.method == "dijkstra":
        from unifilar._agents.algorithms.dijkstra import Planner

        return Planner
    from unifilar._agents.algorithms.dqn import Dqn
    from unifilar._agents.algorithms.drqn import CausalDqn, Drqn

    if settings.method == "drqn":
        return Drqn
    if settings.takes == "continuous-state":
        return CausalDqn
    if settings.takes == "discrete-state" and not settings.offline:
        from unifilar._agents.algorithms.coded_dqn import CodedDqn

        return CodedDqn
    return Dqn


def restored(task: Task, settings: AgentSettings, weights: Weights) -> Learner:
    # The caller's own torch seed is put back afterwards.
    with torch.random.fork_rng(devices=[]):
        learner = learner_for(settings)(task, settings, 0, "cpu")
    try:
        learner.restore(weights)
    except (KeyError, RuntimeError):
        raise InputError("the saved agent's weights do not fit its settings") from None
    return learner
