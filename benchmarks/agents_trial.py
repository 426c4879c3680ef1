"""One trial of the agents' benchmark: a race to an optimal policy, or a POPGym task."""

import sys
import time

import gymnasium
import numpy as np

from benchmarks.trials import report

OPTIMUM = {"layout 1": 0.5, "layout 2": 0.3}
RACE_SECONDS = 150
POPGYM_STEPS = 300_000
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


def _race_unifilar(name, seed):
    from unifilar._agents.spec import AgentSpec
    from unifilar._core.events import Point
    from unifilar._runs.execution import execute
    from unifilar._runs.kind import Resources

    spec = AgentSpec(environment={"kind": "key-door", "layout": int(name[-1])}, seed=seed)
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


def _popgym(name, seed):
    import unifilar

    agent = unifilar.train(f"gym:popgym:popgym-{name}-v0", steps=POPGYM_STEPS, seed=seed)
    return {key: agent.result[key] for key in ("mean_return", "curve", "every")}


if __name__ == "__main__":
    learner, name, seed = sys.argv[1], sys.argv[2], int(sys.argv[3])
    if name not in OPTIMUM:
        report(_popgym(name, seed))
    elif learner == "unifilar":
        report({"optimal_at": _race_unifilar(name, seed)})
    else:
        report({"optimal_at": _race_ppo(name, seed, **PPO[learner])})
