"""Agents that learn from frames: causal-state Rainbow, Rainbow DRQN and DVRL."""
