"""Laying out a model so that it fits a page. Lengths are in points, from the bottom left."""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from unifilar._core import InputError, compute_layouts
from unifilar._data import Transition
from unifilar._machines.exports.fonts import Fonts, escape_unprintable, measure_text_width
from unifilar._machines.exports.subgraph import END_NODE, Subgraph

FONT_SIZE, LINE_HEIGHT, _MIN_FONT_SIZE = 9.0, 11.0, 5.5
# This is the text block of a page, less room for a caption.
_PAGE_WIDTH, _PAGE_HEIGHT = 6.5 * 72, 8.5 * 72
# Subgraphs with these fractions of the steps, and these numbers of transitions, are tried.
_CANDIDATE_SHARES = (1.0, 0.99, 0.97, 0.95, 0.93, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
_CANDIDATE_COUNTS = (40, 25, 15, 8)
# No page is legible with more than the first number, and no more than the second is ever drawn.
_MAX_LEGIBLE_TRANSITIONS, _MAX_TRANSITIONS = 130, 400
_LINE_LENGTH, _MAX_LABELS_PER_EDGE = 22, 5
_GRAPH_STYLE = (
    "nodesep=0.15; ranksep=0.15; node [shape=box, fixedsize=true]; "
    "edge [arrowsize=0.6, fontsize=1];"
)

Point = tuple[float, float]


class PlacedNode(NamedTuple):
    """A node of a figure: its box, and the lines of text inside it."""

    centre: Point
    size: Point
    lines: list[str]
    # This is "start" for a start state, "end" for the node after a termination, or "state".
    kind: str
    # These are the colours of the inside and of the outline, if they are not those of the kind.
    colours: tuple[str, str] | None = None


class PlacedEdge(NamedTuple):
    """An edge of a figure: its curve, its arrowhead, its label and its line width."""

    # This is a start point, and then three points for each cubic Bézier segment.
    curve: list[Point]
    # The arrowhead runs from the end of the curve to this point.
    tip: Point
    label_centre: Point
    lines: list[str]
    width: float
    colour: str | None = None
    dashed: bool = False

    def arrowhead(self) -> list[Point]:
        """Return the three corners of the arrowhead."""
        (x, y), (tip_x, tip_y) = self.curve[-1], self.tip
        spread = (1.8 + self.width / 2) / max(math.dist((x, y), self.tip), 1e-9)
        dx, dy = spread * (tip_y - y), spread * (x - tip_x)
        return [self.tip, (x + dx, y + dy), (x - dx, y - dy)]


class PlacedText(NamedTuple):
    """A line of text that has its own colour and font size."""

    centre: Point
    text: str
    colour: str
    size: float


class FigureLayout(NamedTuple):
    """The positions of everything in a figure, which the image and TikZ writers draw."""

    size: Point
    # The whole figure must be multiplied by this factor to fit the page.
    scale: float
    nodes: list[PlacedNode]
    edges: list[PlacedEdge]
    caption: str
    texts: Sequence[PlacedText] = ()


def lay_out_figure(graph: Subgraph, share: float | None, fonts: Fonts) -> FigureLayout:
    """Lay out the transitions that cover `share` of the steps, or else as many as are legible.

    Raises:
        InputError: If that share needs too many transitions.
    """
    if share is not None:
        subgraph = graph.cover(share)
        if len(subgraph.transitions) > _MAX_TRANSITIONS:
            raise InputError(
                f"That share takes {len(subgraph.transitions):,} transitions, and a figure holds "
                f"at most {_MAX_TRANSITIONS}. Choose a smaller share."
            )
        return _lay_out_subgraph(subgraph, fonts)
    counts = {*map(graph.count_for_share, _CANDIDATE_SHARES), *_CANDIDATE_COUNTS}
    max_count = min(_MAX_LEGIBLE_TRANSITIONS, graph.count_for_share(1))
    for count in sorted((count for count in counts if count <= max_count), reverse=True):
        layout = _lay_out_subgraph(graph.top(count), fonts)
        if layout.scale * FONT_SIZE >= _MIN_FONT_SIZE:
            break
    return layout


def _lay_out_subgraph(subgraph: Subgraph, fonts: Fonts) -> FigureLayout:
    """Wrap the subgraph's text, have Graphviz place it, and read the positions back."""
    # A reward that most transitions share is stated once, in the caption.
    rewards = Counter(t.reward for t in subgraph.transitions)
    default_reward = next((r for r, n in rewards.items() if 2 * n > rewards.total() > 2), 0.0)
    node_lines = {}
    for state in subgraph.states:
        name = map(escape_unprintable, subgraph.names.get(state, ()))
        node_lines[str(state)] = [
            str(state),
            *(x for line in name for x in _wrap_text(line, fonts)),
        ]
    node_lines |= {END_NODE: [END_NODE]} if subgraph.has_end_node else {}
    edge_lines = [
        _format_edge(subgraph, group, default_reward, fonts) for group in subgraph.edges.values()
    ]
    placed = _run_graphviz(subgraph, node_lines, edge_lines)

    nodes, edges = [], []
    kinds = {END_NODE: "end"} | {str(state): "start" for state in subgraph.starts}
    for node in placed["objects"]:
        name, centre = node["name"], _parse_point(node["pos"])
        size = 72 * float(node["width"]), 72 * float(node["height"])
        nodes.append(PlacedNode(centre, size, node_lines[name], kinds.get(name, "state")))
    counts = [sum(t.count for t in group) for group in subgraph.edges.values()]
    for edge in placed.get("edges", ()):
        index, (tip, *curve) = int(edge["id"]), map(_parse_point, edge["pos"].split())
        width = 0.6 + 1.6 * (counts[index] / max(1, *counts)) ** 0.5
        edges.append(PlacedEdge(curve, tip, _parse_point(edge["lp"]), edge_lines[index], width))
    caption = subgraph.caption
    if default_reward:
        caption += f" The reward is {default_reward:g} unless marked."
    if fonts.missing:
        caption += " Characters that no installed font has are shown as code points."
    page_size, scale = _parse_point(placed["bb"]), _fit_scale(placed)
    return FigureLayout(page_size, scale, nodes, edges, caption.strip())


def _run_graphviz(
    subgraph: Subgraph, node_lines: dict[str, list[str]], edge_lines: list[list[str]]
) -> Any:
    """Return Graphviz's JSON layout, in whichever direction (down or across) fits the page better.

    Graphviz is given empty boxes of the right size, so it never sees a user's text.
    """
    statements = []
    for node, lines in node_lines.items():
        width, height = _measure_lines(lines)
        size = f"width={max(22, width + 12) / 72:.3f}, height={max(22, height + 8) / 72:.3f}"
        statements.append(f'{node} [label="", {size}];')
    for index, (source, target) in enumerate(subgraph.edges):
        width, height = _measure_lines(edge_lines[index])
        size = f'width="{width + 4:.0f}" height="{height + 2:.0f}"'
        box = f'<table border="0" fixedsize="true" {size}><tr><td></td></tr></table>'
        statements.append(f"{source} -> {target} [id={index}, label=<{box}>];")
    body = f"{_GRAPH_STYLE} {' '.join(statements)}"
    graphs = [(f"digraph {{ rankdir={direction}; {body} }}", "dot") for direction in ("TB", "LR")]
    return max(compute_layouts(graphs), key=_fit_scale)


def _format_edge(
    subgraph: Subgraph, parallel: list[Transition], default_reward: float, fonts: Fonts
) -> list[str]:
    """Return the lines of an edge's label, which lists its most probable transitions."""
    listed = sorted(parallel, key=lambda t: -t.probability)
    if len(listed) > _MAX_LABELS_PER_EDGE:
        listed = listed[: _MAX_LABELS_PER_EDGE - 1]
    # Non-breaking spaces keep a probability on the same line as its name.
    labels = [subgraph.format_label(t, default_reward).replace(" : ", "\xa0:\xa0") for t in listed]
    lines = [line for label in labels for line in _wrap_text(label, fonts)]
    num_omitted = len(parallel) - len(listed)
    return [*lines, f"and {num_omitted:,} more"] if num_omitted else lines


def _wrap_text(text: str, fonts: Fonts) -> list[str]:
    """Wrap the text into about four lines at most, by cutting out the middle of a longer text."""
    text = fonts.escape_missing(text)
    short = text if len(text) <= 4 * _LINE_LENGTH else f"{text[: 3 * _LINE_LENGTH]}…{text[-12:]}"
    return textwrap.wrap(short.replace(", ", ",\xa0"), _LINE_LENGTH + 4)


def _measure_lines(lines: list[str]) -> Point:
    """Return the width and the height of a block of text."""
    width = max((measure_text_width(line, FONT_SIZE) for line in lines), default=0)
    return width, LINE_HEIGHT * len(lines)


def _parse_point(text: str) -> Point:
    """Return the last two of Graphviz's comma-separated values, as in "e,1,2" or "0,0,3,4"."""
    x, y = map(float, text.split(",")[-2:])
    return x, y


def _fit_scale(placed: Any) -> float:
    return fit_to_page(*_parse_point(placed["bb"]))


def fit_to_page(width: float, height: float) -> float:
    """Return the factor, at most about 1, that makes a figure of this size fit the page."""
    scale = min(_PAGE_WIDTH / width, _PAGE_HEIGHT / height)
    # If two layouts both fit, the small second term favours the one with more room to spare.
    return min(1.0, scale) + 1e-9 * scale
