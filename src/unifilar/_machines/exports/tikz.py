r"""Writing a figure's layout as a TikZ picture, for `\input`. It needs no TikZ library."""

import re

from unifilar._machines.exports.layout import FONT_SIZE, LINE_HEIGHT, FigureLayout, Point

_ESCAPES = {char: f"\\{char}" for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "→": r"$\to$",
    "±": r"$\pm$",
    "…": r"\ldots{}",
    "\xa0": "~",
}
# TeX joins these pairs into dashes and low quotation marks. A kern separates them in every engine.
_LIGATURE = re.compile(r"([-,])(?=\1)")


def format_tikz(layout: FigureLayout) -> str:
    """Return the figure as a `tikzpicture` environment."""
    scale, (figure_width, _) = layout.scale, layout.size
    font = _format_font(FONT_SIZE * scale)
    lines = [
        rf"\begin{{tikzpicture}}[x={scale:.4f}bp, y={scale:.4f}bp, font={font}, align=center,",
        "  inner sep=0, state/.style={draw=blue!70!black, fill=blue!8,",
        f"    rounded corners={10 * scale:.1f}bp}},",
        "  start/.style={state, double}, end/.style={state, draw=black, fill=black, text=white}]",
    ]
    for edge in layout.edges:
        first, *rest = map(_format_point, edge.curve)
        segments = zip(rest[::3], rest[1::3], rest[2::3], strict=True)
        curve = first + "".join(f" .. controls {a} and {b} .. {c}" for a, b, c in segments)
        colour = f"color={_format_colour(edge.colour)}" if edge.colour else "gray"
        style = f"{colour}, line width={edge.width * scale:.2f}bp{', dashed' * edge.dashed}"
        lines.append(rf"\draw[{style}] {curve};")
        corners = " -- ".join(map(_format_point, edge.arrowhead()))
        lines.append(rf"\fill[{colour}] {corners} -- cycle;")
        if edge.lines:
            lines.append(_format_node("", edge.label_centre, edge.lines))
    for centre, (width, height), text, kind, colours in layout.nodes:
        style = f"minimum width={width * scale:.1f}bp, minimum height={height * scale:.1f}bp"
        if colours:
            fill, outline = map(_format_colour, colours)
            radius = min(10, height / 2) * scale
            style += f", fill={fill}, draw={outline}, rounded corners={radius:.1f}bp"
        lines.append(_format_node(f"[{kind}, {style}]", centre, text))
    for item in layout.texts:
        style = f"[text={_format_colour(item.colour)}, font={_format_font(item.size * scale)}]"
        lines.append(_format_node(style, item.centre, [item.text]))
    if layout.caption:
        text_width = max(250, figure_width * scale)
        style = rf"[below, font=\sffamily\scriptsize, text width={text_width:.0f}bp]"
        lines.append(_format_node(style, (figure_width / 2, -6), [layout.caption]))
    return "\n".join([*lines, r"\end{tikzpicture}", ""])


def _format_font(size: float) -> str:
    return rf"\sffamily\fontsize{{{size:.1f}}}{{{size * LINE_HEIGHT / FONT_SIZE:.1f}}}\selectfont"


def _format_colour(colour: str) -> str:
    """Convert "#rrggbb" to an expression of the xcolor package, which TikZ loads."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"{{rgb,255:red,{red};green,{green};blue,{blue}}}"


def _format_point(point: Point) -> str:
    return f"({point[0]:.1f},{point[1]:.1f})"


def _format_node(options: str, centre: Point, lines: list[str]) -> str:
    """Return the command that draws these lines of text, with TeX's special characters escaped."""
    escaped = ("".join(_ESCAPES.get(char, char) for char in line) for line in lines)
    # Braces keep a line that begins with a bracket from being read as an option.
    text = r"\\".join("{" + _LIGATURE.sub(r"\1\\kern0pt{}", line) + "}" for line in escaped)
    return rf"\node{options} at {_format_point(centre)} {{{text}}};"
