"""AALpy's automata: MDPs, Mealy machines (stochastic ones too), Moore machines and DFAs."""

from collections import defaultdict
from collections.abc import Callable

from unifilar._core import InputError, parse_dot
from unifilar._data.model import Model, Opening, Successor, check_model_size, normalised
from unifilar._data.readers.options import ReadRequest
from unifilar._data.readers.pomdp_tokens import as_number

_START = "__start0"
# From an edge's label and target, to its action, observation and probability.
_Meaning = Callable[[str, str], tuple[str, str | None, float | None]]


def read_dot(request: ReadRequest) -> Model:
    labels, edges, ringed = parse_dot(request.model_text())
    labels.pop(_START, None)
    numbers = {node: number for number, node in enumerate(labels)}
    starts = [target for source, target, _ in edges if source == _START]
    if len(starts) != 1 or any(target == _START for _, target, _ in edges):
        raise InputError(f"one edge must lead from {_START} to the start, and none to {_START}")
    edges = [edge for edge in edges if edge[0] != _START]
    form, shown, meaning = _kind(labels, [label for *_, label in edges], ringed)
    chances: dict[tuple[str, str], dict[tuple[str, str | None], float]] = defaultdict(
        lambda: defaultdict(float)
    )
    for source, target, label in edges:
        action, seen, probability = meaning(label, target)
        if not action.strip() or not seen or probability is None:
            raise InputError(
                f"the edge from {source!r} to {target!r} is labelled {label[:40]!r}, not {form!r}"
            )
        if probability:
            chances[source, action.strip()][target, seen] += probability
    actions = sorted({action for _, action in chances})
    if not actions:
        raise InputError("the graph has no edges between states")
    check_model_size(states=len(labels), actions=len(actions))
    rows = {
        (numbers[source], actions.index(action)): [
            Successor(probability, numbers[target], seen, 0.0)
            for (target, seen), probability in normalised(
                row, f"node {source!r}, action {action!r},"
            ).items()
        ]
        for (source, action), row in chances.items()
    }
    start = [Opening(1.0, numbers[starts[0]], shown.get(starts[0]))]
    return Model(states=len(labels), actions=tuple(actions), start=start, rows=rows)


def _kind(
    nodes: dict[str, str], edges: list[str], ringed: list[str]
) -> tuple[str, dict[str, str], _Meaning]:
    """How its edges are written, what is seen on entering each node, and what an edge means."""
    chancy = 2 * sum(_with_chance(label)[1] is not None for label in edges) >= len(edges)
    answered = bool(edges) and all("/" in label for label in edges)
    if not chancy and all("|" in label for label in nodes.values()):
        shown = {node: label.partition("|")[2].strip(" }") for node, label in nodes.items()}
        return "input", shown, lambda label, target: (label, shown[target], 1.0)
    if not chancy and ringed:
        shown = {node: "accept" if node in ringed else "reject" for node in nodes}
        return "input", shown, lambda label, target: (label, shown[target], 1.0)
    if not chancy and any("/" in label for label in edges):
        return "input/output", {}, lambda label, _: (*_answered(label), 1.0)

    def stochastic(label: str, target: str) -> tuple[str, str | None, float | None]:
        rest, probability = _with_chance(label)
        return (*_answered(rest), probability) if mealy else (rest, nodes[target], probability)

    # A Mealy machine's nodes show nothing but their own names.
    mealy = answered and all(node == label for node, label in nodes.items())
    return "action:probability", {} if mealy else nodes, stochastic


def _with_chance(label: str) -> tuple[str, float | None]:
    rest, _, written = label.rpartition(":")
    chance = as_number(written) if rest else None
    return rest, chance


def _answered(label: str) -> tuple[str, str]:
    given, _, answer = label.partition("/")
    return given, answer.strip()
