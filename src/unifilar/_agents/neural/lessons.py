"""An update of Rainbow as plain arrays, so that the networks' part reads no tensor's values."""

from typing import Any, NamedTuple

import numpy as np

from unifilar._agents.neural.frames import Clip, padded
from unifilar._agents.neural.losses import n_step_returns
from unifilar._core import Bools, Floats


class Lesson(NamedTuple):
    """Step t leads from the state in row t of a clip to the next. Padding has no weight."""

    memory: Any
    # For each step that is learned from: its state's row in the flattened clip, and what followed.
    rows: Any
    actions: Any
    rewards: Any
    ends: Any
    weights: Any
    # Its target is ``sums`` plus ``discounts`` times the value in the row ``reached``.
    sums: Any
    discounts: Any
    reached: Any
    barred: Any
    # Those of these steps whose frame is shown, its place among the clip's frames, and its weight.
    shown: Any
    frames: Any
    frame_weights: Any


def lesson_of(
    clip: Clip,
    memory: Floats,
    learned: Bools,
    shares: Floats,
    discount: float,
    n_steps: int,
    *,
    fixed: bool = False,
) -> Lesson:
    """If it is ``fixed``, its lists are as long as if every step were learned from."""
    lengths = np.count_nonzero(clip.positions[1:], axis=0)
    sums, discounts, last = n_step_returns(
        clip.rewards[1:], clip.ends[1:], lengths, discount, n_steps
    )
    reached = (last[learned] + 1) * learned.shape[1] + np.nonzero(learned)[1]
    # A blank frame shows nothing of the world, so it is no target.
    shown = np.flatnonzero(clip.shown[1:][learned])
    lists = (
        np.flatnonzero(learned),
        clip.actions[1:][learned] - 1,
        clip.rewards[1:][learned],
        clip.ends[1:][learned].astype(np.float32),
        shares / len(shares),
        sums[learned],
        discounts[learned],
        reached,
        clip.barred[np.divmod(reached, learned.shape[1])],
        shown,
        np.flatnonzero(np.concatenate([np.zeros_like(learned[:1]), learned])[clip.shown]),
        shares[shown] / max(len(shown), 1),
    )
    return Lesson(memory, *(padded(x, learned.size * fixed) for x in lists))
