"""The spec of a run that finds the causal features."""

from typing import Annotated, Literal

from pydantic import Field

from unifilar._core.names import Names
from unifilar._core.types import Spec
from unifilar._envs.catalogue import FamilySpec, Uploaded
from unifilar._learning.spec import MAX_SEED, Gpu, Name

Test = Literal["linear", "nonlinear"]


class IcpSettings(Spec):
    """How to search, from wherever the transitions come."""

    version: Literal[1] = 1
    kind: Literal["invariance"] = "invariance"
    name: Name = "Untitled search"
    seed: int = Field(
        default=0, ge=0, le=MAX_SEED, description="Fixes a family's data, forests and folds."
    )
    test: Test = Field(
        default="linear", description="The nonlinear one is slower, and needs more rows."
    )
    alpha: float = Field(
        default=0.05,
        ge=1e-9,
        le=0.5,
        description="The most chance of naming a variable that is no ancestor of the reward.",
    )
    variables: Names = Field(default=None, description="Those to search, with commas. Empty: all.")
    targets: Names = Field(
        default=None, description="Variables whose next values are to be predicted too."
    )
    gpu: Gpu = False


class InvarianceSpec(IcpSettings):
    """Find the reward's causal ancestors, in a transition table or a family of environments."""

    environment: Annotated[FamilySpec | Uploaded, Field(discriminator="kind")]
