"""The edges of a controller as a drawing shows them, and the export of a controller."""

from os import PathLike
from pathlib import Path
from typing import Literal, get_args

from unifilar._core import InputError, Record, round_float_error
from unifilar._data import Start, Transducer, Transition, make_states
from unifilar._machines.exports.formats import (
    ExportOptions,
    export_model,
    infer_export_format,
)
from unifilar._machines.exports.graphs import render_html
from unifilar._machines.grouping import group_by
from unifilar._machines.planners.controllers.policy_graph import ControllerEdge, PolicyGraph

ControllerFormat = Literal["json", "dot", "graphml", "mermaid", "svg", "pdf", "png", "tikz"]

# A drawing leaves out the steps that are less probable than this from their node.
MIN_DRAWN_PROBABILITY = 0.001
_MAX_LABELS = 3


class DrawnEdge(Record):
    """All the steps that lead from one node of a controller to another."""

    source: int | None
    """This is null at the start of an episode."""
    target: int
    labels: list[str]
    """These name the most probable observations, with their rewards where those matter."""
    probability: float
    """This is the probability of following the edge from its source, in the model."""


def list_drawn_edges(graph: PolicyGraph) -> list[DrawnEdge]:
    """Combine parallel edges and label them. Rare steps are left out, unless a node needs them."""
    weights = {None: 1.0} | {index: node.share for index, node in enumerate(graph.nodes)}
    possible = [edge for edge in graph.edges if edge.probability]
    entering = group_by((x for x in possible if x.source != x.target), lambda x: x.target)
    needed = {max(x, key=lambda e: weights[e.source] * e.probability) for x in entering.values()}
    drawn = []
    for source, edges in group_by(possible, lambda edge: edge.source).items():
        shown = [x for x in edges if x.probability >= MIN_DRAWN_PROBABILITY or x in needed]
        shown = shown or edges[:1]
        targets = {
            name: {x.target for x in same}
            for name, same in group_by(shown, lambda x: x.observation).items()
        }
        bundles = group_by(shown, lambda edge: edge.target)
        for target, bundle in bundles.items():
            labels = list(
                dict.fromkeys(_name_step(x, len(targets[x.observation]) > 1) for x in bundle)
            )
            if len(labels) > 1 and all(edge.target == target for edge in edges):
                labels = ["any"]
            elif len(labels) > _MAX_LABELS and bundle is max(bundles.values(), key=len):
                labels = ["otherwise"]
            elif len(labels) > _MAX_LABELS:
                labels[_MAX_LABELS - 1 :] = [f"and {len(labels) - _MAX_LABELS + 1:,} more"]
            probability = round_float_error(sum(x.probability for x in edges if x.target == target))
            drawn.append(
                DrawnEdge(source=source, target=target, labels=labels, probability=probability)
            )
    return drawn


def _name_step(edge: ControllerEdge, has_reward: bool) -> str:
    parts = edge.observation, f"reward {edge.reward:g}" if has_reward else None
    return ", ".join(filter(None, parts))


def export_controller(graph: PolicyGraph, target: str | PathLike[str]) -> str | bytes | None:
    """Return a controller in a named format, or write it to a file. See `Controller.export`."""
    path = Path(target)
    is_file = bool(path.suffix) or not isinstance(target, str)
    name = infer_export_format(path) if is_file else str(target).lower()
    if name not in get_args(ControllerFormat):
        formats = ", ".join(get_args(ControllerFormat))
        raise InputError(f"A controller's format must be one of {formats}, not {name!r}.")
    if name == "graphml":
        return export_model(_to_model(graph), target, ExportOptions(graph.discount, None, None))
    if name != "json":
        sketch, names = _sketch(graph)
        return export_model(sketch, target, ExportOptions(graph.discount, None, names))
    text = graph.model_dump_json(indent=1) + "\n"
    if not is_file:
        return text
    path.write_text(text, "utf-8")
    return None


def render_controller_html(graph: PolicyGraph) -> str:
    """Draw a controller as SVG in an HTML element, for a notebook or a report."""
    return render_html(*_sketch(graph))


def _sketch(graph: PolicyGraph) -> tuple[Transducer, dict[int, list[str]]]:
    """Return a model that is fit only for drawing, and the lines of text in each of its states.

    Each label of an edge is a transition. Its count ranks it, where a figure must leave some out.
    """
    edges, names = (
        list_drawn_edges(graph),
        {i: [_name_action(x.action)] for i, x in enumerate(graph.nodes)},
    )
    starts = [edge for edge in edges if edge.source is None]
    for edge in starts if len(starts) > 1 else ():
        names[edge.target].append(f"start: {' or '.join(edge.labels)}")
    transitions = [
        Transition(
            source=edge.source,
            action=None,
            observation=label or "any",
            target=edge.target,
            probability=1,
            count=1
            + round(1e6 * graph.nodes[edge.source].share * edge.probability / len(edge.labels)),
        )
        for edge in edges
        if edge.source is not None
        for label in edge.labels
    ]
    return _assemble(graph, transitions), names


def _name_action(action: str) -> str:
    """Return a name that cannot be mistaken for the number of a node."""
    return f"action {action}" if action.isdecimal() else action


def _to_model(graph: PolicyGraph) -> Transducer:
    """Return a model with a transition for each edge. Its rows lack the terminations."""
    transitions = [
        Transition(
            action=graph.nodes[edge.source].action,
            reward=edge.reward or 0.0,
            **edge.model_dump(exclude={"reward"}),
        )
        for edge in graph.edges
        if edge.source is not None
    ]
    return _assemble(graph, transitions)


def _assemble(graph: PolicyGraph, transitions: list[Transition]) -> Transducer:
    start = tuple(
        Start(observation=edge.observation, state=edge.target, probability=edge.probability)
        for edge in graph.edges
        if edge.source is None
    )
    states = make_states(len(graph.nodes))
    return Transducer.model_construct(states=states, start=start, transitions=tuple(transitions))
