"""The held-out anomaly scores that a saved model sets its alarms from."""

from typing import Self

from pydantic import Field, model_validator

from unifilar._core import Record


class Calibration(Record):
    """How odd the episodes were that a model had not been fitted to. Alarms are set from it."""

    episodes: int = Field(ge=1)
    oddest: dict[int, float] = Field(description="The highest scores, by their rank from 1.")

    @model_validator(mode="after")
    def _check_ranks(self) -> Self:
        if min(self.oddest, default=0) != 1:
            raise ValueError("the ranks of the oddest episodes must begin at 1")
        return self
