"""A DQN whose input is the learned discrete state (section 5.1)."""

import copy
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents.acting import StatePolicy
from unifilar._episodes.collection import Player, Rollouts
from unifilar._episodes.log import Letter, Log
from unifilar._episodes.walking import ENDED, walk
from unifilar._machines.machine import Machine
from unifilar._machines.tracking import Tracker

_HIDDEN = 64
_BATCH = 128
_RATE = 0.001
_STEPS_AN_UPDATE = 8
_UPDATES_A_TARGET = 25
_LAST_EPSILON = 0.05


def double_q_targets(
    rewards: Tensor, ended: Tensor, online: Tensor, target: Tensor, discount: float
) -> Tensor:
    """r + γ Q_target(s', argmax Q_online(s')), from Q-values (n, actions) of the next states.

    Only an ending stops the sum: an episode that was cut off would have gone on.
    """
    onward = target.gather(1, online.argmax(dim=1, keepdim=True))[:, 0]
    return rewards + discount * onward * ~ended


class _Replay:
    """Draws a state and action uniformly, then one of its steps, so that rare ones are learned."""

    def __init__(self, names: tuple[str | None, ...], seed: int) -> None:
        self._numbers = {name: number for number, name in enumerate(names)}
        self._steps: dict[tuple[int, int], list[tuple[float, int]]] = defaultdict(list)
        self._random = random.Random(seed)

    def add(self, letters: Iterable[Letter], states: Sequence[int]) -> None:
        """``states[t]`` follows ``letters[t]``."""
        for position, letter in enumerate(letters):
            if not letter.opens:
                key = states[position - 1], self._numbers[letter.action]
                self._steps[key].append((letter.reward, states[position]))

    def sample(self) -> list[tuple[int, int, float, int]]:
        keys = self._random.choices(list(self._steps), k=_BATCH)
        return [(*key, *self._random.choice(self._steps[key])) for key in keys]


class Dqn:
    """Double DQN with one hidden layer. Its replay begins with the encoder's episodes."""

    def __init__(
        self,
        machine: Machine,
        names: tuple[str | None, ...],
        discount: float,
        device: torch.device,
        rng: np.random.Generator,
    ) -> None:
        self._machine, self._discount, self._device, self._rng = machine, discount, device, rng
        self._tracker = Tracker(machine)
        self._reward_scale = max(abs(t.reward) for t in machine.transitions) or 1.0
        # An embedding is a linear layer on a one-hot state.
        self._online = nn.Sequential(
            nn.Embedding(len(machine.states), _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, len(names))
        ).to(device)
        self._target = copy.deepcopy(self._online).requires_grad_(False)
        self._optimiser = torch.optim.Adam(self._online.parameters(), fused=True)
        self._replay = _Replay(names, int(rng.integers(2**31)))
        self._actions, self._updates = len(names), 0

    def remember(self, log: Log, states: Sequence[int]) -> None:
        self._replay.add(log, states)

    def policy(self, epsilon: float = 0.0) -> StatePolicy:
        with torch.no_grad():
            states = torch.arange(len(self._machine.states), device=self._device)
            best: list[int] = self._online(states).argmax(dim=1).tolist()

        def choose(state: int) -> int:
            explore = epsilon and self._rng.random() < epsilon
            return int(self._rng.integers(self._actions)) if explore else best[state]

        return StatePolicy(self._tracker, choose)

    def train(self, player: Player, steps: int, max_steps: int) -> Iterator[int]:
        """Play and learn by turns; after each episode, yield the steps taken so far."""
        taken = 0
        while taken < steps:
            played = Rollouts()
            epsilon = max(_LAST_EPSILON, 1 - 2 * taken / steps)
            player.play(self.policy(epsilon), min(max_steps, steps - taken), played)
            self._replay.add(played.letters, walk(self._tracker, played.letters).states.tolist())
            taken += max(1, played.steps)
            while self._updates < taken // _STEPS_AN_UPDATE:
                self._update(_RATE * min(1, 2.02 - 2 * taken / steps))
            yield taken

    def _update(self, rate: float) -> None:
        states, actions, rewards, following = (
            torch.tensor(column, device=self._device)
            for column in zip(*self._replay.sample(), strict=True)
        )
        ended, following = following == ENDED, following.clamp(min=0)
        with torch.no_grad():
            targets = double_q_targets(
                rewards / self._reward_scale,
                ended,
                self._online(following),
                self._target(following),
                self._discount,
            )
        loss = functional.mse_loss(self._online(states).gather(1, actions[:, None])[:, 0], targets)
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimiser.step()
        self._updates += 1
        if self._updates % _UPDATES_A_TARGET == 0:
            self._target.load_state_dict(self._online.state_dict())
