"""Prints how often a probe names a planted confusion, and what it finds in trained agents."""

import sys
import warnings

import numpy as np

import unifilar
from benchmarks.trials import options, report, run_trials
from policies import Planner, costly_slips, key_door, t_maze, true_state

_WORLDS = [
    lambda: t_maze(4),
    lambda: t_maze(8),
    lambda: key_door(layout=1, view="walls"),
    lambda: key_door(layout=2),
    lambda: key_door(layout=1, slip=0.1),
]
_PLANTED = 20
_TRAINED = {"kind": "agent", "environment": {"kind": "t-maze", "length": 4}, "max_steps": 20}
_TRAINED |= {"encoder": {"reach": 20}, "schedule": {"seeking": "always"}}
_ROWS = {"planted": 1, "sound": 1, "networks": 3}


def _planted(damaged):
    """A planner whose memory is a noisy code of the true state, and slips in one of them."""
    right = found = 0
    for number in range(_PLANTED if damaged else len(_WORLDS)):
        make = _WORLDS[number % len(_WORLDS)]
        slips, truth = costly_slips(make()), make().true_machine()
        slip = (
            slips[np.random.default_rng(number).integers(len(slips))] if damaged else (None, None)
        )
        policy = Planner(make(), slip, seed=number)
        confusions = unifilar.probe(policy, make, seed=number).result["confusions"]
        named = [
            tuple(true_state(truth, x[y]) for y in ("history", "other_history")) for x in confusions
        ]
        right, found = right + (named[:1] == [slip]), found + len(named)
    return {"policies": number + 1, "named_first": right, "confusions": found}


def _wiped(agent, step):
    """It starts afresh at this step, as if the cue had been "up"."""
    maze = t_maze(4)
    actor, starts = agent.actor(maze), [maze.reset(seed=seed)[0] for seed in range(9)]
    up = next(x for x in starts if maze.split(x)[0] == "cue up")
    history = []

    def policy(observation, hidden, action, reward):
        history[:] = [] if hidden is None else [*history, (action, observation, reward)]
        chosen = (
            actor.begin(observation if hidden is None else up)
            if len(history) in (0, step)
            else None
        )
        for actor._action, *outcome in history if len(history) == step else history[-1:]:
            chosen = actor.step(*outcome)
        return chosen, actor._algorithm.acted_on[0].numpy()

    return policy


def _networks(seed):
    def read(policy, *environment):
        result = unifilar.probe(policy, *environment, steps=10_000, max_steps=20, seed=seed).result
        first = [
            [x[y]["opening"] for y in ("history", "other_history")] for x in result["confusions"]
        ]
        return {"return": result["mean_return"], "confusions": first} | {
            x["source"]: [x["lookalikes_apart"], x["linear_probe"]] for x in result["discernment"]
        }

    agent = unifilar.run(_TRAINED, seed=seed).product
    untrained = unifilar.run(
        _TRAINED | {"episodes": 20, "schedule": {"updates": 1, "seeking": "always"}}, seed=seed
    )
    return {
        "trained": read(agent),
        "untrained": read(untrained.product),
        "damaged": read(_wiped(agent, 2), lambda: t_maze(4)),
    }


def main():
    chosen = options("probes", __doc__)
    trials = [("unifilar", row, seed) for row, seeds in _ROWS.items() for seed in range(seeds)]
    for (_, row, seed), outcome in run_trials("benchmarks.probes", trials, chosen, None).items():
        print(f"{row}, seed {seed}: {outcome}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["unifilar"]:
        warnings.simplefilter("ignore")
        row, seed = sys.argv[2], int(sys.argv[3])
        report(_networks(seed) if row == "networks" else _planted(row == "planted"))
    else:
        main()
