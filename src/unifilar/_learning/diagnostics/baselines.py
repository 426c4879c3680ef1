"""Paired comparisons of each baseline model with the machine, on the same held-out steps."""

import math
from typing import Literal

from pydantic import Field

from unifilar._core import Floats, Record
from unifilar._data import group_transitions
from unifilar._learning.diagnostics.losses import margin_of_error, standard_error
from unifilar._machines import Machine

BaselineName = Literal[
    "markov_chain",
    "context_tree",
    "generator",
    "rnn",
    "autoregression",
    "gaussian_mixture",
    "symbols",
]

_MIN_GAP_BITS, _MIN_STANDARD_ERRORS = 0.001, 3
# On few steps, the standard error misses the rare events that would even out a lead. So the lead
# must also add up to this many bits over all of the steps.
_MIN_TOTAL_BITS = 10


class BaselineScore(Record):
    """A baseline's held-out loss in bits per step, compared with the machine's."""

    name: BaselineName
    description: str
    loss: float
    gap: float = Field(description="The baseline's loss is lower than the machine's by this much.")
    interval: list[float] = Field(
        min_length=2, max_length=2, description="This 95% interval for the gap is paired by step."
    )
    clearly_better: bool = Field(
        description="It leads by over 0.001 bit per step, 10 bits in all, and 3 standard errors."
    )

    def format_gap(self) -> str:
        """Return the text that follows its loss, such as " (worse by 0.0120 [0.0089, 0.0151])".

        The brackets hold the 95% interval, since "±" stands for a standard error elsewhere.
        """
        side, sign = ("better", 1) if self.gap > 0 else ("worse", -1)
        low, high = sorted(sign * bound for bound in self.interval)
        return f" ({side} by {abs(self.gap):.4f} [{low:z.4f}, {high:z.4f}])"


def is_significant_gap(gap: float, error: float, steps: int) -> bool:
    """Return whether a mean lead in bits per step, with this standard error, is beyond doubt."""
    return gap > max(_MIN_GAP_BITS, _MIN_STANDARD_ERRORS * error, _MIN_TOTAL_BITS / steps)


def compare_with_machine(
    name: BaselineName, description: str, losses: Floats, machine: Floats, allowance: float = 0.0
) -> BaselineScore:
    """Compare a baseline's per-step ``losses`` with those of the ``machine``.

    The first ``allowance`` bits per step of a lead do not count towards its being clearly better.
    """
    gaps = machine - losses
    gap, margin = float(gaps.mean()), margin_of_error(gaps)
    return BaselineScore(
        name=name,
        description=description,
        # Adding 0.0 turns a negative zero into a plain one.
        loss=float(losses.mean()) + 0.0,
        gap=gap,
        interval=[gap - margin, gap + margin],
        clearly_better=is_significant_gap(gap - allowance, standard_error(gaps), len(gaps)),
    )


def estimate_parameter_cost(machine: Machine) -> float:
    """Return the bits per step that even the true graph loses by estimating its probabilities.

    That is k / 2n nats, for k free parameters and n training steps. A smoothed baseline can gain
    this much where all outcomes are about equally likely, which says nothing about the states.
    """
    num_parameters = len(machine.transitions) - len(group_transitions(machine))
    return num_parameters / (2 * math.log(2) * max(1, sum(t.count for t in machine.transitions)))
