"""Acting on a learned machine in the real environment: by planners, and by a DQN."""

from collections.abc import Mapping

from unifilar._agents.common.algorithm import Pacing
from unifilar._agents.common.collector import Collector
from unifilar._agents.common.loop import Trainer
from unifilar._agents.common.wrappers import MachineStateWrapper
from unifilar._agents.offline import replay_of_states
from unifilar._agents.registry import STATE_DQN
from unifilar._agents.spec import AgentSettings
from unifilar._core import Point, Progress, Stage, generator, subseed
from unifilar._data import Symboliser
from unifilar._envs import (
    BeliefPolicy,
    Budget,
    Environment,
    MeanReturn,
    Player,
    StatePolicy,
    by_table,
    evaluate,
)
from unifilar._learning import LearningSettings, Learnt, Result, Returns
from unifilar._machines import (
    BeliefFilter,
    StateFilter,
    dijkstra_routes,
    value_iteration,
    why_no_plan,
)

_LONGEST_EPISODE = 1_000
_CURVE_POINTS, _CURVE_EPISODES = 25, 10
_STEPS_AN_UPDATE = 16
_DQN = AgentSettings(method="dqn", input="discrete-state")
_FIELDS = ("returns", "return_errors", "discounted_returns", "discounted_return_errors")
# The action of each state that has one.
_Table = Mapping[int, str | None]


def with_returns(
    learnt: Learnt, spec: LearningSettings, environment: Environment, device: str
) -> Stage[Result]:
    result, machine = learnt.result, learnt.fit.machine
    if why_no_plan(machine):
        return result
    longest = max(_LONGEST_EPISODE, environment.usual_length)
    max_steps = min(spec.collection.max_steps or environment.usual_length, longest)
    symboliser, rng = Symboliser(machine.perception), generator(spec.seed, "control")

    def play(policy: BeliefPolicy, purpose: str, episodes: int) -> MeanReturn:
        # One seed, so that every method meets the same luck.
        player = Player(environment, symboliser, subseed(spec.seed, purpose))
        return evaluate(player, policy, episodes, max_steps, result.discount)

    def score(table: _Table, purpose: str, episodes: int) -> MeanReturn:
        choose = by_table(table, environment.action_names, rng)
        return play(StatePolicy(StateFilter(machine), choose), purpose, episodes)

    tables: dict[str, _Table] = {
        # Taking each state's first step is replanning wherever the machine lands.
        "dijkstra": {state: route[0].action for state, route in dijkstra_routes(machine).items()},
        "value_iteration": value_iteration(machine, result.discount).best_actions,
    }
    omitted, curve = dict(result.omitted), {}
    if spec.analysis.dqn_steps and spec.neural:
        curve = yield from _dqn_tables(learnt, spec, environment, max_steps, device)
        tables["dqn"] = curve[max(curve)]
    elif spec.analysis.dqn_steps:
        omitted["dqn"] = "this learner's runs use no neural network"
    yield Progress("Playing the plans")
    played = {
        name: score(x, "evaluation", spec.analysis.evaluation_episodes)
        for name, x in tables.items()
    }
    if hidden := learnt.fit.generator:
        yield Progress("Planning on the generator")
        plan, names = hidden.plan(result.discount), environment.action_names
        policy = BeliefPolicy(BeliefFilter(hidden), lambda x: names.index(plan.action(x)))
        played["point_based"] = play(policy, "evaluation", spec.analysis.evaluation_episodes)
    played["random"] = score({}, "evaluation", spec.analysis.evaluation_episodes)
    for steps, table in curve.items():
        yield Point("dqn_return", steps, score(table, "curve", _CURVE_EPISODES).mean)
    figures = {
        field: Returns(**{method: found[place] for method, found in played.items()})
        for place, field in enumerate(_FIELDS)
    }
    return result.model_copy(update={**figures, "played_steps": max_steps, "omitted": omitted})


def _dqn_tables(
    learnt: Learnt, spec: LearningSettings, environment: Environment, max_steps: int, device: str
) -> Stage[dict[int, _Table]]:
    """Its policy after so many steps. There is one copy of the environment, so tests come later."""
    wrapper, steps = MachineStateWrapper(learnt.fit.machine), spec.analysis.dqn_steps
    task, seed = wrapper.task(environment, learnt.result.discount), subseed(spec.seed, "dqn")
    dqn = STATE_DQN.load()(task, _DQN, seed, device)
    replay = replay_of_states(learnt.episodes, learnt.fit.states, environment)
    collector = Collector(
        [environment],
        wrapper,
        replay,
        Budget(steps, steps),
        max_steps=max_steps,
        seed=seed,
        learning=True,
    )
    final = _DQN.schedule.final_epsilon
    trainer = Trainer(
        dqn, collector, Pacing(steps // _STEPS_AN_UPDATE, lambda spent: max(final, 1 - 2 * spent))
    )
    due, tables = (
        {steps * point // _CURVE_POINTS for point in range(_CURVE_POINTS + 1)},
        dict[int, _Table](),
    )
    for _ in trainer:
        if (taken := collector.copies.steps) in due and not trainer.is_behind:
            tables[taken] = dict(
                enumerate(environment.action_names[x] for x in dqn.weights()["actions"][1:])
            )
            yield Progress("Training the DQN", taken / steps)
    return tables
