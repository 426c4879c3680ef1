"""Reinforcement learning: one loop, replay and checkpoint, and a file for each algorithm."""
