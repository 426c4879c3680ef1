"""A representation's file: the shared encoder's weights, with the result beside them."""

import json
from typing import Literal

import numpy as np
import safetensors.numpy

from unifilar._agents.base import Weights
from unifilar._errors import InputError
from unifilar._specs.misa import MisaResult
from unifilar._types import Record

_VERSION = 1


class About(Record):
    format: Literal["unifilar.representation"] = "unifilar.representation"
    version: Literal[1] = 1
    shape: tuple[int, ...]
    points: int
    result: MisaResult


def pack(about: About, weights: Weights) -> bytes:
    text = np.frombuffer(about.model_dump_json().encode(), np.uint8)
    return safetensors.numpy.save({**weights, "about": text})


def unpack(content: bytes) -> tuple[About, Weights]:
    try:
        weights = safetensors.numpy.load(content)
        fields = json.loads(weights.pop("about").tobytes())
        if fields["version"] <= _VERSION:
            return About.model_validate(fields), weights
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise InputError("this is not a whole file of a representation") from None
    raise InputError("the representation was saved by a newer version of Unifilar")
