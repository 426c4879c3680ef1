"""Which learner a spec asks for."""

import torch

from unifilar._agents.base import Weights
from unifilar._environments.screen import Screen
from unifilar._errors import InputError
from unifilar._pixels.dvrl import Dvrl
from unifilar._pixels.learner import PixelLearner
from unifilar._pixels.rainbow import CausalRainbow, RainbowDrqn
from unifilar._specs.pixels import PixelMethod, PixelSpec

LEARNERS: dict[PixelMethod, type[PixelLearner]] = {
    "causal-rainbow": CausalRainbow,
    "rainbow-drqn": RainbowDrqn,
    "dvrl": Dvrl,
}


def restored(spec: PixelSpec, screen: Screen, weights: Weights) -> PixelLearner:
    # The caller's own torch seed is put back afterwards.
    with torch.random.fork_rng(devices=[]):
        learner = LEARNERS[spec.method](spec, screen.shape, len(screen.action_names), 0, "cpu")
    try:
        learner.restore(weights)
    except (KeyError, RuntimeError):
        raise InputError("the saved agent's weights do not fit its settings") from None
    return learner
