"""The array aliases and the pydantic base classes that the whole library shares."""

import inspect
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


class _Model(BaseModel):
    # The string under a field becomes its description in the REST schema and in `--help`.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Pydantic finds those strings through `inspect.getmodule`, which scans every loaded module
        # for a file that is not in this cache. That would take a large part of the import.
        if file := getattr(sys.modules.get(cls.__module__), "__file__", None):
            inspect.modulesbyfile.setdefault(file, cls.__module__)


class Spec(_Model):
    """The base class of a user's settings. An unknown field is an error, which catches typos."""

    # Defaults are validated too, so that a default of 2 and a stored 2.0 give the same files.
    model_config = ConfigDict(extra="forbid", validate_default=True)


class Record(_Model):
    """The base class of Unifilar's outputs. Unknown fields are ignored, so formats can grow."""
