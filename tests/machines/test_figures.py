"""Tests of the figure formats: SVG, PDF, PNG and TikZ."""

import io
import re
from xml.etree import ElementTree

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from PIL import Image
from pydantic import ValidationError

import unifilar
from live import CHROMIUM, launch_browser
from samples import build_true_machine, make_machine, make_random_machine
from unifilar import InputError
from unifilar._api.figures import drawn
from unifilar._envs.discrete.key_door import KeyDoor
from unifilar._envs.discrete.processes import Even
from unifilar._machines.exports.screen import ScreenPicture, export_picture
from unifilar._machines.exports.subgraph import Subgraph, name_states

MARKUP_LABEL = r"<b>$x_1$ & \input{a} 50%"


def read_texts(svg):
    return [
        element.text
        for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    ]


def read_size_in_inches(svg):
    return [float(ElementTree.fromstring(svg).get(side)[:-2]) / 72 for side in ("width", "height")]


@pytest.fixture
def counted_machine():
    machine = make_machine(
        (0, None, "a", 0, 1, 0.9),
        (0, None, "b", 0, 2, 0.1),
        (1, None, "c", 0, 0, 1),
        (2, None, "d", 0, 0, 1),
    )
    transitions = [
        t.model_copy(update={"count": 90 if t.observation in "ac" else 10})
        for t in machine.transitions
    ]
    return machine.model_copy(update={"transitions": tuple(transitions)})


def test_a_share_keeps_the_fewest_transitions_that_cover_it(counted_machine):
    graph = Subgraph(counted_machine, names={})
    assert [len(graph.cover(share).transitions) for share in (0.4, 0.9, 0.91, 1)] == [1, 2, 3, 4]
    caption = "2 of 4 transitions and 2 of 3 states, which carry 90% of the steps."
    assert caption in " ".join(read_texts(counted_machine.export("svg", share=0.9)))
    for format in ("dot", "mermaid", "tikz"):
        assert "of 4 transitions" in counted_machine.export(format, share=0.9)
        assert "b : 0.1" not in counted_machine.export(format, share=0.9)
    with pytest.raises(InputError, match="for drawings"):
        counted_machine.export("prism", share=0.9)
    with pytest.raises(InputError, match="at most 1"):
        counted_machine.export("svg", share=90)


def test_states_are_named_by_their_most_common_histories(counted_machine):
    assert name_states(counted_machine) == {0: "start", 1: "a", 2: "b"}
    uniform_start = [{"observation": None, "state": state, "probability": 0.5} for state in (0, 1)]
    even = unifilar.Machine.model_validate(
        build_true_machine(Even()).model_dump() | {"start": uniform_start}
    )
    assert sorted(name_states(even).values()) == ["0", "0 1"]
    assert "start" in read_texts(counted_machine.export("svg"))
    assert "start" not in read_texts(counted_machine.export("svg", names=False))


@pytest.mark.parametrize(
    "machine", [build_true_machine(KeyDoor()), make_random_machine(0, 80, 3, 3)], ids=str
)
def test_a_figure_fits_a_page_with_legible_text(machine):
    svg = machine.export("svg")
    width, height = read_size_in_inches(svg)
    assert (width < 6.7, height < 9.2) == (True, True)
    assert min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg))) >= 5.5


def test_each_figure_format_is_valid_and_escapes_markup():
    machine = make_machine((0, "[go]", MARKUP_LABEL, 0, None, 1))
    assert MARKUP_LABEL in " ".join(read_texts(machine.export("svg")))
    assert machine.export("pdf").startswith(b"%PDF")
    assert machine.export("pdf") == machine.export("pdf")
    assert Image.open(io.BytesIO(machine.export("png"))).convert("L").getextrema()[0] < 60
    tikz = machine.export("tikz")
    assert (r"\input" in tikz, r"\$x\_1\$" in tikz, r"50\%" in tikz) == (False, True, True)


def make_cycle(*symbols):
    count = len(symbols)
    return make_machine(*((n, None, x, 0, (n + 1) % count, 1) for n, x in enumerate(symbols)))


@pytest.fixture
def system_fonts(monkeypatch):
    """Replace the paths of the installed fonts with an empty list, and return that list."""
    paths = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    return paths


