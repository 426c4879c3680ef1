import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unifilar import InputError
from unifilar._episodes.log import Letter, Log, opening
from unifilar._episodes.readers import read_log

CLEAN = """episode,action,observation,reward,terminated
0,,hall,,
0,left,NA,0.5,false
0,right,007,1,true
1,,café,,
1,left,hall,-0.1,false
"""
LETTERS = [
    opening("hall"),
    Letter("left", "NA", 0.5),
    Letter("right", "007", 1.0, ends=True),
    opening("café"),
    Letter("left", "hall", -0.1),
]
ROWS = CLEAN.splitlines(keepends=True)


@pytest.fixture
def read(tmp_path):
    def read(text, name="log.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_log(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "My log, March\n\n" + CLEAN.replace("\n1,,", "\n,,,,\n\n1,,"),
        "Observation\n" + CLEAN,
        "Episode ID,ACTION,Obs,Reward,Done\n" + "".join(ROWS[1:]).replace("true", "TRUE"),
        CLEAN.replace("true", "1").replace("false", "0"),
        "".join(ROWS[i] for i in (0, 1, 4, 2, 5, 3)),
        "".join(row.split(",", 1)[1] for row in ROWS),
        "".join(f"{i},{row}" for i, row in enumerate(ROWS)),
        "episode,observation,action,reward,next_observation,terminated\n"
        "0,hall,left,0.5,NA,false\n0,NA,right,1,007,true\n1,café,left,-0.1,hall,false\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    log = read(text)
    assert list(log) == LETTERS
    assert not log.recording


def test_a_single_column_is_a_recording(read):
    log = read("observation\na\nb\na\n")
    assert [letter.observation for letter in log] == [None, "a", "b", "a"]
    assert log.recording


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("0.5", "lots"), "row 3: the reward 'lots' is not a number"),
        (CLEAN.replace("0.5", "nan"), "row 3: .* not a finite number"),
        (CLEAN.replace("0.5", '"1,500"'), "row 3: .* decimals or thousands"),
        (CLEAN.replace("0.5", ""), "row 3: the reward is missing"),
        (CLEAN.replace("0.5", "0,5"), "row 3 has 6 cells"),
        (CLEAN.replace("true", "maybe"), "row 4: terminated is 'maybe'"),
        (CLEAN.replace("NA", ""), "row 3: the observation is missing"),
        (CLEAN.replace("right", ""), "row 4: the action is missing"),
        (CLEAN + "0,left,hall,0,false\n", "row 7: episode '0' goes on after its end"),
        (CLEAN.replace("reward", "obs"), "two columns hold the observation"),
        (CLEAN.replace("observation", "seen"), "names an 'observation' column"),
        (CLEAN.replace("NA", '"NA'), "row 3: cannot read its quotes"),
        ("observation,next_observation\na,b\nc,d\n", "row 3: .* the step before led to 'b'"),
        (ROWS[0], "no rows"),
        (" \n", "is empty"),
        ("observation,reward\n" + "".join(f"a,{r}\n" for r in range(300)), "300 different rewards"),
    ],
)
def test_a_wrong_table_names_the_row_and_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_as_the_cause(read, encoding):
    with pytest.raises(InputError, match="not UTF-8"):
        read(CLEAN, encoding=encoding)


names = (
    st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1).map(str.strip).filter(bool)
)
steps = st.builds(
    Letter,
    names,
    names,
    st.floats(allow_nan=False, allow_infinity=False),
    st.just(False),
    st.just(False),
)


@given(episodes=st.lists(st.tuples(names, st.lists(steps, max_size=4)), min_size=1, max_size=4))
def test_any_text_survives_as_a_symbol(tmp_path_factory, episodes):
    path = tmp_path_factory.mktemp("t") / "log.csv"
    expected = []
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["episode", "action", "observation", "reward"])
        for number, (first, letters) in enumerate(episodes):
            writer.writerow([number, "", first, ""])
            writer.writerows([number, *letter[:3]] for letter in letters)
            expected += [opening(first), *letters]
    assert list(read_log(path)) == expected


@pytest.mark.parametrize("text", ["0110", "0110\r\n\r\n", "0 1 1 0", "0,1,1,0,\n", "0\n1\n1\n0\n"])
def test_a_sequence_reads_the_same_however_it_was_typed(read, text):
    log = read(text, "log.dat")
    assert [letter.observation for letter in log] == [None, "0", "1", "1", "0"]
    assert log.recording


def test_each_line_is_an_episode(read):
    log = read("up down\ndown\n", "log.txt")
    assert [letter.observation for letter in log] == [None, "up", "down", None, "down"]
    assert not log.recording


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("My recording\n" + "01" * 100, "remove any title"),
        ("Recording\n" + "01" * 100, "looks like a title"),
        ("3 2\n2 0 1\n0\n1 1\n", "PAutomaC"),
        ("10\n11\n10\n" * 20, "one symbol or one episode"),
    ],
)
def test_an_ambiguous_sequence_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, "log.dat")


def test_a_pair_of_files_gives_actions(tmp_path):
    for name, text in {"in": "ab", "out": "01", "short": "a"}.items():
        (tmp_path / name).write_text(text)
    assert list(read_log(tmp_path / "out", tmp_path / "in"))[1:] == [
        Letter("a", "0"),
        Letter("b", "1"),
    ]
    with pytest.raises(InputError, match="1 inputs and 2 outputs"):
        read_log(tmp_path / "out", tmp_path / "short")


@given(st.lists(st.integers(0, 30), min_size=1, max_size=20), st.integers(0, 99))
def test_what_is_not_held_out_is_the_beginning_of_each_episode(lengths, seed):
    log = Log.of([x for n in lengths for x in [opening(None)] + [Letter(None, "a")] * n])
    held_out = log.hold_out(0.1, np.random.default_rng(seed))
    assert not (held_out[:-1] & ~held_out[1:] & ~log.opens[1:]).any()
    assert not held_out.all()
