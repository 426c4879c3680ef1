"""Playing the planners and the DQN in the real environment."""

from collections.abc import Mapping

import torch

from unifilar._agents.machine_dqn import MachineDqn
from unifilar._core.events import Point, Progress, Stage
from unifilar._core.randomness import generator, subseed
from unifilar._core.types import Ints
from unifilar._data.episodes import Episodes
from unifilar._data.symboliser import Symboliser
from unifilar._envs.acting import MeanReturn, StatePolicy, by_table, evaluate
from unifilar._envs.base import Environment
from unifilar._envs.rollouts import Player
from unifilar._learning.spec import LearningSettings
from unifilar._machines.filtering import StateFilter
from unifilar._machines.machine import Machine
from unifilar._machines.planning import dijkstra_routes, value_iteration, why_no_plan

_LONGEST_EPISODE = 1_000
_CURVE_POINTS = 25
_CURVE_EPISODES = 10


def control(
    spec: LearningSettings,
    discount: float,
    environment: Environment,
    episodes: Episodes,
    machine: Machine,
    states: Ints,
    device: torch.device,
) -> Stage[dict[str, MeanReturn]]:
    """Each method's return. ``states`` is the machine's path through the log."""
    if why_no_plan(machine):
        return {}
    settings, names = spec.analysis, environment.action_names
    max_steps = min(spec.collection.max_steps or environment.usual_length, _LONGEST_EPISODE)
    symboliser = Symboliser(machine.perception)
    rng = generator(spec.seed, "control")

    def score(policy: StatePolicy, purpose: str, episodes: int) -> MeanReturn:
        # One seed, so that every method meets the same luck.
        player = Player(environment, symboliser, subseed(spec.seed, purpose))
        return evaluate(player, policy, episodes, max_steps, discount)

    def score_table(actions: Mapping[int, str | None]) -> MeanReturn:
        policy = StatePolicy(StateFilter(machine), by_table(actions, names, rng))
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
    dqn.remember(episodes, states.tolist())
    player = Player(environment, symboliser, subseed(spec.seed, "dqn"))
    yield Point("dqn_return", 0, score(dqn.policy(), "curve", _CURVE_EPISODES).mean)
    plotted = 0
    for taken in dqn.train(player, settings.dqn_steps, max_steps):
        if (due := taken * _CURVE_POINTS // settings.dqn_steps) > plotted:
            plotted = due
            yield Point("dqn_return", taken, score(dqn.policy(), "curve", _CURVE_EPISODES).mean)
            yield Progress("Training the DQN", taken / settings.dqn_steps)
    return {**returns, "dqn": score(dqn.policy(), "evaluation", settings.evaluation_episodes)}