def write_font(characters, path):
    """Write a TrueType font that draws each of these characters as a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((1_000, 0))
    pen.closePath()
    builder, glyphs = FontBuilder(1_000), dict.fromkeys([".notdef", "triangle"], pen.glyph())
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "triangle"))
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1_000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable(
        {"familyName": "Triangles", "styleName": "Regular", "psName": "Triangles"}
    )
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


@pytest.mark.filterwarnings("error")
def test_chinese_and_japanese_names_are_text_in_svg_and_use_an_installed_font_in_pdf(
    system_fonts, tmp_path
):
    machine = make_cycle("登录", "かな")
    assert {"登录", "かな"} <= set(read_texts(machine.export("svg")))
    assert "登录" in "".join(read_texts(drawn("", [["登录"]], {}, {}, "svg")["table"]))
    system_fonts.append(write_font("登录かな", tmp_path / "triangles.ttf"))
    for pdf in (machine.export("pdf"), drawn("", [["登录"]], {}, {}, "pdf")["table"]):
        assert (b"Triangles" in pdf, b"LastResort" in pdf) == (True, False)


@pytest.mark.usefixtures("system_fonts")
def test_a_character_that_no_font_has_is_reported_and_drawn_as_its_code_point():
    with pytest.warns(UserWarning, match=r"No installed font .*\(登\).*\\u767b"):
        assert b"LastResort" not in make_cycle("登", "a").export("pdf")
    with pytest.warns(UserWarning, match="No installed font"):
        table = drawn("", [["登"]], {}, {}, "png")
    assert table == drawn("", [["\\u767b"]], {}, {}, "png")


@pytest.mark.slow
@pytest.mark.parametrize("symbols", [("שלום", "תודה", "די"), ("ب", "ت", "ث"), ("٣٤", "٥٦", "٧")])
def test_a_browser_draws_a_history_of_right_to_left_names_oldest_first(symbols):
    if not CHROMIUM:
        pytest.skip("install Chromium: apt-get install chromium-headless-shell")
    find_positions = """([first, second]) => {
        const holds = (x) => x.textContent.includes(first) && x.textContent.includes(second);
        const label = [...document.querySelectorAll("text")].find(holds);
        const place = (name) => label.getStartPositionOfChar(label.textContent.indexOf(name)).x;
        return [place(first), place(second)];
    }"""
    with launch_browser() as chromium:
        page = chromium.new_page()
        page.set_content(make_cycle(*symbols).export("svg"))
        first, second = page.evaluate(find_positions, symbols[:2])
    assert first < second


def test_tikz_forms_no_ligature_from_a_name():
    tikz = make_cycle("--force", "a---b,,c", "``x''", "!`?`").export("tikz")
    labels = "".join(line for line in tikz.splitlines() if line.startswith(r"\node"))
    assert r"-\kern0pt{}-force" in labels
    assert not re.search("--|,,|[`']", labels)


def test_a_picture_from_the_screen_keeps_its_positions_colours_and_text():
    curve = {"points": [(0, 0), (0, 8), (0, 20), (0, 40)], "width": 2, "arrow": True}
    fields = {
        "size": (200, 100),
        "boxes": [{"centre": (40, 20), "size": (40, 20), "fill": "#ff0000", "outline": "#000000"}],
        "curves": [curve | {"colour": "#0000ff", "dashed": True}],
        "texts": [
            {"centre": (40, 20), "text": "50% & up", "colour": "#000000", "size": 12, "width": 99}
        ],
        "caption": "Some states are hidden.",
    }
    tikz = export_picture(ScreenPicture(**fields), "tikz")
    assert r"at (30.0,60.0) {{50\% \& up}}" in tikz
    assert re.search(r"blue,255}.*dashed\] \(0.0,75.0\) .* \(0.0,50.0\);", tikz)
    assert ("fill={rgb,255:red,255;green,0;blue,0}" in tikz, "are hidden" in tikz) == (True, True)
    assert export_picture(ScreenPicture(**fields), "pdf").startswith(b"%PDF")
    for change in ({"colour": r"red]\input{x}"}, {"points": [(0, 0)] * 5}):
        with pytest.raises(ValidationError):
            ScreenPicture(**fields | {"curves": [fields["curves"][0] | change]})
