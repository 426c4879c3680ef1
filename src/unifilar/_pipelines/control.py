"""Playing the planners and the DQN in the real environment."""

from collections.abc import Mapping

import torch

from unifilar._agents.acting import Evaluation, StatePolicy, by_table, evaluate
from unifilar._agents.machine_dqn import MachineDqn
from unifilar._environments.base import Environment
from unifilar._episodes.collection import Player
from unifilar._episodes.log import Log
from unifilar._episodes.perceiver import Perceiver
from unifilar._machines.machine import Machine
from unifilar._machines.planning import dijkstra_routes, value_iteration, why_no_plan
from unifilar._machines.tracking import Tracker
from unifilar._pipelines.events import Point, Progress, Stage
from unifilar._pipelines.randomness import generator, subseed
from unifilar._specs.run import Learning
from unifilar._types import Ints

_LONGEST_EPISODE = 1_000
_CURVE_POINTS = 25
_CURVE_EPISODES = 10


def control(
    spec: Learning,
    discount: float,
    environment: Environment,
    log: Log,
    machine: Machine,
    states: Ints,
    device: torch.device,
) -> Stage[dict[str, Evaluation]]:
    """Each method's return. ``states`` is the machine's path through the log."""
    if why_no_plan(machine):
        return {}
    settings, names = spec.analysis, environment.action_names
    max_steps = min(spec.collection.max_steps or environment.usual_length, _LONGEST_EPISODE)
    perceiver = Perceiver(machine.perception)
    rng = generator(spec.seed, "control")

    def score(policy: StatePolicy, purpose: str, episodes: int) -> Evaluation:
        # One seed, so that every method meets the same luck.
        player = Player(environment, perceiver, subseed(spec.seed, purpose))
        return evaluate(player, policy, episodes, max_steps, discount)

    def score_table(actions: Mapping[int, str | None]) -> Evaluation:
        policy = StatePolicy(Tracker(machine), by_table(actions, names, rng))
        return score(policy, "evaluation", settings.evaluation_episodes)

    yield Progress("Playing the plans")
    # Taking each state's first step is replanning wherever the machine lands.
    first_steps = {state: route[0].action for state, route in dijkstra_routes(machine).items()}
    returns = {
        "dijkstra": score_table(first_steps),
        "value_iteration": score_table(value_iteration(machine, discount).best_actions),
    }
    if not settings.dqn_steps:
        return returns

    dqn = MachineDqn(machine, names, discount, str(device), rng)
    dqn.remember(log, states.tolist())
    player = Player(environment, perceiver, subseed(spec.seed, "dqn"))
    yield Point("dqn_return", 0, score(dqn.policy(), "curve", _CURVE_EPISODES).mean)
    plotted = 0
    for taken in dqn.train(player, settings.dqn_steps, max_steps):
        if (due := taken * _CURVE_POINTS // settings.dqn_steps) > plotted:
            plotted = due
            yield Point("dqn_return", taken, score(dqn.policy(), "curve", _CURVE_EPISODES).mean)
            yield Progress("Training the DQN", taken / settings.dqn_steps)
    return {**returns, "dqn": score(dqn.policy(), "evaluation", settings.evaluation_episodes)}
