"""The spec and the result of a run that learns an invariant representation."""

from typing import Annotated, Literal

from pydantic import Field

from unifilar._core.types import Record, Spec
from unifilar._envs.blocks import USUAL_SIDE, Variation
from unifilar._envs.registered import Registered
from unifilar._envs.tasks import CartPole, Chase
from unifilar._learning.spec import MAX_SEED, Gpu, Name

Goal = Literal["model", "imitation", "reinforcement"]
MisaMethod = Literal["misa", "one-environment", "pooled", "irm"]

# For each goal: the talk's variation, the steps and the updates.
_USUAL: dict[Goal, tuple[Variation, int, int]] = {
    "model": ("background", 12_000, 1_000),
    "imitation": ("viewpoint", 12_000, 1_000),
    "reinforcement": ("spurious", 20_000, 4_000),
}


class MisaSettings(Spec):
    """How to train MISA and its baselines, in whichever family."""

    version: Literal[1] = 1
    kind: Literal["misa"] = "misa"
    name: Name = "Untitled representation"
    seed: int = Field(
        default=0, ge=0, le=MAX_SEED, description="Fixes the family and the training."
    )
    goal: Goal = Field(default="model", description="To predict rewards, copy an expert, or earn.")
    variation: Variation | None = Field(
        default=None, description="What differs between environments. Empty: as in the talk."
    )
    environments: int = Field(
        default=5, ge=2, le=16, description="To train in. One more is unseen."
    )
    side: int = Field(default=USUAL_SIDE, ge=16, le=84, description="Of a picture, in pixels.")
    points: int = Field(
        default=4, ge=1, le=64, description="Things in a picture that are followed."
    )
    steps: int | None = Field(
        default=None,
        ge=200,
        le=1_000_000,
        description="For each method, in all. Empty: 12,000, or 20,000 for reinforcement.",
    )
    updates: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000,
        description="For each method. Empty: 1,000, or 4,000 for reinforcement.",
    )
    episodes: int = Field(default=100, ge=2, le=1_000, description="In each test.")
    repeats: int = Field(default=1, ge=1, le=20, description="Each with another family and start.")
    baselines: bool = Field(default=True, description="One environment, pooled, and IRM.")
    gpu: Gpu = False

    @property
    def varied(self) -> Variation:
        return self.variation or _USUAL[self.goal][0]

    @property
    def budget(self) -> tuple[int, int]:
        """Steps and updates."""
        return self.steps or _USUAL[self.goal][1], self.updates or _USUAL[self.goal][2]


class MisaSpec(MisaSettings):
    """Learn a representation in some environments of a family, and judge it in another."""

    environment: Annotated[Chase | CartPole | Registered, Field(discriminator="kind")]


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
