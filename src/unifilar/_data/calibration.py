"""The held-out anomaly scores that a saved model sets its alarms from."""

from typing import Self

from pydantic import Field, model_validator

from unifilar._core import Record


class Calibration(Record):
    """How odd the episodes were that a model had not been fitted to. Alarms are set from it."""

    episodes: int = Field(ge=1)
    oddest: dict[int, float] = Field(description="The highest scores, by their rank from 1.")
    oddest_midway: dict[int, float] | None = Field(
        default=None,
        exclude_if=lambda scores: scores is None,
        description="The same, had each episode been joined just before its most surprising step.",
    )

    @model_validator(mode="after")
    def _check_ranks(self) -> Self:
        for scores in (self.oddest, self.oddest_midway):
            if scores is not None and min(scores, default=0) != 1:
                raise ValueError("the ranks of the oddest episodes must begin at 1")
        return self
