"""An overview shows the start of any file, with the options that apply to it."""

import gzip
import io

import numpy as np
import openpyxl
import pytest

import logs
from unifilar._core import InputFile
from unifilar._data import ReadingOptions, build_overview

RECORDS = [{"visit": n // 3, "shown": "ab"[n % 2], "gain": n / 2} for n in range(30)]


def describe(content, name="log.csv", **options):
    content = content.encode() if isinstance(content, str) else content
    return build_overview(InputFile(name, content), ReadingOptions(**options), None)


def get_first_row(overview):
    return {column.name: column.cells[0] for column in overview.columns}


@pytest.mark.parametrize("file_format", ["csv", "gzip", "json lines", "json", "excel", "parquet"])
def test_unfamiliar_columns_are_shown_and_then_read(file_format):
    file = logs.FORMATS[file_format](RECORDS)
    before = describe(file.content, file.name)
    assert (get_first_row(before)["shown"], before.preview) == ("a", None)
    assert "No column is called 'observation'" in before.error
    after = describe(file.content, file.name, observation="shown", episode="visit")
    assert (after.preview.episodes, after.error) == (10, None)
    assert {x.name: x.role for x in after.columns}["visit"] == "episode"


@pytest.mark.parametrize(
    ("text", "first_row"),
    [
        (",p,q\n0,a,x\n1,b,y\n2,a,x\n", {"": "0", "p": "a", "q": "x"}),
        ("p;q\n1,5;2,5\n3,5;4,5\n", {"p": "1,5", "q": "2,5"}),
        ("My log, from May\n\np,q,r\na,b,c\na,b,c\n", {"p": "a", "q": "b", "r": "c"}),
        ("Title,,\np,q,r\na,b,c\n", {"p": "a", "q": "b", "r": "c"}),
        ("\np\na\nb\n", {"p": "a"}),
    ],
    ids=["pandas index", "decimal commas", "title", "padded title", "one column"],
)
def test_header_without_a_known_name_is_found(text, first_row):
    assert get_first_row(describe(gzip.compress(text.encode()), "log.csv.gz")) == first_row


def test_known_roles_are_shown_before_the_observation_is_chosen():
    overview = describe("episode,shown,reward\n1,a,0\n")
    assert [column.role for column in overview.columns] == ["episode", None, "reward"]
    assert [column.has_usual_name for column in overview.columns] == [True, False, True]


def test_file_that_cannot_be_parsed_shows_its_lines():
    ragged = describe("obs,x\na,1\nb,2,3\n")
    assert (ragged.lines, "In row 3" in ragged.error) == (["obs,x", "a,1", "b,2,3"], True)
    latin = describe("obs,x\né,1\n".encode("cp1252"))
    assert (latin.lines[1], "encoding" in latin.options) == ("�,1", True)
    for junk in (b"", b"\0\1\2", b"\x1f\x8bnot gzip", b"PK\x03\x04xl/"):
        overview = describe(junk, "junk.bin")
        assert (overview.lines, overview.columns, bool(overview.error)) == ([], [], True)


def test_workbook_lists_its_sheets_and_finds_a_header_beside_an_index():
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in ([None, "p", "q"], [0, "a", "x"]):
        book.active.append(row)
    book.create_sheet("Other")
    book.save(content)
    unchosen = describe(content.getvalue(), "log.xlsx")
    assert (unchosen.sheets, "sheet" in unchosen.options) == (["Sheet", "Other"], True)
    assert get_first_row(describe(content.getvalue(), "log.xlsx", sheet="Sheet"))["p"] == "a"


def test_arrays_show_their_first_entries():
    content = io.BytesIO()
    np.savez(content, seen=np.eye(2), paid=np.array([0.5, 1]))
    overview = describe(content.getvalue(), "log.npz")
    assert get_first_row(overview) == {"seen": "[1. 0.]", "paid": "0.5"}


@pytest.mark.parametrize(
    ("text", "name", "options"),
    [
        ("obs\na\nb\n", "log.csv", "starts ends missing"),
        (
            "obs,time\n1,2020-01-01\n2,2020-01-02\n",
            "log.csv",
            "treat_as starts ends pause dates missing",
        ),
        (
            "obs,action,done\na,x,0\nb,y,1\n",
            "log.csv",
            "timing starts time_limit missing autoreset",
        ),
        ("0110", "log.txt", "treat_as split starts ends missing"),
        ('digraph { a -> a [label="x/y"] }', "model.dot", ""),
    ],
)
def test_only_the_options_that_apply_are_listed(text, name, options):
    assert describe(text, name).options == ["format", *options.split()]
