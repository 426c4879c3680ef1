"""Which learner a spec asks for."""

import torch

from unifilar._agents.algorithms.dvrl import Dvrl
from unifilar._agents.algorithms.rainbow_drqn import CausalRainbow, RainbowDrqn
from unifilar._agents.common.algorithm import Weights
from unifilar._agents.neural.pixel_base import PixelLearner
from unifilar._agents.pixels.spec import PixelMethod, PixelSpec
from unifilar._core import InputError
from unifilar._envs import Screen

PIXEL_LEARNERS: dict[PixelMethod, type[PixelLearner]] = {
    "causal-rainbow": CausalRainbow,
    "rainbow-drqn": RainbowDrqn,
    "dvrl": Dvrl,
}


def restored(spec: PixelSpec, screen: Screen, weights: Weights) -> PixelLearner:
    # The caller's own torch seed is put back afterwards.
    with torch.random.fork_rng(devices=[]):
        learner = PIXEL_LEARNERS[spec.method](
            spec, screen.shape, len(screen.action_names), 0, "cpu"
        )
    try:
        learner.restore(weights)
    except (KeyError, RuntimeError):
        raise InputError("the saved agent's weights do not fit its settings") from None
    return learner
