"""What a user can say about a file, where its own names and shape do not say it."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import Field

from unifilar._core import File, InputError, Names, OneName, Spec, limits, text_of
from unifilar._data.readers.registry import Format

if TYPE_CHECKING:
    _AnyFormat = str
else:
    _AnyFormat = Literal["auto", Format]
# As a column's name: do not use that column, even if the file has a usual name for it.
NO_COLUMN = "none"


class Reading(Spec):
    """How to read a file. What is left empty is worked out from it."""

    format: _AnyFormat = Field(
        default="auto", description="By default, from the file's ending or its content."
    )
    observation: Names = Field(default=None, description="Its column, or several with commas.")
    next_observation: Names = Field(default=None, description="Its columns, in the same order.")
    action: OneName | None = Field(default=None, description="Its column, or “none”.")
    reward: OneName | None = Field(default=None, description="Its column, or “none”.")
    episode: OneName | None = Field(default=None, description="The column that names episodes.")
    step: OneName | None = Field(default=None, description="The column that orders their rows.")
    terminated: OneName | None = Field(default=None, description="The column that marks endings.")
    truncated: OneName | None = Field(default=None, description="The column that marks time-outs.")
    environment: OneName | None = Field(
        default=None, description="In a transition table, the column that names environments."
    )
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


class ReadRequest(NamedTuple):
    """What a reader is given."""

    file: File
    reading: Reading
    # The actions of a sequence.
    inputs: File | None = None
    # The columns that a machine's symbols were learned from, when the log is read for one.
    measured: Collection[str] | None = None

    def model_text(self) -> str:
        if len(self.file.content) > limits.MAX_MODEL_BYTES:
            raise InputError(
                f"it is larger than the limit on a model, {limits.MAX_MODEL_BYTES:,} bytes"
            )
        return text_of(self.file)
