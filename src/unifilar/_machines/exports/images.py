"""Drawing a figure's layout as SVG, PDF or PNG, with Matplotlib."""

import io
import textwrap

from unifilar._machines.exports.fonts import Fonts, force_left_to_right
from unifilar._machines.exports.layout import FONT_SIZE, LINE_HEIGHT, FigureLayout, Point

_DARK, _BLUE, _PALE_BLUE, _GREY = "#1b2431", "#2563c9", "#e8f0fc", "#7b8798"
# Leaving out the date makes the same model give the same bytes.
_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_MARGIN, _CAPTION_SIZE, _MIN_CAPTION_WIDTH, _DPI = 4, 7, 250, 250


def render_image(layout: FigureLayout, format: str, fonts: Fonts) -> bytes:
    """Return the figure as the content of an "svg", "pdf" or "png" file."""
    # Matplotlib is imported here, so that the server does not load it.
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
    from matplotlib.path import Path
    from matplotlib.patheffects import Normal

    # The axes use the layout's coordinates, and `scale` converts those to points on the page.
    (width, height), scale = layout.size, layout.scale
    page_width = max(scale * width, _MIN_CAPTION_WIDTH if layout.caption else 0)
    caption = textwrap.wrap(layout.caption, int(page_width / (0.56 * _CAPTION_SIZE)))
    caption_height = 1.3 * _CAPTION_SIZE * len(caption) + 6 if caption else 0
    page_height = scale * height + caption_height
    padding = (page_width / scale - width) / 2 + _MARGIN / scale
    with fonts.activate(), matplotlib.rc_context({"svg.hashsalt": ""}):
        figure = Figure(((page_width + 2 * _MARGIN) / 72, (page_height + 2 * _MARGIN) / 72))
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        axes.set_xlim(-padding, width + padding)
        axes.set_ylim(-(caption_height + _MARGIN) / scale, height + _MARGIN / scale)

        def draw_text(centre: Point, lines: list[str], colour: str, size: float) -> None:
            for index, line in enumerate(lines):
                offset = ((len(lines) - 1) / 2 - index) * LINE_HEIGHT * size / (FONT_SIZE * scale)
                marked = force_left_to_right(line)
                text = axes.text(centre[0], centre[1] + offset, marked, size=size, color=colour)
                text.set(horizontalalignment="center", verticalalignment="center_baseline")
                if marked != line and format == "pdf":
                    # The PDF backend misplaces text after a direction mark, but not its outlines.
                    text.set_path_effects([Normal()])

        for edge in layout.edges:
            curve = Path(edge.curve, [Path.MOVETO, *[Path.CURVE4] * (len(edge.curve) - 1)])
            colour, dashes = edge.colour or _GREY, "--" if edge.dashed else "-"
            line = PathPatch(curve, fill=False, color=colour, linestyle=dashes)
            axes.add_patch(line).set_linewidth(edge.width * scale)
            axes.add_patch(Polygon(edge.arrowhead(), color=colour, linewidth=0))
            draw_text(edge.label_centre, edge.lines, _DARK, FONT_SIZE * scale)
        for (x, y), (w, h), lines, kind, colours in layout.nodes:
            fill, outline = colours or ((_DARK, _DARK) if kind == "end" else (_PALE_BLUE, _BLUE))
            # A start state has a second outline inside the first.
            for inset in (0, 2) if kind == "start" else (0,):
                corner = x - w / 2 + inset, y - h / 2 + inset
                style = f"round,pad=0,rounding_size={min(10, h / 2) - inset}"
                box = FancyBboxPatch(corner, w - 2 * inset, h - 2 * inset, boxstyle=style)
                box.set(facecolor=fill, edgecolor=outline, linewidth=0.8 * scale)
                axes.add_patch(box)
            draw_text((x, y), lines, "white" if kind == "end" else _DARK, FONT_SIZE * scale)
        for item in layout.texts:
            draw_text(item.centre, [item.text], item.colour, item.size * scale)
        draw_text((width / 2, -(caption_height / 2 + 2) / scale), caption, _DARK, _CAPTION_SIZE)
        content = io.BytesIO()
        figure.savefig(content, format=format, dpi=_DPI, metadata=_METADATA[format])
    return content.getvalue()
