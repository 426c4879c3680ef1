"""Acting in all copies of a vector environment at once."""

import numpy as np
import torch

from unifilar._agents.batched.algorithm import BatchedAlgorithm
from unifilar._agents.batched.steps import SIGNAL_COLUMNS, pack_signals
from unifilar._agents.common.state import StateDict
from unifilar._core import Bools, Ints
from unifilar._envs import StepBatch
from unifilar._networks import GraphedFunction


def random_actions(action_mask: Bools, rng: np.random.Generator) -> Ints:
    """Draw one of the allowed actions for each environment, uniformly."""
    return np.asarray(((1 + rng.random(action_mask.shape)) * action_mask).argmax(axis=1))


class BatchedPolicy:
    """An ε-greedy policy whose recurrent state stays on the device.

    A step makes two copies to the device and one back, whatever the number of environments.
    """

    def __init__(self, algorithm: BatchedAlgorithm, num_envs: int, seed: int) -> None:
        task, device = algorithm.task, algorithm.device
        self._algorithm, self._rng = algorithm, np.random.default_rng(seed)
        # The latest step, and the state from before it, as a replay stores them.
        self.frames = torch.zeros((num_envs, *task.shape), dtype=torch.uint8, device=device)
        self.signals = torch.zeros((num_envs, SIGNAL_COLUMNS + task.actions), device=device)
        self.previous_state = torch.zeros((num_envs, algorithm.memory_size), device=device)
        self._state = torch.zeros_like(self.previous_state)
        self._greedy = torch.zeros(num_envs, dtype=torch.long, device=device)
        self._actions: Ints = np.zeros(num_envs, np.int64)
        # The device's part of ``act``.
        self.advance = GraphedFunction(self._run_network, device, algorithm.note_capture_failure)

    def act(self, step: StepBatch, epsilon: float) -> Ints:
        mask = step.action_mask
        signals = pack_signals(self._actions, step.rewards, step.first, step.terminated, mask)
        # CUDA stages unpinned memory before it returns, so these need not wait for an update.
        self.frames.copy_(torch.from_numpy(step.frames), non_blocking=True)
        self.signals.copy_(torch.from_numpy(signals), non_blocking=True)
        self.advance()
        explores, drawn = self._rng.random(len(mask)) < epsilon, random_actions(mask, self._rng)
        self._actions = np.where(explores, drawn, self._greedy.cpu().numpy())
        return self._actions

    def _run_network(self) -> None:
        self.previous_state.copy_(self._state)
        decision = self._algorithm.greedy(self.frames, self.signals, self._state)
        self._state.copy_(decision.memory)
        self._greedy.copy_(decision.actions)

    def state_dict(self) -> StateDict:
        state = self._state.cpu().numpy()
        return {"rng": self._rng.bit_generator.state, "state": state, "actions": self._actions}

    def load_state_dict(self, state: StateDict) -> None:
        self._rng.bit_generator.state, self._actions = state["rng"], state["actions"]
        self._state.copy_(torch.from_numpy(state["state"]))
