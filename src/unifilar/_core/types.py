"""Types shared across the library."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


class Spec(BaseModel):
    """Settings from a user: a misspelt field is an error, not a silent default."""

    # Defaults are validated too, so that a default of 2 and a stored 2.0 give the same files.
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )


class Record(BaseModel):
    """Something that we produced. Unknown fields are ignored, so that it can gain more."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
