"""The evaluation of a learning run's planners and DQN in the real environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from unifilar._agents.core.trainer import Trainer, make_replay
from unifilar._agents.inputs.observer import StepObserver
from unifilar._agents.inputs.wrappers import MachineStateWrapper
from unifilar._agents.offline import label_steps
from unifilar._agents.policy_selection import PolicyEvaluator, summarise_policy
from unifilar._agents.spec import AgentSettings
from unifilar._core import (
    CurvePoint,
    LazyImport,
    Progress,
    Stage,
    derive_seed,
    mean_and_standard_error,
    round_float_error,
)
from unifilar._envs import (
    DEFAULT_GYM_MAX_STEPS,
    Budget,
    EnvBatch,
    Environment,
)
from unifilar._learning import LearningOutput, LearningSettings, Result, Returns, attach_policy
from unifilar._machines import ModelPolicy, is_state_known

_LONGEST_EPISODE = 1_000
_CURVE_POINTS, _CURVE_EPISODES = 25, 10
_STATE_DQN = LazyImport[Any]("unifilar._agents.algorithms.state_dqn:StateDQN")
_DQN = AgentSettings.model_validate(
    {
        "input": "discrete-state",
        "num_envs": 1,
        "train_freq": 16,
        "exploration": {"random_fraction": 0, "go_explore": 0, "action_repeats": 0},
    }
)
_FIELDS = ("returns", "return_errors", "discounted_returns", "discounted_return_errors")
_NO_BETTER = (
    "The best policy is not clearly better than a random policy. Its mean return is {:.4g}, "
    "against {:.4g}. Unless no policy can do better, the model has missed what determines the "
    "reward. Collect more steps, with exploration, or train a recurrent agent instead."
)
_OVERESTIMATED = (
    "The model predicts that its best policy has a mean return of {:.4g}, but the measured one is "
    "{:.4g}, against {:.4g} for a random policy. The model has missed something that determines "
    "the reward. Collect more steps, with exploration."
)
# A policy that realises under these shares of its predicted gain shows the model to be an
# approximation, or to have failed.
_APPROXIMATE_SHARE, _FAILED_SHARE = 0.5, 0.1
_TRUNCATED = (
    "The environment declares no time limit, so evaluation episodes were truncated at "
    f"{DEFAULT_GYM_MAX_STEPS:,} steps, and the returns leave out any later rewards. Wrap it in "
    "gymnasium.wrappers.TimeLimit to choose the length."
)
_NEEDS_REWARDS = "It acts on the machine's state, which is not known if the rewards are hidden."
# The action of each state that has one.
_Table = Mapping[int, str | None]


def evaluate_policies(
    output: LearningOutput, spec: LearningSettings, environment: Environment, device: str
) -> Stage[Result]:
    """Play every policy, recommend the best, and test it against a random policy."""
    result, fit, policies = output.result, output.fit, list(output.policies)
    if not policies:
        return result
    longest = max(_LONGEST_EPISODE, environment.default_max_steps)
    max_steps = min(spec.collection.max_steps or environment.default_max_steps, longest)
    omitted, curve = dict(result.omitted), {}
    hide_rewards = spec.analysis.hide_rewards
    needs_rewards = hide_rewards and not is_state_known(fit.machine, hide_rewards=True)
    if needs_rewards:
        omitted |= dict.fromkeys(("dijkstra", "value_iteration"), _NEEDS_REWARDS)
    if spec.analysis.dqn_steps and not spec.neural:
        omitted["dqn"] = "This learner trains no neural network."
    elif spec.analysis.dqn_steps and fit.budget.is_exhausted:
        omitted["dqn"] = "The time budget ran out."
    elif spec.analysis.dqn_steps and needs_rewards:
        omitted["dqn"] = _NEEDS_REWARDS
    elif spec.analysis.dqn_steps:
        tables = yield from _train_dqn(output, spec, environment, max_steps, device)
        curve = {
            steps: ModelPolicy.from_table("dqn", fit.machine, x, hides_rewards=hide_rewards)
            for steps, x in tables.items()
        }
        policies.append(curve[max(curve)])

    yield Progress("Evaluating the policies")
    evaluator = PolicyEvaluator(environment, fit, max_steps, result.discount, spec.seed)
    episodes = spec.analysis.evaluation_episodes
    num_truncated = getattr(environment, "num_truncated_episodes", 0)
    best = evaluator.best(policies, episodes)
    played = {str(one.method): evaluator.play(one, "evaluation", episodes) for one in policies}
    played["random"] = evaluator.play(None, "evaluation", episodes)
    failed = not evaluator.beats_random(best, played[best.method], played["random"])
    for steps, policy in curve.items() if not fit.budget.is_exhausted else ():
        yield CurvePoint(
            "dqn_return",
            steps,
            round_float_error(evaluator.play(policy, "curve", _CURVE_EPISODES).returns.mean()),
        )

    figures = {
        method: (
            *mean_and_standard_error(x.returns.tolist()),
            *mean_and_standard_error(x.discounted.tolist()),
        )
        for method, x in played.items()
    }
    update: dict[str, object] = {
        field: Returns(**{method: found[place] for method, found in figures.items()})
        for place, field in enumerate(_FIELDS)
    }
    earned = figures[best.method][0], figures["random"][0]
    verdict = result.verdict.with_warnings(
        "no_better_than_random", [_NO_BETTER.format(*earned)] * failed
    )
    realised = (
        None if failed else evaluator.realised_share(best, played[best.method], played["random"])
    )
    if realised and realised.share < _APPROXIMATE_SHARE:
        verdict = verdict.with_warnings(
            "no_better_than_random" if realised.share < _FAILED_SHARE else "overestimated_return",
            [_OVERESTIMATED.format(realised.predicted_return, *earned)],
        )
    chosen_limit = spec.collection.max_steps == DEFAULT_GYM_MAX_STEPS
    if getattr(environment, "num_truncated_episodes", 0) > num_truncated and not chosen_limit:
        verdict = verdict.with_warnings("environment", [_TRUNCATED])
    update |= {"played_steps": max_steps, "omitted": omitted, "verdict": verdict}
    summary = summarise_policy(best, played[best.method])
    return (yield from attach_policy(result.model_copy(update=update), fit, best, summary))


def _train_dqn(
    output: LearningOutput,
    spec: LearningSettings,
    environment: Environment,
    max_steps: int,
    device: str,
) -> Stage[dict[int, _Table]]:
    """Train a DQN on the machine's states, and return its policy after various numbers of steps.

    There is only one instance of the environment, so these policies are evaluated afterwards.
    """
    wrapper, steps = MachineStateWrapper(output.fit.machine), spec.analysis.dqn_steps
    task, seed = (
        wrapper.make_task(environment, output.result.discount),
        derive_seed(spec.seed, "dqn"),
    )
    dqn = _STATE_DQN.load()(task, _DQN.hyperparameters, seed, device)
    data = label_steps(list(output.episodes), output.fit.state_sequence, environment)
    dqn.action_masks = np.ones((task.num_symbols, task.num_actions), bool)
    dqn.action_masks[data.symbols] = data.action_mask
    size = steps + len(data.times)
    replay = make_replay(dqn, Budget(steps, size), max_steps)
    replay.add_episodes(data)
    env = EnvBatch([environment], StepObserver(wrapper, learning=True), max_steps)
    trainer = Trainer(dqn, env, replay, Budget(steps, steps), dqn.plan_updates(steps), seed)
    due = {steps * point // _CURVE_POINTS for point in range(_CURVE_POINTS + 1)}
    tables: dict[int, _Table] = {}
    for _ in trainer:
        if trainer.steps in due:
            actions = dqn.get_greedy_actions()[1:]
            tables[trainer.steps] = dict(enumerate(environment.action_names[x] for x in actions))
            yield Progress("Training the DQN", trainer.steps / steps)
            if output.fit.budget.is_exhausted:
                break
    return tables
