"""The ε-machine as users meet it."""

from os import PathLike
from pathlib import Path
from typing import Any

import networkx as nx
import polars as pl

from unifilar._core import InputError
from unifilar._data import Transducer
from unifilar._machines.exports.formats import export
from unifilar._machines.exports.graphs import drawing, to_networkx
from unifilar._machines.generating import predict, sample
from unifilar._machines.labelling import Score, label_log, score_log
from unifilar._machines.new_logs import read_for, tell


class Machine(Transducer):
    """A unifilar machine: source, action, observation and reward fix the next state."""

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Machine":
        """Read a ``machine.json``. Raises ``InputError`` if it is not a valid machine."""
        try:
            return parse_machine(Path(path).read_text("utf-8-sig"))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text") from None

    def save(self, path: str | PathLike[str]) -> None:
        """Write a ``machine.json``."""
        Path(path).write_text(self.export("json"), "utf-8")

    def export(self, format: str, *, discount: float = 0.99) -> str:
        """The text of "json", "dot", "graphml", "mermaid", "prism", or "pomdp" with a discount."""

        return export(self, format, discount)

    def to_networkx(self) -> "nx.MultiDiGraph[int | str]":
        """An edge for each transition. Endings lead to the node ``"end"``."""

        return to_networkx(self)

    def label(self, log: Any, *, inputs: Any = None, **reading: Any) -> pl.DataFrame:
        """For each row or symbol of a log: the state after it, its probability, and any flag."""

        return label_log(self, tell(read_for(self, log, reading, inputs)))

    def score(self, log: Any, *, inputs: Any = None, **reading: Any) -> Score:
        """How well the machine predicts a log."""

        return score_log(self, tell(read_for(self, log, reading, inputs)))

    def predict(self, history: Any = (), action: Any = None, **reading: Any) -> pl.DataFrame:
        """What may follow the action, after a log's last episode; the likeliest first.

        There are no rows where nothing was ever seen to follow.
        """

        recorded = read_for(self, history, {"ends": "open"} | reading)
        return predict(self, recorded, None if action is None else str(action))

    def sample(self, steps: int, *, seed: int = 0) -> pl.DataFrame:
        """An episode table of this many steps under random actions, with each step's state."""

        return sample(self, steps, seed)

    def __repr__(self) -> str:
        return f"<Machine: {len(self.states)} states, {len(self.transitions)} transitions>"

    __str__ = __repr__

    def _repr_html_(self) -> str:

        return drawing(self)


def parse_machine(text: str | bytes) -> Machine:
    return Machine._parse(text)
