"""Print the belief planner's bounds on published POMDPs, and the returns of its policy and QMDP's.

QMDP (Littman, Cassandra and Kaelbling, 1995) acts as if the state will be known after one step.
"""

import argparse
import time

import numpy as np

import unifilar
from belief_simulation import BeliefModel
from benchmarks.trials import CORPUS, print_header, print_row, select
from unifilar._machines import value_iteration

_EPISODES = 4_000
# Each row has a file, whether rewards are hidden, and SARSOP's value or bounds if they are known.
_ROWS = (
    ("pomdp-solve/tiger.95.POMDP", True, "19.371"),
    ("pomdp-solve/tiger.aaai.POMDP", True, "1.933"),
    ("pomdp-solve/1d.POMDP", True, "1.260"),
    ("pomdp-solve/cheese.95.POMDP", True, "3.486"),
    ("pomdp-solve/shuttle.95.POMDP", True, "32.890"),
    ("pomdp-solve/parr95.95.POMDP", True, "7.201"),
    ("pomdp-solve/4x3.95.POMDP", True, "1.889 to 1.905"),
    ("gym-pomdps/heavenhell.pomdp", True, "8.64 to 8.74"),
    ("gym-pomdps/rock_sample_5_4.v2.pomdp", False, ""),
    ("sarsop/Hallway.pomdp", True, ""),
    ("sarsop/TagAvoid.pomdp", True, ""),
)


def _plan_by_qmdp(generator: unifilar.Generator, actions: list[str]) -> np.ndarray:
    q_values = value_iteration(generator, generator.discount).q_values
    return np.array([[q_values[s.id, action] for s in generator.states] for action in actions])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="Run only the rows whose name contains this.")
    names = select((name for name, _, _ in _ROWS), parser.parse_args())
    # This compiles the solver, which should not count in the first row's time.
    unifilar.Generator.load(CORPUS / "pomdp" / _ROWS[0][0]).plan()
    print_header(
        "Model", "States", "Rewards", "SARSOP", "Lower", "Upper", "CPU s", "Return", "QMDP's return"
    )
    for name, hide_rewards, published in (row for row in _ROWS if row[0] in names):
        generator = unifilar.Generator.load(CORPUS / "pomdp" / name)
        start = time.process_time()
        plan = generator.plan(hide_rewards=hide_rewards)
        seconds, model = time.process_time() - start, BeliefModel(generator, hide_rewards)
        actions = list(model.rewards)
        returns = (
            model.simulate(*policy, generator.discount, _EPISODES)
            for policy in [
                (plan.vectors, plan.actions),
                (_plan_by_qmdp(generator, actions), actions),
            ]
        )
        print_row(
            name.split("/")[1].rsplit(".", 1)[0],
            len(generator.states),
            "Hidden" if hide_rewards else "Seen",
            published,
            f"{plan.value:.3f}",
            f"{plan.upper_bound:.3f}",
            f"{seconds:.2f}",
            *(f"{mean:.3f} ± {error:.3f}" for mean, error in returns),
        )


if __name__ == "__main__":
    main()
