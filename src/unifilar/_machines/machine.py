"""The ε-machine and its file format."""

from collections import defaultdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from unifilar._core.errors import InputError, describe_invalid
from unifilar._core.types import Record
from unifilar._data.perception import Perception, Symbols

if TYPE_CHECKING:
    import networkx as nx
    import polars as pl

    from unifilar._machines.labelling import Score

# Files written by hand round their probabilities.
SUM_TOLERANCE = 1e-4

# What an observer sees after an action: the observation, the reward, and whether it was the end.
Symbol = tuple[str | None, float, bool]


class State(Record):
    id: int


class Start(Record):
    observation: str | None
    state: int
    probability: float = Field(ge=0, le=1 + SUM_TOLERANCE)


class Transition(Record):
    source: int
    action: str | None
    observation: str | None
    reward: float = 0.0
    target: int | None = Field(description="Null where the episode ends.")
    probability: float = Field(ge=0, le=1 + SUM_TOLERANCE)
    count: int = Field(default=0, ge=0, description="How often the data took this transition.")
    interval: tuple[float, ...] | None = Field(
        default=None, min_length=2, max_length=2, description="A 95% interval for the probability."
    )


class Machine(Record):
    """A unifilar machine: source, action, observation and reward fix the next state."""

    format: Literal["unifilar.machine"] = "unifilar.machine"
    version: Literal[1] = 1
    states: tuple[State, ...] = Field(min_length=1)
    start: tuple[Start, ...]
    transitions: tuple[Transition, ...]
    perception: Perception | None = Field(
        default=None, description="Null unless symbols were learned from measurements."
    )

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

    # These import their work when called, because that work is written in terms of machines.

    def export(self, format: str, *, discount: float = 0.99) -> str:
        """The text of "json", "dot", "graphml", "mermaid", "prism", or "pomdp" with a discount."""
        from unifilar._machines.exports.formats import export

        return export(self, format, discount)

    def to_networkx(self) -> "nx.MultiDiGraph[int | str]":
        """An edge for each transition. Endings lead to the node ``"end"``."""
        from unifilar._machines.exports.graphs import to_networkx

        return to_networkx(self)

    def label(self, log: Any, *, inputs: Any = None, **reading: Any) -> "pl.DataFrame":
        """For each row or symbol of a log: the state after it, its probability, and any flag."""
        from unifilar._machines.labelling import label, read_for

        return label(self, read_for(self, log, reading, inputs))

    def score(self, log: Any, *, inputs: Any = None, **reading: Any) -> "Score":
        """How well the machine predicts a log."""
        from unifilar._machines.labelling import read_for, score

        return score(self, read_for(self, log, reading, inputs))

    def predict(self, history: Any = (), action: Any = None, **reading: Any) -> "pl.DataFrame":
        """What may follow the action, after a log's last episode; the likeliest first."""
        from unifilar._machines.generating import predict
        from unifilar._machines.labelling import read_for

        recorded = read_for(self, history, reading)
        return predict(self, recorded, None if action is None else str(action))

    def sample(self, steps: int, *, seed: int = 0) -> "pl.DataFrame":
        """An episode table of this many steps under random actions, with each step's state."""
        from unifilar._machines.generating import sample

        return sample(self, steps, seed)

    def __repr__(self) -> str:
        return f"<Machine: {len(self.states)} states, {len(self.transitions)} transitions>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from unifilar._learning.report import drawing

        return drawing(self)

    @model_validator(mode="after")
    def _check_state_ids(self) -> Self:
        ids = range(len(self.states))
        if sorted(state.id for state in self.states) != list(ids):
            raise ValueError(f"state ids must run from 0 to {ids[-1]}, each once")
        named = [start.state for start in self.start]
        named += [t.source for t in self.transitions]
        named += [t.target for t in self.transitions if t.target is not None]
        for state in named:
            if state not in ids:
                raise ValueError(f"state {state} is used but not listed under states")
        return self

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        _check_sum("the start probabilities", sum(start.probability for start in self.start))
        for (source, action), row in _group(self.transitions).items():
            where = f"state {source}" + ("" if action is None else f", action {action!r}")
            _check_sum(f"the probabilities of {where}", sum(t.probability for t in row))
            if len({symbol_of(t) for t in row}) < len(row):
                raise ValueError(f"{where} has two transitions for one observation and reward")
        return self


def parse_machine(text: str | bytes) -> Machine:
    try:
        return Machine.model_validate_json(text)
    except ValidationError as error:
        raise InputError(f"this is not a machine: {describe_invalid(error)}") from None


def _check_sum(what: str, total: float) -> None:
    if abs(total - 1) > SUM_TOLERANCE:
        raise ValueError(f"{what} sum to {total:g}, not 1")


def _group(transitions: tuple[Transition, ...]) -> dict[tuple[int, str | None], list[Transition]]:
    rows = defaultdict(list)
    for transition in transitions:
        rows[transition.source, transition.action].append(transition)
    return dict(rows)


def symbol_of(transition: Transition) -> Symbol:
    return transition.observation, transition.reward, transition.target is None


def rows_of(machine: Machine) -> dict[tuple[int, str | None], list[Transition]]:
    """The possible transitions of each (state, action) that was tried."""
    return _group(tuple(t for t in machine.transitions if t.probability > 0))


def actions_of(machine: Machine) -> list[str | None]:
    """The actions, in order of appearance; ``[None]`` for a process without any."""
    return list(dict.fromkeys(t.action for t in machine.transitions))


def observations_of(machine: Machine) -> list[str | None]:
    """In order of appearance, first observations included."""
    names = [start.observation for start in machine.start]
    return list(dict.fromkeys(names + [t.observation for t in machine.transitions]))


def symbols_of(machine: Machine) -> Symbols | None:
    """Those that were learned from measurements."""
    return None if machine.perception is None else machine.perception.symbols


def numbered_states(count: int) -> tuple[State, ...]:
    return tuple(State(id=state) for state in range(count))
