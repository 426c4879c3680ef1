"""A representation's file: the shared encoder's weights, with the result beside them."""

from typing import Literal

from unifilar._agents.base import Weights
from unifilar._packing import unpack_as
from unifilar._specs.misa import MisaResult
from unifilar._types import Record


class About(Record):
    format: Literal["unifilar.representation"] = "unifilar.representation"
    version: Literal[1] = 1
    shape: tuple[int, ...]
    points: int
    result: MisaResult


def unpack(content: bytes) -> tuple[About, Weights]:
    return unpack_as(About, content)
