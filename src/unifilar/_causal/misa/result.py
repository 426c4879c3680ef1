"""How MISA and its baselines did."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from unifilar._causal.misa.spec import Goal, MisaMethod
from unifilar._core import Record


class ModelBound(Record):
    """The talk's δ + 2 L W₁, in the units of this method's own code. Every term is an estimate."""

    delta: float = Field(description="The worst error of a step, in fresh training episodes.")
    lipschitz: float = Field(description="The learned dynamics' steepest slope there.")
    wasserstein: float = Field(description="From the codes of training to the unseen ones.")
    bound: float
    measured: float = Field(description="The mean error of a step, in the unseen environment.")


class Trial(Record):
    """One method in one repeat."""

    training: float = Field(description="In fresh episodes of the environments that it trained in.")
    unseen: float
    bound: ModelBound
    left_out: list[int] = Field(
        default=[], description="A vector's variables, from 0, that follow no one law everywhere."
    )


class Standing(Record):
    method: MisaMethod
    training: float
    training_error: float | None = Field(description="The standard error over repeats.")
    unseen: float
    unseen_error: float | None
    trials: list[Trial]


class MisaResult(Record):
    version: Literal[1] = 1
    kind: Literal["misa"] = "misa"
    goal: Goal
    measure: str = Field(description="What the figures are, in plain words.")
    lower_is_better: bool
    methods: list[Standing]
    trivial: float = Field(description="The unseen figure of a constant guess, or of random play.")
    steps: int
    updates: int
    pictures: bool = Field(description="Whether family.png shows the environments.")
    warnings: list[str]
    device: str


def summarise_misa(result: MisaResult) -> Iterator[str]:
    yield f"{result.measure} (trivial: {result.trivial:.3g})"
    for one in result.methods:
        error = "" if one.unseen_error is None else f" ± {one.unseen_error:.2g}"
        yield f"  {one.method}: {one.training:.3g} in training, {one.unseen:.3g}{error} unseen"
    if left_out := sorted({x for trial in result.methods[0].trials for x in trial.left_out}):
        yield f"MISA left out the variables {left_out}, whose laws differ between environments"
    for warning in result.warnings:
        yield f"Warning: {warning}"
