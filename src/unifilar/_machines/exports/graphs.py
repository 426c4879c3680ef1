"""Exporting a model as a graph: NetworkX, GraphML, DOT, Mermaid, and SVG drawn by Graphviz."""

import re
from typing import TYPE_CHECKING

from unifilar._core import render_svg
from unifilar._data import Transducer, fold_in_backoff
from unifilar._machines.emissions.naming import name_by_readings
from unifilar._machines.exports.fonts import escape_unprintable, force_left_to_right
from unifilar._machines.exports.subgraph import END_NODE, StateNames, Subgraph, make_subgraph
from unifilar._machines.structure.pruning import drop_negligible_transitions

if TYPE_CHECKING:
    import networkx as nx

# With more transitions than this, labels are unreadable and the `dot` layout is slow.
_MAX_LABELLED_TRANSITIONS = 150
_MAX_DRAWN_EDGES = 500
# These are Mermaid's own limits, which a file cannot raise.
_MAX_MERMAID_EDGES, _MAX_MERMAID_CHARACTERS = 500, 50_000
_ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
# Mermaid reads HTML, Markdown and icons in labels, so nearly all punctuation must be escaped.
_SPECIAL_IN_MERMAID = re.compile(r"[^\w /.,()]|_|\A\d+[.)](?!\d)")


def to_networkx(model: Transducer) -> "nx.MultiDiGraph[int | str]":
    """Return a graph with an edge for each transition. See `Machine.to_networkx`."""
    import networkx as nx

    graph: nx.MultiDiGraph[int | str] = nx.MultiDiGraph()
    graph.add_nodes_from((state.id for state in model.states), start=0.0)
    for start in model.start:
        graph.nodes[start.state]["start"] += start.probability
    included = {"action", "observation", "reward", "probability", "count"}
    if model.emissions is not None:
        for state, readings in name_by_readings(model).items():
            graph.nodes[state]["readings"] = readings
        model, included = drop_negligible_transitions(model), included - {"observation"}
    for t in fold_in_backoff(model).transitions:
        fields = t.model_dump(include=included)
        fields |= {"wait": t.wait.median} if t.wait else {}
        graph.add_edge(t.source, END_NODE if t.target is None else t.target, **fields)
    return graph


def format_graphml(model: Transducer) -> str:
    """Return the model as GraphML. That has no null, so a missing name is left out."""
    import networkx as nx

    graph = to_networkx(model)
    for index, (*_, fields) in enumerate(graph.edges(data=True)):
        fields["id"] = f"e{index}"
    for fields in (*graph.nodes.values(), *graph.edges.values()):
        for name in ("action", "observation", "readings"):
            if (text := fields.pop(name, None)) is not None:
                fields[name] = _ILLEGAL_IN_XML.sub(lambda match: escape_unprintable(match[0]), text)
    lines = nx.generate_graphml(graph, named_key_ids=True, edge_id_from_attribute="id")
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + "\n".join(lines) + "\n"


def format_dot(subgraph: Subgraph, *, label_edges: bool = True) -> str:
    """Return the subgraph in Graphviz's DOT language. Start states have a double outline."""
    caption = f', label="{subgraph.caption}"' if subgraph.caption else ""
    lines = [
        "digraph machine {",
        f'  graph [rankdir=LR, overlap=prism, outputorder=edgesfirst, bgcolor="white"{caption}];',
        '  node [shape=circle, style=filled, fillcolor="#e8f0fc", color="#2563c9", '
        'fontname="Helvetica", width=0.4, margin=0.03];',
        '  edge [color="#94a0b2", fontname="Helvetica", fontsize=11, arrowsize=0.7];',
    ]
    for state in subgraph.states:
        attributes = ["peripheries=2"] if state in subgraph.starts else []
        if name := r"\n".join(map(escape_dot, subgraph.names.get(state, ()))):
            attributes.append(rf'shape=box, label="{state}\n{name}"')
        lines.append(f"  {state} [{', '.join(attributes)}];" if attributes else f"  {state};")
    if subgraph.has_end_node:
        lines.append(f'  {END_NODE} [fillcolor="#1b2431", color="#1b2431", fontcolor=white];')
    for (source, target), parallel in subgraph.edges.items():
        text = r"\n".join(escape_dot(subgraph.format_label(t)) for t in parallel if label_edges)
        lines.append(f"  {source} -> {target}" + (f' [label="{text}"];' if label_edges else ";"))
    return "\n".join([*lines, "}", ""])


def format_mermaid(graph: Subgraph, share: float | None) -> str:
    """Return a Mermaid flowchart. Without a `share`, it is as large as Mermaid accepts."""
    if share is not None:
        return _format_flowchart(graph.cover(share))
    count = graph.count_for_edges(_MAX_MERMAID_EDGES)
    while True:
        text = _format_flowchart(graph.top(count))
        if len(text) <= _MAX_MERMAID_CHARACTERS or count <= 1:
            return text
        count = min(count * 3 // 4, _MAX_MERMAID_CHARACTERS // len("<br>"))


def _format_flowchart(subgraph: Subgraph) -> str:
    """Return the subgraph in Mermaid's syntax, where three parentheses draw a double circle."""
    lines = ["flowchart LR", *([f'  caption["{subgraph.caption}"]'] if subgraph.caption else [])]
    for state in subgraph.states:
        depth = 3 if state in subgraph.starts else 2
        name = "".join(f"<br>{_escape_mermaid(line)}" for line in subgraph.names.get(state, ()))
        lines.append(f'  s{state}{"(" * depth}"{state}{name}"{")" * depth}')
    if subgraph.has_end_node:
        lines.append(f'  s{END_NODE}(["{END_NODE}"])')
    for (source, target), parallel in subgraph.edges.items():
        text = "<br>".join(_escape_mermaid(subgraph.format_label(t)) for t in parallel)
        lines.append(f'  s{source} -->|"{text}"| s{target}')
    return "\n".join([*lines, ""])


def render_html(model: Transducer, names: StateNames = None) -> str:
    """Draw the model as SVG in a scrolling HTML element, for a notebook or a report.

    A large model is drawn in part, without edge labels, and with a caption that says so.
    """
    graph = make_subgraph(fold_in_backoff(model), names, share=None)
    if len(graph.transitions) <= _MAX_LABELLED_TRANSITIONS:
        svg = render_svg(format_dot(graph), "dot")
    else:
        subgraph = graph.top(graph.count_for_edges(_MAX_DRAWN_EDGES))
        svg = render_svg(format_dot(subgraph, label_edges=False), "sfdp")
    return f'<div class="graph" style="overflow: auto; max-height: 700px">{svg}</div>'


def escape_dot(text: str) -> str:
    """Escape a user's text for a quoted DOT string."""
    text = force_left_to_right(escape_unprintable(text))
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _escape_mermaid(text: str) -> str:
    """Replace each character that Mermaid might interpret with its numeric entity."""
    text = force_left_to_right(escape_unprintable(text))
    return _SPECIAL_IN_MERMAID.sub(lambda match: "".join(f"#{ord(c)};" for c in match[0]), text)
