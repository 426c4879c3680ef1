"""Policies from a log alone: what they earn, and whether their intervals hold that.

Each log is learned from with the learner "search". The recommended policy and its rivals are then
played in the true system. The seeds here were not used in developing the method.
"""

import time
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from benchmarks import logged_systems as systems
from benchmarks.trials import parse_options, print_header, print_row, select, silence_library
from unifilar._api.actors import PolicyActor
from unifilar._core import run_stage
from unifilar._data import parse_reading_options, read_object
from unifilar._learning import FitResult, LearningSettings
from unifilar._learning.input_data import InputData
from unifilar._learning.offline.evaluation import Evaluator
from unifilar._learning.offline.recommendation import make_clone, recommend_policy
from unifilar._learning.pipeline import fit_log
from unifilar._machines import ModelPolicy, PolicyPlayer, plan_policies


class Family(NamedTuple):
    """A system, with a log for each rule, share of random actions and repeat."""

    system: systems.ControlledSystem
    rules: dict[str, Any]
    epsilons: tuple[float, ...]
    repeats: int
    logged_episodes: int
    played_episodes: int


FAMILIES = {
    "maintenance, symbols": Family(
        systems.maintenance(discrete=True),
        systems.MAINTENANCE_RULES,
        (0, 0.05, 0.1, 0.2, 0.5),
        2,
        400,
        150,
    ),
    "maintenance, measurements": Family(
        systems.maintenance(discrete=False), systems.MAINTENANCE_RULES, (0, 0.2, 0.5), 1, 400, 70
    ),
    "tiger": Family(systems.tiger(), systems.TIGER_RULES, (0, 0.2, 0.5, 1), 1, 200, 200),
    "room": Family(systems.slippery_room(), systems.ROOM_RULES, (0, 0.2, 0.5, 1), 2, 100, 300),
}


class Case(NamedTuple):
    family: str
    rule: str
    epsilon: float
    seed: int

    def make_rule(self) -> systems.Rule:
        family = FAMILIES[self.family]
        return systems.Rule(
            family.rules[self.rule], len(family.system.rewards), self.epsilon, self.seed
        )


def list_cases(name: str) -> list[Case]:
    family = FAMILIES[name]
    settings = [
        (x, y) for _ in range(family.repeats) for x in family.rules for y in family.epsilons
    ]
    return [Case(name, *setting, seed) for seed, setting in enumerate(settings, 1_000)]


def fit_case(case: Case) -> tuple[InputData, FitResult, ModelPolicy]:
    """Return a log, its models, and the plain plan on the recommended one."""
    family = FAMILIES[case.family]
    columns = family.system.sample_log(case.make_rule(), family.logged_episodes, case.seed)
    log = read_object(columns, parse_reading_options({}), None)
    data, fit = run_stage(fit_log(log, LearningSettings(learner="search")))
    plans = plan_policies(
        fit.machine, fit.generator, data.discount, prefer_machine=fit.plans_on_machine
    )
    return data, fit, plans[0]


def score_case(case: Case, data: InputData, fit: FitResult, plan: ModelPolicy) -> dict[str, Any]:
    """Choose the policy for a log, and return its real gain, its rivals' and its interval."""
    family, model = FAMILIES[case.family], plan.select_model(fit.machine, fit.generator)
    start = time.process_time()
    evaluator = Evaluator(data.source, data.symbolised.episodes, fit, model, 0)
    policy, result = recommend_policy(evaluator, plan)
    seconds, clone = time.process_time() - start, make_clone(plan, evaluator.behaviour)

    def play(policy: ModelPolicy | None, episodes: int) -> float:
        player = policy and PolicyPlayer(policy, model, np.random.default_rng(0))
        actor = PolicyActor(player, None) if player else case.make_rule()
        return family.system.measure_return(actor, episodes, case.seed + 1_000)[0]

    # All policies meet the same random numbers, and the rivals play fewer episodes.
    many, few = family.played_episodes, family.played_episodes // 3
    real, logged, briefly_logged = play(policy, many), play(None, many), play(None, few)
    return {
        "logged": logged,
        "gain": real - logged,
        "clone": play(clone, few) - briefly_logged,
        "plan": play(plan, few) - briefly_logged,
        "holds": not result.obstacle and result.low <= real <= result.high,
        "width": np.nan if result.obstacle else result.high - result.low,
        "warned": evaluator.is_confounded,
        "seconds": seconds,
    }


def print_table(scores: dict[Case, dict[str, Any]]) -> None:
    groups = defaultdict[tuple[str, float], list[dict[str, Any]]](list)
    for case, score in scores.items():
        groups[case.family, case.epsilon].append(score)
    print_header(
        *("System", "Random actions", "Logs", "The rule's return"),
        *("Gain: recommended", "Gain: behaviour cloning", "Gain: plain plan"),
        *("Intervals that hold", "Widest interval", "Warned", "CPU s"),
    )
    for (family, epsilon), group in sorted(groups.items()):
        columns = {key: np.array([score[key] for score in group]) for key in group[0]}
        gains = (columns[key] for key in ("gain", "clone", "plan"))
        print_row(
            *(family, f"{epsilon:.0%}", len(group), f"{columns['logged'].mean():.1f}"),
            *(f"{x.mean():+z.1f} ({x.min():+z.1f})" for x in gains),
            *(columns["holds"].sum(), f"{np.nanmax(columns['width']):.1f}"),
            *(columns["warned"].sum(), f"{columns['seconds'].mean():.1f}"),
        )


def main() -> None:
    options = parse_options("offline", __doc__)
    silence_library()
    cases = [case for name in select(FAMILIES, options) for case in list_cases(name)]
    print_table({case: score_case(case, *fit_case(case)) for case in cases})


if __name__ == "__main__":
    main()
