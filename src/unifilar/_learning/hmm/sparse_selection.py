"""The sparse POMDP as a candidate for the recommended model."""

import time

from unifilar._core import Floats, make_rng
from unifilar._learning.diagnostics.losses import standard_error
from unifilar._learning.pomdp.growth import PomdpSearch, ScoredPomdp, is_affordable
from unifilar._learning.split import DataSplit

# The search may do this much work: about 15 seconds, or less on a shorter log.
_MAX_WORK, _MAX_WORK_PER_STEP = 20e9, 45e3
_NEGLIGIBLE_BITS = 0.001


def select_pomdp(split: DataSplit, rival_losses: Floats, seed: int) -> ScoredPomdp | None:
    """Grow a sparse POMDP on a long log of episodes with a choice of actions.

    A short log cannot support more states than a dense hidden Markov model offers.

    Returns:
        The model, or None if the log is of another kind, or if the model does not clearly predict
        the validation steps better than ``rival_losses``.
    """
    episodes = split.training
    num_actions = len({token.action for token in episodes.alphabet if not token.is_start})
    is_long = len(split.folds) == 1 and split.holds_out_episodes and not episodes.starts_midway
    if (
        not is_long
        or num_actions < 2
        or not is_affordable(episodes)
        or time.monotonic() > split.deadline
    ):
        return None
    search = PomdpSearch(episodes, split.folds[0], make_rng(seed, "sparse model"), split.deadline)
    max_work = min(_MAX_WORK, _MAX_WORK_PER_STEP * len(episodes))
    best = search.grow(search.start_from_observations(), max_work)
    return best if is_clearly_better(best.validation_losses, rival_losses) else None


def is_clearly_better(losses: Floats, rival_losses: Floats) -> bool:
    """Return whether a model's lead on the same steps is both significant and large enough."""
    gains = rival_losses - losses
    return bool(gains.mean() > max(_NEGLIGIBLE_BITS, 2 * standard_error(gains)))
