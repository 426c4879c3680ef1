"""One trial of the agents' benchmark: a race to an optimal policy, or a task that needs memory."""

import sys
import time

import gymnasium
import numpy as np

from benchmarks.trials import report

OPTIMUM = {"layout 1": 0.5, "layout 2": 0.3}
RACE_SECONDS = 150
# Each task's environment, and its steps.
TASKS = {
    **{
        name: (f"gym:popgym:popgym-{name}-v0", steps)
        for name, steps in {
            "RepeatPreviousEasy": 300_000,
            "RepeatFirstEasy": 300_000,
            "PositionOnlyCartPoleEasy": 300_000,
            "RepeatPreviousMedium": 150_000,
            "RepeatPreviousHard": 150_000,
        }.items()
    },
    "Timed T-maze 250": ({"kind": "timed-t-maze"}, 1_000_000),
    "Timed T-maze 1,500": ({"kind": "timed-t-maze", "length": 1_500}, 3_000_000),
    "MiniGrid-MemoryS7": ("gym:minigrid:MiniGrid-MemoryS7-v0", 1_000_000),
    "MiniGrid-MemoryS13": ("gym:minigrid:MiniGrid-MemoryS13-v0", 1_000_000),
}
# Ours in the race: the default, and a planner on the search's machine, which loads no torch.
RACERS = {"unifilar": {}, "search": {"method": "dijkstra", "encoder": {"learner": "search"}}}
# RecurrentPPO at its defaults, and at the best of three other settings on layout 1 with seed 100.
PPO = {
    "ppo": {"n_envs": 1},
    "ppo tuned": {
        "n_envs": 16,
        "n_steps": 32,
        "batch_size": 512,
        "n_epochs": 4,
        "learning_rate": 0.01,
        "ent_coef": 0.01,
    },
}
_STEPS_A_CHECK = 2_000


def _race_unifilar(name, seed, settings):
    from unifilar._agents.spec import AgentSpec
    from unifilar._core.events import Point
    from unifilar._runs.execution import execute
    from unifilar._runs.kind import Resources

    spec = AgentSpec(
        environment={"kind": "key-door", "layout": int(name[-1])}, seed=seed, **settings
    )
    for event in execute(spec, Resources("cpu")):
        if isinstance(event, Point) and event.name == "return" and event.value == OPTIMUM[name]:
            return event.step
    return None


def _race_ppo(name, seed, n_envs, **settings):
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    def make():
        return gymnasium.make("unifilar:unifilar/KeyDoor-v0", layout=int(name[-1]))

    model = RecurrentPPO(
        "MlpLstmPolicy",
        DummyVecEnv([make] * n_envs),
        policy_kwargs={"lstm_hidden_size": 64},
        seed=seed,
        **settings,
    )
    while time.process_time() < RACE_SECONDS:
        model.learn(_STEPS_A_CHECK, reset_num_timesteps=False)
        if np.isclose(_greedy_return(model, make()), OPTIMUM[name]):
            return model.num_timesteps
    return None


def _greedy_return(model, env):
    observation, state, total, over = env.reset()[0], None, 0.0, False
    while not over:
        action, state = model.predict(observation, state, deterministic=True)
        observation, reward, terminated, truncated, _ = env.step(int(action))
        total, over = total + reward, terminated or truncated
    return total


def _task(learner, name, seed):
    import unifilar

    environment, steps = TASKS[name]
    spec = {"kind": "agent", "environment": environment, "steps": steps, "seed": seed}
    result = unifilar.run(spec | {"method": "drqn" if learner == "drqn" else "dqn"}).result
    return {x: result[x] for x in ("mean_return", "random_return", "curve", "every", "warnings")}


if __name__ == "__main__":
    learner, name, seed = sys.argv[1], sys.argv[2], int(sys.argv[3])
    if name not in OPTIMUM:
        report(_task(learner, name, seed))
    elif learner in RACERS:
        report({"optimal_at": _race_unifilar(name, seed, RACERS[learner])})
    else:
        report({"optimal_at": _race_ppo(name, seed, **PPO[learner])})
