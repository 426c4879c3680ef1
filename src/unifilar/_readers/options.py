"""What a user can say about a file, where its own names and shape do not say it."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from unifilar._types import Spec

Format = Literal["table", "parquet", "sequence", "pautomac", "arrays", "pomdp", "dot", "machine"]

# As a column's name: do not use that column, even if the file has a usual name for it.
NO_COLUMN = "none"


def _joined(names: Any) -> Any:
    if isinstance(names, list | tuple):
        return ",".join(str(name).replace(",", " ") for name in names)
    return names


_Name = Annotated[str, StringConstraints(min_length=1, max_length=20_000, pattern=r"^[^\x00]*$")]
_Names = Annotated[_Name | None, BeforeValidator(_joined)]


class Reading(Spec):
    """How to read a file. What is left empty is worked out from it."""

    format: Literal["auto", Format] = Field(
        default="auto", description="By default, from the file's ending or its content."
    )
    observation: _Names = Field(default=None, description="Its column, or several with commas.")
    next_observation: _Names = Field(default=None, description="Its columns, in the same order.")
    action: _Name | None = Field(default=None, description="Its column, or “none”.")
    reward: _Name | None = Field(default=None, description="Its column, or “none”.")
    episode: _Name | None = Field(default=None, description="The column that names episodes.")
    step: _Name | None = Field(default=None, description="The column that orders their rows.")
    terminated: _Name | None = Field(default=None, description="The column that marks endings.")
    truncated: _Name | None = Field(default=None, description="The column that marks time-outs.")
    timing: Literal["auto", "after", "before"] = Field(
        default="auto", description="Whether a row's observation came after its action or before."
    )
    treat_as: Literal["auto", "symbols", "numbers"] = Field(
        default="auto", description="Whether numeric observations are names or measurements."
    )
    split: Literal["auto", "characters", "tokens"] = Field(
        default="auto", description="What one symbol of a sequence is."
    )
    starts: Literal["auto", "fresh", "midway"] = Field(
        default="auto", description="Whether episodes begin at the system's start or join it later."
    )

    @property
    def recording(self) -> bool | None:
        return None if self.starts == "auto" else self.starts == "midway"
