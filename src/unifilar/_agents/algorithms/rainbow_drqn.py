"""Rainbow on a recurrent state. Sequences are replayed from a stored memory, as in R2D2."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents.common.replay import NOWHERE
from unifilar._agents.neural.heads import RainbowHead
from unifilar._agents.neural.losses import two_hot
from unifilar._agents.neural.pixel_base import PixelLearner, Thought
from unifilar._agents.neural.pixel_losses import divergences, n_step_returns, projected
from unifilar._agents.neural.spots import Spots
from unifilar._agents.neural.vision import Painter, misses
from unifilar._agents.pixels.replay import Clip, FrameReplay, Shape
from unifilar._agents.pixels.spec import PixelSpec
from unifilar._agents.spec import Schedule
from unifilar._core import Bools, Floats, Ints

_PRIORITY_EXPONENT, _FIRST_CORRECTION = 0.5, 0.4
_LEAST_LOSS = 1e-4
_EXPLORATION_SHARE = 0.2
_REWARD_BINS = 3


class RainbowDrqn(PixelLearner):
    """The GRU learns from Q's loss alone."""

    def __init__(self, spec: PixelSpec, shape: Shape, actions: int, seed: int, device: str) -> None:
        super().__init__(spec, shape, actions, seed, device)
        settings = self._settings = spec.rainbow
        self.memory_size, self.steps_an_update = spec.network.hidden, settings.steps_an_update
        # With room for the openings, which take a place too.
        self.capacity = min(settings.replay, spec.steps * 5 // 4 + 4 * spec.copies)
        self.schedule = Schedule(
            exploration_share=_EXPLORATION_SHARE, final_epsilon=settings.final_epsilon
        )
        self._learning_rate = settings.learning_rate
        followed = ("eye", "gru", "q") if self._q_trains_states else ("q",)
        self._followed = nn.ModuleDict({name: self.network[name] for name in followed})
        self._target = self.network["target"] = copy.deepcopy(self._followed).requires_grad_(False)

    @property
    def _q_trains_states(self) -> bool:
        return True

    def predict(self, memory: Tensor, actions: Tensor) -> Tensor | None:
        return None

    def losses(
        self, clip: Clip, memory: Floats, learned: Bools, shares: Floats
    ) -> tuple[dict[str, Tensor], Tensor]:
        """With Q's loss at each learned step. Step t leads from the state in row t to the next."""
        first, steps = self.tensor(memory), self.tensor(np.flatnonzero(learned))
        seen = self.eye.deviations(clip.frames)
        states = _states(self.network, clip, seen, first)
        online = self._head(states if self._q_trains_states else states.detach(), self.rng)
        with torch.no_grad():
            slow = _states(self._target, clip, seen, first) if self._q_trains_states else states
            targets = self._targets(clip, learned, online, slow)
        taken = online.flatten(0, 1)[steps, self.tensor(clip.actions[1:][learned] - 1)]
        errors, weights = divergences(targets, taken), self.tensor(shares)
        losses = {"q_loss": (weights * errors).mean()}
        return losses | self._other_losses(clip, learned, seen, states, weights), errors.detach()

    def _build(self) -> dict[str, nn.Module]:
        hidden = self.spec.network.hidden
        self._head = RainbowHead(hidden, self.actions, self.spec.rainbow.value_limit)
        gru = nn.GRU(hidden, hidden)
        # Half of the units begin by keeping what they hold, so that long gaps can be learned.
        nn.init.constant_(gru.get_parameter("bias_hh_l0")[hidden : hidden + hidden // 2], 2.0)
        return {"gru": gru, "q": self._head}

    def _think(
        self, clip: Clip, memory: Tensor, rng: np.random.Generator, exploring: bool
    ) -> Thought:
        states = _states(self.network, clip, self.eye.deviations(clip.frames), memory)[0]
        values, actions = self._head.values(self._head(states, rng if exploring else None)).max(-1)
        return Thought(actions, values, states, states)

    def _update(self, replay: FrameReplay, pace: float) -> dict[str, float]:
        settings = self._settings
        positions = replay.sample(settings.batch, settings.burn_in, settings.length, self.rng)
        clip, steps = replay.clip(positions), positions[1:]
        # An episode's opening has no past to recover.
        warm = (np.arange(len(steps))[:, None] >= settings.burn_in) | (clip.actions[0] == 0)
        learned = warm & (steps != NOWHERE)
        if not learned.any():
            return {}
        memory = replay.memories[positions[0]].astype(np.float32)
        with self.autocast():
            losses, errors = self.losses(
                clip, memory, learned, self._shares(replay, steps, learned)
            )
        values = self._descend(torch.stack(list(losses.values())).sum(), losses, pace)
        priorities = errors.clamp(min=_LEAST_LOSS).cpu().numpy() ** _PRIORITY_EXPONENT
        replay.prioritise(steps[learned], priorities)
        if self.updates % settings.updates_a_target == 0:
            self._target.load_state_dict(self._followed.state_dict())
        return values

    def _shares(self, replay: FrameReplay, steps: Ints, learned: Bools) -> Floats:
        """Importance weights for the learned steps. A stretch is drawn for all of its steps."""
        totals = (replay.priorities.values[steps] * learned).sum(axis=0)
        means = (totals / np.maximum(learned.sum(axis=0), 1))[np.nonzero(learned)[1]]
        spent = replay.steps / self.spec.steps
        shares = means ** -(_FIRST_CORRECTION + (1 - _FIRST_CORRECTION) * spent)
        return np.asarray(shares / shares.mean(), np.float32)

    def _targets(self, clip: Clip, learned: Bools, online: Tensor, slow: Tensor) -> Tensor:
        """n-step and double: the target network's returns, for the online network's choice."""
        lengths = np.count_nonzero(clip.positions[1:], axis=0)
        sums, weights, last = n_step_returns(
            clip.rewards[1:], clip.ends[1:], lengths, self.spec.discount, self._settings.n_steps
        )
        reached = self.tensor(last[learned] + 1), self.tensor(np.nonzero(learned)[1])
        best = self._head.values(online).argmax(dim=-1)[reached]
        chances = self._target["q"](slow[reached]).take_along_dim(best[:, None, None], dim=1)[:, 0]
        moves = self.tensor(sums[learned]), self.tensor(weights[learned])
        return projected(chances.exp(), *moves, self._head.atoms)

    def _other_losses(
        self, clip: Clip, learned: Bools, seen: Tensor, states: Tensor, weights: Tensor
    ) -> dict[str, Tensor]:
        return {}

    def _calibrate(self, frames: Tensor) -> None:
        super()._calibrate(frames)
        self._target.load_state_dict(self._followed.state_dict())


class CausalRainbow(RainbowDrqn):
    """The GRU learns to predict the next frame, the reward and the ending, and Q reads it."""

    @property
    def _q_trains_states(self) -> bool:
        return self.spec.rainbow.q_gradient

    def predict(self, memory: Tensor, actions: Tensor) -> Tensor:
        return self.eye.frames_of(self._painter(self._code(memory, actions)))

    def _build(self) -> dict[str, nn.Module]:
        hidden = self.spec.network.hidden
        self._painter = Painter(self.shape, self.spec.network)
        return super()._build() | {
            "foresight": nn.Linear(hidden + self.actions, hidden),
            "painter": self._painter,
            "spots": Spots(hidden),
            "outcome": nn.Sequential(nn.ReLU(), nn.Linear(hidden, _REWARD_BINS + 1)),
        }

    def _code(self, states: Tensor, actions: Tensor) -> Tensor:
        chosen = functional.one_hot(actions, self.actions).to(states.dtype)
        code: Tensor = self.network["foresight"](torch.cat([states, chosen], dim=-1))
        return code

    def _other_losses(
        self, clip: Clip, learned: Bools, seen: Tensor, states: Tensor, weights: Tensor
    ) -> dict[str, Tensor]:
        before = states.flatten(0, 1)[self.tensor(np.flatnonzero(learned))]
        codes = self._code(before, self.tensor(clip.actions[1:][learned] - 1))
        outcomes = self.network["outcome"](codes).float()
        rewards = two_hot(self.tensor(clip.rewards[1:][learned]), _REWARD_BINS)
        ends = self.tensor(clip.ends[1:][learned]).float()
        surprise = functional.cross_entropy(outcomes[:, :-1], rewards, reduction="none")
        surprise += functional.binary_cross_entropy_with_logits(
            outcomes[:, -1], ends, reduction="none"
        )
        # A blank frame shows nothing of the world, so it is no target.
        shown = self.tensor(np.flatnonzero(clip.shown[1:][learned]))
        wanted = np.flatnonzero(np.pad(learned, ((1, 0), (0, 0)))[clip.shown])
        codes, frames = codes[shown], seen.index_select(0, self.tensor(wanted))
        shares = weights[shown] / max(len(wanted), 1)
        painted = misses(self._painter(codes), frames) / math.prod(self.shape)
        return {
            "frame_loss": (shares * painted).sum(),
            "spot_loss": (shares * self.network["spots"](codes, self.eye.changes(frames))).sum(),
            "reward_loss": (weights * surprise).mean(),
        }


def _states(network: nn.ModuleDict, clip: Clip, deviations: Tensor, memory: Tensor) -> Tensor:
    """After each row. The GRU stays in float32, since its rounding would build up over time."""
    seen = network["eye"](clip, deviations)
    with torch.autocast(memory.device.type, enabled=False):
        states: Tensor = network["gru"](seen, memory[None])[0]
    return states
