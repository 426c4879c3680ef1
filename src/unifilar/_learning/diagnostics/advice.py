"""Whether to use the machine or the generator."""

from typing import Literal

from pydantic import Field

from unifilar._core import Floats, Record, counted
from unifilar._learning.diagnostics.prediction import standard_error
from unifilar._machines import IMPOSSIBLE_BITS, Machine

# One-sided, at 95%.
_CLEAR_BITS, _CLEAR_ERRORS = 0.001, 1.645
_FAR_FEWER, _FEW_STATES = 3, 10
# So many steps that were seen only once, or ruled out, make a rate.
_SURPRISES = 3


class Advice(Record):
    use: Literal["machine", "generator"]
    message: str
    hidden_states: int = Field(description="Of the generator, whether or not it is kept.")
    steps: int = Field(description="The held-out steps, and those left out to choose its size.")
    gain: float = Field(
        description="The generator's over the machine on those, in bits a step. Both are taken "
        f"as their files stand, so an impossible step costs {IMPOSSIBLE_BITS} bits."
    )
    gain_error: float


def advise(
    machine: Machine, hidden_states: int, gains: Floats, *, ruled_out: int, mixed: bool
) -> Advice:
    """The machine has ``ruled_out`` steps of its own data, and may have ``mixed`` states."""
    gain, error, states = float(gains.mean()), standard_error(gains), len(machine.states)
    counts = [t.count for t in machine.transitions]
    # Impossible steps are too rare and too costly for a mean to be clear, so they are counted.
    surprises = counts.count(1) + ruled_out
    rate = surprises / max(1, sum(counts) + ruled_out) * (surprises >= _SURPRISES)
    better = f"predicts better than the machine, by {gain:.3f} ± {error:.3f} bits a step"
    reason = None
    if gain > max(_CLEAR_BITS, _CLEAR_ERRORS * error):
        reason = better
    elif gain > _CLEAR_BITS and mixed:
        reason = f"{better}, and the machine is known to forget something"
    elif gain > 0 and rate * IMPOSSIBLE_BITS > 2 * _CLEAR_BITS:
        reason = f"predicts as well, and the machine would rule out 1 new step in {1 / rate:,.0f}"
    elif gain > -_CLEAR_BITS and states >= max(_FEW_STATES, _FAR_FEWER * hidden_states):
        reason = f"predicts as well as the machine does with {states:,}"
    size = counted(hidden_states, "hidden state")
    return Advice(
        use="generator" if reason else "machine",
        message=f"Use the generator to predict. With {size}, it {reason}."
        if reason
        else f"Use the machine. A generator of {size} is not clearly better.",
        hidden_states=hidden_states,
        steps=len(gains),
        gain=gain,
        gain_error=error,
    )
