"""Parsing and drawing graphs with Graphviz.

Graphviz runs in a subprocess, because it is not thread-safe and reports errors only on stderr.
"""

import json
from functools import lru_cache, partial
from typing import Any

from unifilar._core.processes import run_in_subprocess

_MAX_SECONDS = 30

_ParsedGraph = tuple[dict[str, str], list[tuple[str, str, str]], list[str]]


def parse_dot(text: str) -> _ParsedGraph:
    """Parse a directed graph in the DOT language.

    Returns:
        The label of each node, the (source, target, label) of each edge, and the nodes that are
        drawn as a double circle, which marks an accepting state.
    """
    return run_in_subprocess("Graphviz", partial(_parse, text), _MAX_SECONDS)


def render_svg(text: str, engine: str) -> str:
    """Draw a DOT graph as an <svg> element, with a layout engine such as "dot" or "sfdp"."""
    (svg,) = _draw_in_subprocess(((text, engine),), "svg")
    return svg[svg.index("<svg") :]


def compute_layouts(graphs: list[tuple[str, str]]) -> list[Any]:
    """Return Graphviz's JSON layout for each pair of a DOT graph and a layout engine."""
    return [json.loads(layout) for layout in _draw_in_subprocess(tuple(graphs), "json0")]


# A figure is laid out at several sizes to find one that fits, and each format repeats that search.
@lru_cache(maxsize=32)
def _draw_in_subprocess(graphs: tuple[tuple[str, str], ...], output_format: str) -> list[str]:
    return run_in_subprocess("Graphviz", partial(_draw, graphs, output_format), _MAX_SECONDS)


def _draw(graphs: tuple[tuple[str, str], ...], output_format: str) -> list[str]:
    from pygraphviz import AGraph

    return [
        AGraph(string=text).draw(format=output_format, prog=engine).decode()
        for text, engine in graphs
    ]


def _parse(text: str) -> _ParsedGraph:
    from pygraphviz import AGraph

    graph = AGraph(string=text)
    if not graph.is_directed():
        raise ValueError("The graph is not a digraph.")
    labels = {}
    for node in graph:
        # Graphviz's default label is \N, which stands for the node's name.
        label = node.attr["label"]
        labels[str(node)] = str(node) if label in (None, "", "\\N") else label
    edges = [(str(edge[0]), str(edge[1]), edge.attr["label"] or "") for edge in graph.edges_iter()]
    accepting = [str(node) for node in graph if node.attr["shape"] == "doublecircle"]
    return labels, edges, accepting
