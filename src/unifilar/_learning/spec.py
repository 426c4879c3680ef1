"""The spec of a run that learns a machine."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, WrapValidator, model_validator

from unifilar._core import MAX_DISCOUNT, MAX_SEED, Name, RunSettings, Spec, limits
from unifilar._envs import Environment, EnvironmentSpec, PixelRun
from unifilar._learning.registry import CUSTOM_LEARNER_PREFIX, LEARNERS

DiscretiserName = Literal["evidence", "k-means", "ternary", "vq-vae"]


if TYPE_CHECKING:
    LearnerName = str
else:
    LearnerName = Literal[*LEARNERS]


def _allow_custom(name: Any, validate: Callable[[Any], str]) -> str:
    """Accept the recorded name of a caller's own learner, which a form does not offer."""
    is_custom = isinstance(name, str) and name.startswith(CUSTOM_LEARNER_PREFIX)
    return name if is_custom else validate(name)


class CollectionSettings(Spec):
    """By default, a run collects 1,000 built-in episodes, or 500,000 steps of your environment."""

    steps: int | None = Field(
        default=None,
        ge=1,
        le=limits.MAX_STEPS,
        description="Collect this many steps in all. By default, half of them explore.",
    )
    episodes: int | None = Field(
        default=None, ge=1, le=1_000_000, description="Play this many uniformly random episodes."
    )
    max_steps: int | None = Field(
        default=None,
        ge=1,
        le=limits.MAX_STEPS,
        description="Truncate each episode here. The default is 100, or Gymnasium's up to 1,000.",
    )
    exploration_steps: int | None = Field(
        default=None,
        ge=0,
        le=limits.MAX_STEPS,
        description="After random play, steer this many steps to rarely tried states and actions.",
    )

    @model_validator(mode="after")
    def _check_total(self) -> Self:
        total = (self.episodes or 1) * (self.max_steps or Environment.default_max_steps)
        total += self.exploration_steps or 0
        if self.steps is None and total > limits.MAX_STEPS:
            raise ValueError(f"That is up to {total:,} steps; the limit is {limits.MAX_STEPS:,}.")
        return self


class EncoderSettings(Spec):
    """The encoder is the recurrent network that predicts each next step."""

    hidden: int = Field(default=64, ge=4, le=512, description="The GRU has this many units.")
    updates: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000,
        description="Take this many gradient steps. By default, training stops once it levels off.",
    )
    from_run: str | None = Field(
        default=None,
        pattern=r"^[0-9a-f]{12}$",
        description="Reuse the encoder of this finished run, which had the same data and seed.",
    )


class AnalysisSettings(Spec):
    """These settings apply to bisimulation, planning and acting on the machine."""

    discount: float | None = Field(
        default=None, ge=0, le=MAX_DISCOUNT, description="The default is the model's own, or 0.99."
    )
    evaluation_episodes: int = Field(
        default=100, ge=1, le=10_000, description="Measure each return on this many episodes."
    )
    dqn_steps: int = Field(
        default=20_000,
        ge=0,
        le=limits.MAX_STEPS,
        title="DQN steps",
        description="A DQN on the machine's states takes this many steps in the environment. It is "
        "skipped if this is 0, or if the learner has no network.",
    )
    hide_rewards: bool = Field(
        default=False,
        exclude_if=lambda hidden: not hidden,
        description="Policies act without seeing the rewards. The model is still fitted to them.",
    )


class LearningSettings(RunSettings):
    """These settings say how to learn a machine, whatever the source of the data."""

    kind: Literal["machine"] = "machine"
    name: Name = "Untitled run"
    seed: int = Field(default=0, ge=0, le=MAX_SEED, description="It fixes the data and training.")
    learner: Annotated[LearnerName, WrapValidator(_allow_custom)] = Field(
        default="rnn",
        description="'rnn' also trains a recurrent network. 'search' does not, and is quicker.",
    )
    seconds: float | None = Field(
        default=None,
        gt=0,
        le=10**7,
        exclude_if=lambda seconds: seconds is None,
        description="Stop learning after this many seconds, and return the best model so far.",
    )
    states: int | None = Field(
        default=None,
        ge=1,
        le=limits.MAX_HIDDEN_STATES,
        exclude_if=lambda states: states is None,
        description="Fit and recommend a hidden Markov model with exactly this many states.",
    )
    discretiser: DiscretiserName = Field(
        default="evidence",
        description="'evidence' finds states by search. The others quantise the RNN's state.",
    )
    collection: CollectionSettings = CollectionSettings()
    encoder: EncoderSettings = EncoderSettings()
    analysis: AnalysisSettings = AnalysisSettings()

    @property
    def neural(self) -> bool:
        """Whether the run uses torch."""
        return self.learner in LEARNERS and LEARNERS[self.learner].neural

    @model_validator(mode="after")
    def _check_learner(self) -> Self:
        if self.learner != "rnn" and (self.discretiser != "evidence" or self.encoder.from_run):
            raise ValueError("Choosing a discretiser or a saved encoder needs the learner rnn.")
        return self


class RunSpec(LearningSettings):
    """Learn the machine of an environment or a dataset, and act on it where that can be done."""

    environment: Annotated[EnvironmentSpec | PixelRun, Field(discriminator="kind")]

    def has_same_data(self, other: "RunSpec") -> bool:
        """Return whether two specs collect the same data, so that they can share an encoder."""
        fields = {"environment", "collection", "seed"}
        return self.model_dump(include=fields) == other.model_dump(include=fields)
