"""What a checkpoint keeps of an object."""

import random
from typing import Any, ClassVar

import numpy as np

# Nested dicts of arrays, and of whatever JSON can hold.
StateDict = dict[str, Any]


class Stateful:
    """In ``changing``, each class names its own attributes that training changes.

    Those names, less any leading underscore, are keys of stored checkpoints.
    """

    changing: ClassVar[str] = ""

    def state_dict(self) -> StateDict:
        return {name.lstrip("_"): self._saved(getattr(self, name)) for name in self._all_changing()}

    def load_state_dict(self, state: StateDict) -> None:
        for name in self._all_changing():
            setattr(self, name, self._loaded(getattr(self, name), state[name.lstrip("_")]))

    def _all_changing(self) -> list[str]:
        return " ".join(vars(kind).get("changing", "") for kind in type(self).__mro__).split()

    def _saved(self, value: Any) -> Any:
        match value:
            case Stateful():
                return value.state_dict()
            case np.random.Generator():
                return value.bit_generator.state
            case random.Random():
                return value.getstate()
        return value

    def _loaded(self, value: Any, saved: Any) -> Any:
        match value:
            case Stateful():
                value.load_state_dict(saved)
            case np.random.Generator():
                value.bit_generator.state = saved
            case random.Random():
                value.setstate((saved[0], tuple(saved[1]), saved[2]))
            case _:
                return saved
        return value
