"""A representation's file: the shared encoder's weights, with the result beside them."""

from typing import Literal

from unifilar._agents.common.algorithm import Weights
from unifilar._causal.misa.spec import MisaResult
from unifilar._core.packing import unpack_as
from unifilar._core.types import Record


class SavedRepresentation(Record):
    format: Literal["unifilar.representation"] = "unifilar.representation"
    version: Literal[1] = 1
    shape: tuple[int, ...]
    points: int
    result: MisaResult


def unpack(content: bytes) -> tuple[SavedRepresentation, Weights]:
    return unpack_as(SavedRepresentation, content)
