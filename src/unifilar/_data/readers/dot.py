"""AALpy's MDPs: a node's label is seen on entering it, and an edge's is ``action:probability``."""

from collections import defaultdict

from unifilar._core import InputError, parse_dot
from unifilar._data.model import Model, Opening, Successor, check_model_size, normalised
from unifilar._data.readers.options import ReadRequest
from unifilar._data.readers.pomdp_tokens import as_number

_START = "__start0"


def read_dot(request: ReadRequest) -> Model:
    labels, edges = parse_dot(request.model_text())
    labels.pop(_START, None)
    numbers = {node: number for number, node in enumerate(labels)}
    starts = [target for source, target, _ in edges if source == _START]
    if len(starts) != 1 or any(target == _START for _, target, _ in edges):
        raise InputError(f"one edge must lead from {_START} to the start, and none to {_START}")
    chances: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for source, target, label in edges:
        if source == _START:
            continue
        action, _, written = label.rpartition(":")
        probability = as_number(written)
        if not action.strip() or probability is None:
            raise InputError(
                f"the edge from {source!r} to {target!r} is labelled {label[:40]!r}, "
                "not 'action:probability'"
            )
        if probability:
            chances[source, action.strip()][target] += probability
    actions = sorted({action for _, action in chances})
    if not actions:
        raise InputError("the graph has no edges between states")
    check_model_size(states=len(labels), actions=len(actions))
    rows = {
        (numbers[source], actions.index(action)): [
            Successor(probability, numbers[target], labels[target], 0.0)
            for target, probability in normalised(
                row, f"node {source!r}, action {action!r},"
            ).items()
        ]
        for (source, action), row in chances.items()
    }
    start = [Opening(1.0, numbers[starts[0]], labels[starts[0]])]
    return Model(states=len(labels), actions=tuple(actions), start=start, rows=rows)
