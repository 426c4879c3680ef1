"""Train Stable-Baselines3's ordinary PPO, which has no memory, on the learned states."""

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

import unifilar

learned = unifilar.learn(gymnasium.make("unifilar/KeyDoor-v0"), episodes=500)
env = unifilar.CausalStates(gymnasium.make("unifilar/KeyDoor-v0"), learned)

agent = PPO("MlpPolicy", env, n_steps=512, seed=0, device="cpu").learn(15_000)
mean, _ = evaluate_policy(agent, agent.get_env(), n_eval_episodes=5)
print(f"Return: {mean:.2f}")
