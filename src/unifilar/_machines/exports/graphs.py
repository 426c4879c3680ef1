"""A machine as a graph: networkx, GraphML, DOT, Mermaid and SVG."""

import re
from collections import defaultdict

import networkx as nx

from unifilar._core import draw_svg
from unifilar._data import Transducer, Transition

END = "end"
# Past this many transitions, labels are unreadable and `dot` is slow.
_LABELLED_TRANSITIONS = 150
_DRAWN_EDGES = 5_000
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def to_networkx(machine: Transducer) -> "nx.MultiDiGraph[int | str]":
    graph: nx.MultiDiGraph[int | str] = nx.MultiDiGraph()
    graph.add_nodes_from((state.id for state in machine.states), start=0.0)
    for start in machine.start:
        graph.nodes[start.state]["start"] += start.probability
    for t in machine.transitions:
        fields = t.model_dump(include={"action", "observation", "reward", "probability", "count"})
        graph.add_edge(t.source, END if t.target is None else t.target, **fields)
    return graph


def graphml(machine: Transducer) -> str:
    """GraphML has no null, so a missing action or observation is left out."""
    graph = to_networkx(machine)
    for number, (*_, fields) in enumerate(graph.edges(data=True)):
        fields["id"] = f"e{number}"
        for name in ("action", "observation"):
            if (text := fields.pop(name)) is not None:
                fields[name] = _NOT_IN_XML.sub(_spelled_out, text)
    lines = nx.generate_graphml(graph, named_key_ids=True, edge_id_from_attribute="id")
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + "\n".join(lines) + "\n"


def dot(machine: Transducer, *, labelled: bool = True) -> str:
    lines = [
        "digraph machine {",
        '  graph [rankdir=LR, overlap=prism, outputorder=edgesfirst, bgcolor="white"];',
        '  node [shape=circle, style=filled, fillcolor="#e8f0fc", color="#2563c9", '
        'fontname="Helvetica", width=0.4, margin=0.03];',
        '  edge [color="#94a0b2", fontname="Helvetica", fontsize=11, arrowsize=0.7];',
    ]
    starts = _starts(machine)
    lines += [f"  {s.id}{' [peripheries=2]' * (s.id in starts)};" for s in machine.states]
    edges = _edges(machine)
    if any(target == END for _, target in edges):
        lines.append(f'  {END} [fillcolor="#1b2431", color="#1b2431", fontcolor=white];')
    for (source, target), labels in edges.items():
        text = r"\n".join(map(_in_dot, labels))
        lines.append(f"  {source} -> {target}" + f' [label="{text}"]' * labelled + ";")
    return "\n".join([*lines, "}", ""])


def mermaid(machine: Transducer) -> str:
    starts, edges = _starts(machine), _edges(machine)
    lines = ["flowchart LR"]
    for state in machine.states:
        rings = 3 if state.id in starts else 2
        lines.append(f'  s{state.id}{"(" * rings}"{state.id}"{")" * rings}')
    if any(target == END for _, target in edges):
        lines.append(f'  s{END}(["{END}"])')
    for (source, target), labels in edges.items():
        lines.append(f'  s{source} -->|"{"<br>".join(map(_in_mermaid, labels))}"| s{target}')
    return "\n".join([*lines, ""])


def svg(machine: Transducer) -> str | None:
    """None where the graph would be a blot."""
    if len(machine.transitions) <= _LABELLED_TRANSITIONS:
        return draw_svg(dot(machine), "dot")
    if len(_edges(machine)) <= _DRAWN_EDGES:
        return draw_svg(dot(machine, labelled=False), "sfdp")
    return None


def _starts(machine: Transducer) -> set[int]:
    """None for a process that may be joined anywhere."""
    starts = {start.state for start in machine.start if start.probability > 0}
    return set() if len(starts) == len(machine.states) > 1 else starts


def _edges(machine: Transducer) -> dict[tuple[int, int | str], list[str]]:
    """Parallel transitions share an edge."""
    edges: dict[tuple[int, int | str], list[str]] = defaultdict(list)
    for t in machine.transitions:
        edges[t.source, END if t.target is None else t.target].append(_label(t))
    return edges


def _label(t: Transition) -> str:
    text = " / ".join(part for part in (t.action, t.observation) if part is not None) or "stop"
    text += f" ({t.reward:+g})" * (t.reward != 0)
    # Rounding must not make a transition look certain.
    chance = f"{t.probability:.3g}"
    text += f" : {'>0.999' if chance == '1' else chance}" * (t.probability < 1)
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _spelled_out(found: re.Match[str]) -> str:
    return repr(found[0])[1:-1]


def _in_dot(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _in_mermaid(text: str) -> str:
    """Mermaid reads HTML, Markdown and icons in labels, so all punctuation becomes an entity."""
    return re.sub(r"[^\w /.,()+-]|_", lambda found: f"#{ord(found[0])};", text)


def drawing(machine: Transducer) -> str:
    picture = svg(machine) or "<p>This machine has too many edges to draw.</p>"
    return f'<div class="graph" style="overflow: auto; max-height: 700px">{picture}</div>'
