"""A model in Cassandra's .POMDP format."""

import json
import re
from collections.abc import Iterable, Iterator

import numpy as np

from unifilar._data import KEYWORDS, Model, Successor

# The format ties an observation to the state entered, so a state here is a whole outcome: the
# model's state (None after the end), and the observation and reward that came with it.
_Node = tuple[int | None, str | None, float]

_RESERVED = KEYWORDS | {"uniform", "identity", "reset", "include", "exclude", "reward", "cost"}
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_GIVEN_NAME = re.compile(r"[ao]\d+")
_BEFORE: _Node = (-1, None, 0.0)
_OVER: _Node = (None, None, 0.0)


def pomdp(model: Model, discount: float) -> str:
    several_openings = len({opening.observation for opening in model.start}) > 1
    start = {_BEFORE: 1.0} if several_openings else _openings(model, seen=False)
    nodes: list[_Node] = list(start)
    numbers = {node: number for number, node in enumerate(nodes)}
    actions = _names(model.actions, "a")
    moves = []
    for node in nodes:
        for number, action in enumerate(actions.values()):
            for target, chance in _successors(model, node, number).items():
                if target not in numbers:
                    numbers[target] = len(nodes)
                    nodes.append(target)
                moves.append(f"T: {action} : {numbers[node]} : {numbers[target]} {_plain(chance)}")
    seen = _names((observation for _, observation, _ in nodes), "o")
    lines = [
        "# Each state stands for a state of the machine, with the observation and reward on",
        "# entering it. An ending leads to a state that pays nothing. An action never tried in a",
        "# state acts as one that was, so that it cannot look better than they do.",
        *["# The first step only shows the first observation."] * several_openings,
        *_labels(actions),
        *_labels(seen),
        f"discount: {_plain(discount)}",
        "values: reward",
        f"states: {len(nodes)}",
        f"actions: {' '.join(actions.values())}",
        f"observations: {' '.join(seen.values())}",
        f"start: {' '.join(_plain(start.get(node, 0.0)) for node in nodes)}",
        *moves,
        *(f"O: * : {number} : {seen[node[1]]} 1.0" for number, node in enumerate(nodes)),
        *(f"R: * : * : {n} : * {_plain(node[2])}" for n, node in enumerate(nodes) if node[2]),
    ]
    return "\n".join(lines) + "\n"


def _openings(model: Model, *, seen: bool) -> dict[_Node, float]:
    return _summed(
        Successor(p, state, name if seen else None, 0.0) for p, state, name in model.start
    )


def _successors(model: Model, node: _Node, action: int) -> dict[_Node, float]:
    state = node[0]
    if node == _BEFORE:
        return _openings(model, seen=True)
    if state is None:
        return {_OVER: 1.0}
    rows = (model.rows.get((state, other)) for other in (action, *range(len(model.actions))))
    row = next(filter(None, rows), None)
    return {_OVER: 1.0} if row is None else _summed(row)


def _summed(outcomes: Iterable[Successor]) -> dict[_Node, float]:
    chances: dict[_Node, float] = {}
    for chance, state, observation, reward in outcomes:
        if chance:
            node = state, observation, reward
            chances[node] = chances.get(node, 0.0) + chance
    total = sum(chances.values())
    return {node: chance / total for node, chance in chances.items()}


def _names(labels: Iterable[str | None], prefix: str) -> dict[str | None, str]:
    def spellable(label: str) -> bool:
        free = label.lower() not in _RESERVED and not _GIVEN_NAME.fullmatch(label)
        return free and _NAME.fullmatch(label) is not None

    return {
        label: label if label is not None and spellable(label) else f"{prefix}{number}"
        for number, label in enumerate(dict.fromkeys(labels))
    }


def _labels(names: dict[str | None, str]) -> Iterator[str]:
    for label, name in names.items():
        if label not in (None, name):
            yield f"# label {name} {json.dumps(label)}"


def _plain(number: float) -> str:
    """With a point and no exponent, which some solvers insist on."""
    return np.format_float_positional(number, trim="0")
