"""Rainbow on a recurrent state. Sequences are replayed from a stored memory, as in R2D2."""

import math
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from unifilar._agents.common.algorithm import Losses, Pacing, Task, falling_epsilon
from unifilar._agents.common.replay import NOWHERE, Replay
from unifilar._agents.common.sampling import PrioritisedSampler
from unifilar._agents.neural.base import frozen_copy
from unifilar._agents.neural.frames import Sight, clip_of, padded, sight_of
from unifilar._agents.neural.heads import RainbowHead
from unifilar._agents.neural.lessons import Lesson, lesson_of
from unifilar._agents.neural.losses import allowed, divergences, projected
from unifilar._agents.neural.pixel_base import Decision, PixelAlgorithm
from unifilar._agents.pixel_spec import PixelSettings
from unifilar._core import Bools, Floats, Ints
from unifilar._networks import Graphed, RecurrentCore

_PRIORITY_EXPONENT, _FIRST_CORRECTION = 0.5, 0.4
_LEAST_LOSS = 1e-4
_EXPLORATION_SHARE = 0.2
# A graph takes its tensors in one row: a sight's, a lesson's, and then the rest.
_SEEN, _TAUGHT = len(Sight._fields), len(Sight._fields + Lesson._fields)


class RainbowDrqn(PixelAlgorithm):
    """The GRU learns from Q's loss alone."""

    changing = "sampler"

    def __init__(self, task: Task, spec: PixelSettings, seed: int, device: str) -> None:
        super().__init__(task, spec, seed, device)
        settings = self._own = spec.rainbow
        self.memory_size = spec.network.hidden
        # With room for the openings, which take a place too.
        self.capacity = min(settings.replay, spec.steps * 5 // 4 + 4 * spec.copies)
        self.sampler = PrioritisedSampler(self.capacity)
        followed = ("eye", "gru", "q") if self._q_trains_states else ("q",)
        self._followed = nn.ModuleDict({name: self.network[name] for name in followed})
        self._target = self.network["target"] = cast(nn.ModuleDict, frozen_copy(self._followed))
        self._deciding = Graphed(self._decide, device, records=self.records)
        self._learning = Graphed(self._learn, device, records=self.records)

    @property
    def _q_trains_states(self) -> bool:
        return True

    def pacing(self, steps: int) -> Pacing:
        epsilon = falling_epsilon(_EXPLORATION_SHARE, self._own.final_epsilon)
        return Pacing(math.ceil(steps / self._own.steps_an_update), epsilon)

    def losses(
        self, sight: Sight, lesson: Lesson, *noise: Tensor
    ) -> tuple[dict[str, Tensor], Tensor]:
        """With Q's loss at each step of the lesson."""
        seen = self.features.deviations(sight.frames)
        states = _states(self.network, sight, seen, lesson.memory)
        online = self._head(states if self._q_trains_states else states.detach(), *noise)
        online, states = online.flatten(0, 1), states.flatten(0, 1)
        with torch.no_grad():
            slow = states
            if self._q_trains_states:
                slow = _states(self._target, sight, seen, lesson.memory).flatten(0, 1)
            targets = self._targets(lesson, online, slow)
        taken = online.flatten(0, 1).index_select(
            0, lesson.rows * self.task.actions + lesson.actions
        )
        errors = divergences(targets, taken)
        losses = {"q_loss": (lesson.weights * errors).sum()}
        return losses | self._other_losses(lesson, seen, states), errors.detach()

    def decide(self, replay: Replay, positions: Ints, memory: Floats) -> Decision:
        clip = clip_of(replay, positions[None])
        noise = self._head.noise(self.rng, len(positions)) if self._exploring else []
        sight = sight_of(replay, clip, fixed=self.records)
        return Decision(*self._deciding(*sight, clip.barred[0], memory, *noise))

    def _learning_rate(self, part: str) -> float:
        return self._own.learning_rate

    def _build_on_features(self) -> dict[str, nn.Module]:
        hidden = self.settings.network.hidden
        self._head = RainbowHead(hidden, self.task.actions, self.settings.rainbow.value_limit)
        return {"gru": RecurrentCore(hidden, hidden, evenly_slow=True), "q": self._head}

    def _decide(self, *tensors: Tensor) -> Decision:
        sight, (barred, memory, *noise) = Sight(*tensors[:_SEEN]), tensors[_SEEN:]
        with torch.no_grad(), self.autocast():
            states = _states(self.network, sight, self.features.deviations(sight.frames), memory)[0]
            values, actions = allowed(self._head.values(self._head(states, *noise)), barred).max(-1)
        return Decision(actions, values, states, states)

    def _learn(self, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        sight, lesson = Sight(*tensors[:_SEEN]), Lesson(*tensors[_SEEN:_TAUGHT])
        with self.autocast():
            losses, errors = self.losses(sight, lesson, *tensors[_TAUGHT:])
        self._loss_names = list(losses)
        return self._step(losses), errors

    def _update(self, replay: Replay, done: float) -> Losses:
        settings = self._own
        positions = self.sampler.stretches(
            replay, settings.batch, settings.burn_in, settings.length, self.rng
        )
        positions = padded(positions, (settings.burn_in + settings.length + 1) * self.records)
        clip, steps = clip_of(replay, positions), positions[1:]
        # An episode's opening has no past to recover.
        warm = (np.arange(len(steps))[:, None] >= settings.burn_in) | (clip.actions[0] == 0)
        learned = warm & (steps != NOWHERE)
        if not learned.any():
            return {}
        memory = replay.memories[positions[0]].astype(np.float32)
        shares, discount = self._shares(replay, steps, learned), self.settings.discount
        self._set_pace(done)
        losses, errors = self._learning(
            *sight_of(replay, clip, fixed=self.records),
            *lesson_of(
                clip, memory, learned, shares, discount, settings.n_steps, fixed=self.records
            ),
            *self._head.noise(self.rng, settings.batch),
        )
        values = self._reported(self._loss_names, losses)
        priorities = errors.cpu().numpy()[: len(shares)].clip(min=_LEAST_LOSS) ** _PRIORITY_EXPONENT
        self.sampler.prioritise(steps[learned], priorities)
        if self.updates % settings.updates_a_target == 0:
            self._target.load_state_dict(self._followed.state_dict())
        return values

    def _shares(self, replay: Replay, steps: Ints, learned: Bools) -> Floats:
        """Importance weights for the learned steps. A stretch is drawn for all of its steps."""
        totals = (self.sampler.priorities.values[steps] * learned).sum(axis=0)
        means = (totals / np.maximum(learned.sum(axis=0), 1))[np.nonzero(learned)[1]]
        spent = replay.steps / self.settings.steps
        shares = means ** -(_FIRST_CORRECTION + (1 - _FIRST_CORRECTION) * spent)
        return np.asarray(shares / shares.mean(), np.float32)

    def _targets(self, lesson: Lesson, online: Tensor, slow: Tensor) -> Tensor:
        """n-step and double: the target network's returns, for the online network's choice."""
        best = allowed(self._head.values(online[lesson.reached]), lesson.barred).argmax(dim=-1)
        chances = self._target["q"](slow[lesson.reached]).take_along_dim(best[:, None, None], dim=1)
        return projected(chances[:, 0].exp(), lesson.sums, lesson.discounts, self._head.atoms)

    def _other_losses(self, lesson: Lesson, seen: Tensor, states: Tensor) -> dict[str, Tensor]:
        return {}

    def _calibrate(self, frames: Tensor) -> None:
        super()._calibrate(frames)
        self._target.load_state_dict(self._followed.state_dict())


def _states(network: nn.ModuleDict, sight: Sight, deviations: Tensor, memory: Tensor) -> Tensor:
    """After each row."""
    return cast(RecurrentCore, network["gru"]).unroll(network["eye"](sight, deviations), memory)
