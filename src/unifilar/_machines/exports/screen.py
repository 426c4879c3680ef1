"""Writing a graph that the dashboard has already laid out as a PDF file or a TikZ picture."""

import math
from typing import Annotated, Literal

from pydantic import Field, FiniteFloat, field_validator

from unifilar._core import Record
from unifilar._machines.exports.fonts import (
    Fonts,
    escape_unprintable,
    measure_text_width,
    select_fonts,
)
from unifilar._machines.exports.images import render_image
from unifilar._machines.exports.layout import (
    FigureLayout,
    PlacedEdge,
    PlacedNode,
    PlacedText,
    Point,
    fit_to_page,
)
from unifilar._machines.exports.tikz import format_tikz

ScreenFormat = Literal["pdf", "tikz"]

_POINTS_PER_PIXEL, _ARROW_LENGTH, _MAX_PIXELS = 0.75, 5.0, 1e6

_Coordinate = Annotated[FiniteFloat, Field(ge=-_MAX_PIXELS, le=_MAX_PIXELS)]
_Length = Annotated[FiniteFloat, Field(ge=0.01, le=_MAX_PIXELS)]
_Colour = Annotated[str, Field(pattern="^#[0-9a-f]{6}$")]


class ScreenBox(Record):
    """A rounded box."""

    centre: tuple[_Coordinate, _Coordinate]
    size: tuple[_Length, _Length]
    fill: _Colour
    outline: _Colour


class ScreenCurve(Record):
    """A line, which may end in an arrowhead."""

    points: list[tuple[_Coordinate, _Coordinate]] = Field(min_length=4)
    """This is a start point, and then three points for each cubic Bézier segment."""
    colour: _Colour
    width: _Length
    dashed: bool
    arrow: bool

    @field_validator("points")
    @classmethod
    def _check_segments(cls, points: list[Point]) -> list[Point]:
        if len(points) % 3 != 1:
            raise ValueError("A curve needs a start point, and three points for each segment.")
        return points


class ScreenText(Record):
    """One line of text."""

    centre: tuple[_Coordinate, _Coordinate]
    text: str = Field(max_length=500)
    colour: _Colour
    size: _Length
    width: _Length
    """The text has this much room, which it took in the browser's font."""


class ScreenPicture(Record):
    """A drawing as a browser shows it. Lengths are in pixels, from the top left."""

    size: tuple[_Length, _Length]
    boxes: list[ScreenBox]
    curves: list[ScreenCurve]
    texts: list[ScreenText]
    caption: str = Field(max_length=2_000)


def export_picture(picture: ScreenPicture, format: ScreenFormat) -> str | bytes:
    """Return the picture in this format, scaled down if it does not fit a page."""
    texts = [picture.caption, *(item.text for item in picture.texts)]
    fonts = Fonts() if format == "tikz" else select_fonts(texts, format)
    layout = _convert_to_layout(picture, fonts)
    return format_tikz(layout) if format == "tikz" else render_image(layout, format, fonts)


def _convert_to_layout(picture: ScreenPicture, fonts: Fonts) -> FigureLayout:
    """Convert pixels from the top left to points from the bottom left."""
    unit = _POINTS_PER_PIXEL
    width, height = (unit * length for length in picture.size)

    def place(point: Point) -> Point:
        return unit * point[0], height - unit * point[1]

    def clean(text: str) -> str:
        return fonts.escape_missing(escape_unprintable(text.replace("\xa0", " ")))

    nodes = []
    for box in picture.boxes:
        size = unit * box.size[0], unit * box.size[1]
        nodes.append(PlacedNode(place(box.centre), size, [], "state", (box.fill, box.outline)))
    edges = []
    for curve in picture.curves:
        *points, tip = map(place, curve.points)
        points.append(_step_back(tip, points) if curve.arrow else tip)
        edges.append(
            PlacedEdge(points, tip, tip, [], unit * curve.width, curve.colour, curve.dashed)
        )
    # The page's font may be wider than the browser's, so all text shrinks until each line fits.
    widths = ((x.width, measure_text_width(x.text, x.size)) for x in picture.texts)
    shrink = max(0.7, min((room / needed for room, needed in widths if needed > room), default=1))
    texts = [
        PlacedText(place(x.centre), clean(x.text), x.colour, unit * shrink * x.size)
        for x in picture.texts
    ]
    scale = fit_to_page(width, height)
    return FigureLayout((width, height), scale, nodes, edges, clean(picture.caption), texts)


def _step_back(tip: Point, earlier: list[Point]) -> Point:
    """Return the base of the arrowhead, on the way from its tip to the curve's earlier points."""
    x, y = next((p for p in reversed(earlier) if math.dist(p, tip) > 1), earlier[0])
    fraction = _ARROW_LENGTH / max(math.dist((x, y), tip), 1)
    return tip[0] + fraction * (x - tip[0]), tip[1] + fraction * (y - tip[1])
