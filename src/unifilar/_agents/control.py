"""Playing the planners and the DQN in the real environment."""

from collections.abc import Mapping
from typing import Any

from unifilar._core import Deferred, Ints, Point, Progress, Stage, generator, subseed
from unifilar._data import Episodes, Symboliser
from unifilar._envs import Environment, MeanReturn, Player, StatePolicy, by_table, evaluate
from unifilar._learning import Fit, LearningSettings, Result, Returns
from unifilar._machines import Machine, StateFilter, dijkstra_routes, value_iteration, why_no_plan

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
    device: str,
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
    if not (settings.dqn_steps and spec.neural):
        return returns

    dqn = Deferred[Any]("unifilar._agents.machine_dqn:MachineDqn").load()(
        machine, names, discount, str(device), rng
    )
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


def with_returns(
    result: Result,
    spec: LearningSettings,
    environment: Environment,
    episodes: Episodes,
    fit: Fit,
    device: str,
) -> Stage[Result]:
    played = yield from control(
        spec, result.discount, environment, episodes, fit.machine, fit.states, device
    )
    fields = ("returns", "return_errors", "discounted_returns", "discounted_return_errors")
    update: dict[str, Any] = {
        field: Returns(**{method: figures[place] for method, figures in played.items()})
        for place, field in enumerate(fields)
    }
    if played and spec.analysis.dqn_steps and not spec.neural:
        update["omitted"] = result.omitted | {"dqn": "this learner's runs use no neural network"}
    return result.model_copy(update=update)
