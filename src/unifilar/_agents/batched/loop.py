"""The batched core's training loop."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from unifilar._agents.batched.algorithm import BatchedAlgorithm
from unifilar._agents.batched.policy import BatchedPolicy
from unifilar._agents.batched.replay import RingReplay
from unifilar._agents.common.algorithm import Losses
from unifilar._agents.common.loop import TrainingLoop
from unifilar._agents.common.state import StateDict
from unifilar._envs import BatchedEnv
from unifilar._networks import GraphedFunction


class BatchedTrainer(TrainingLoop):
    """Each round acts in every environment, and updates while the environments step."""

    changing = "_steps _episodes _unlearned _saved_losses"
    algorithm: BatchedAlgorithm

    def __init__(
        self, algorithm: BatchedAlgorithm, env: BatchedEnv, seed: int, num_threads: int = 1
    ) -> None:
        self.algorithm, self.num_threads = algorithm, num_threads
        self._env, self._replay = env, algorithm.new_ring()
        self._policy = BatchedPolicy(algorithm, env.num_envs, seed + 1)
        update = partial(algorithm.run_update, self._replay)
        self._update = GraphedFunction(update, algorithm.device, algorithm.note_capture_failure)
        self._dqn, self._budget = algorithm.settings.dqn, algorithm.settings.steps
        self._steps = self._episodes = self._cut_off = 0
        # The steps that no update has been made for yet.
        self._unlearned = 0
        # The latest losses from before a resume.
        self._saved_losses = Losses()
        env.reset(np.random.default_rng(seed).integers(2**31, size=env.num_envs).tolist())

    def __iter__(self) -> Iterator[bool]:
        yield False
        while self._steps < self._budget:
            before = self.updates
            self._play_round()
            yield self.updates > before
        self.algorithm.read_losses()

    @property
    def replay(self) -> RingReplay:
        return self._replay

    @property
    def steps(self) -> int:
        return self._steps

    @property
    def episodes(self) -> int:
        return self._episodes

    @property
    def next_steps(self) -> int:
        return min(self._env.num_envs, self._budget - self._steps)

    @property
    def cut_off(self) -> int:
        return self._cut_off

    @property
    def progress(self) -> float:
        return self._steps / self._budget

    def latest_losses(self) -> Losses:
        return self.algorithm.read_losses() or self._saved_losses

    def state_dict(self) -> StateDict:
        self._saved_losses = self.latest_losses()
        parts = {"algorithm": self.algorithm, "policy": self._policy, "env": self._env}
        return super().state_dict() | {name: x.state_dict() for name, x in parts.items()}  # type: ignore[attr-defined]

    def load_state_dict(self, state: StateDict) -> None:
        super().load_state_dict(state)
        self.algorithm.load_state_dict(state["algorithm"])
        self._policy.load_state_dict(state["policy"])
        self._cut_off, self.updates = (
            self._env.load_state_dict(state["env"]),
            self.algorithm.updates,
        )

    def _play_round(self) -> None:
        env, policy = self._env, self._policy
        self._episodes += int(np.count_nonzero(env.current.first))
        env.send(policy.act(env.current, self._epsilon()))
        self._replay.add(policy.frames, policy.signals, policy.previous_state)
        try:
            self._learn()
        finally:
            resets = np.count_nonzero(env.recv().first)
        # The last round may step past the budget, but nothing is learned from that round.
        self._steps = min(self._budget, self._steps + env.num_envs - int(resets))

    def _learn(self) -> None:
        learning_starts = min(self._dqn.learning_starts, self._budget // 4)
        if self._steps < learning_starts or len(self._replay) < self._dqn.sequence_length:
            return
        due, self._unlearned = divmod(self._unlearned + self._env.num_envs, self._dqn.train_freq)
        for _ in range(due):
            if not self.updates:
                self.algorithm.calibrate(self._replay)
            self.algorithm.prepare_update(self._replay, self.progress)
            self._update()
            self.updates += 1

    def _epsilon(self) -> float:
        falling = 1 - self.progress / self._dqn.exploration_fraction
        return max(self._dqn.final_epsilon, falling) if self.updates else 1.0
