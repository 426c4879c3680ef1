"""What a saved model remembers about how its log was read."""

from pydantic import Field

from unifilar._core import Record


class LogReading(Record):
    options: dict[str, str] = Field(description="The reading options that were given or inferred.")
