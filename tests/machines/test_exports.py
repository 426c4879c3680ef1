import csv
import io
import re
from xml.etree import ElementTree

import networkx as nx
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import exact
from samples import machine_of, random_machine, truth_of
from unifilar import InputError
from unifilar._data.readers.pomdp import parse_pomdp
from unifilar._data.spreadsheets import sheet
from unifilar._envs.processes import GoldenMean
from unifilar._envs.t_maze import TMaze
from unifilar._machines.exports.graphs import svg
from unifilar._machines.planning import value_iteration

AWKWARD = ['a"];x[label="', "<b>&amp;</b>", "\\N\\", "T: #x", "é|`*_*`", "start", "o0", "007"]
LABELLED = machine_of(
    *((0, text, text, 1.0, 0, 1) for text in AWKWARD), (0, "x", "\x00\n", 0, None, 1)
)


def test_networkx_and_graphml_keep_every_transition():
    machine = random_machine(0, states=4, actions=2, successors=3, ending=0.2)
    expected = sorted(
        (str(t.source), str(t.target).replace("None", "end"), t.action, t.reward, t.probability)
        for t in machine.transitions
    )
    for graph in (machine.to_networkx(), nx.parse_graphml(machine.export("graphml"))):
        edges = graph.edges(data=True)
        found = [(str(a), str(b), d["action"], d["reward"], d["probability"]) for a, b, d in edges]
        assert sorted(found) == expected
    assert machine.to_networkx().nodes[0]["start"] == 1


def test_labels_stay_text_in_graphml_and_through_graphviz():
    graph = nx.parse_graphml(LABELLED.export("graphml"))
    assert {fields["action"] for *_, fields in graph.edges(data=True)} == {*AWKWARD, "x"}
    drawn = {node.text for node in ElementTree.fromstring(svg(LABELLED)).iterfind(".//{*}text")}
    assert drawn == {"0", "end", "x / \\x00\\n", *(f"{text} / {text} (+1)" for text in AWKWARD)}


def test_labels_stay_text_in_mermaid():
    labels = re.findall(r'-->\|"([^"|]*)"\|', LABELLED.export("mermaid"))[0].split("<br>")
    assert not re.search(r"[<>`*_&\\]", "".join(labels))
    spelled = [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels]
    assert spelled == [f"{text} / {text} (+1)" for text in AWKWARD]


def test_labels_stay_text_in_pomdp_and_prism():
    model = parse_pomdp(LABELLED.export("pomdp"))
    assert model.actions == (*AWKWARD, "x")
    assert [model.rows[0, a][0].observation for a in range(9)] == [*AWKWARD, "\x00\n"]
    code = [line for line in LABELLED.export("prism").split("\n") if not line.startswith("//")]
    assert re.fullmatch(r"""[\w\s\[\]().:;=&+'">-]*""", "".join(code), re.ASCII)
    assert len(set(re.findall(r"\[(do\w+)\]", "".join(code)))) == 9


@given(seed=st.integers(0, 999), ending=st.sampled_from([0, 0.3]))
def test_a_pomdp_export_keeps_the_optimal_value(seed, ending):
    machine = random_machine(seed, states=3, actions=2, successors=2, ending=ending)
    model = parse_pomdp(machine.export("pomdp", discount=0.5))
    value = value_iteration(machine, 0.5).values[0]
    assert exact.optimal_value(model, model.discount) == pytest.approx(value)


def test_a_pomdp_export_shows_the_first_observation_and_offers_no_untried_shortcut():
    maze = parse_pomdp(truth_of(TMaze(length=1)).export("pomdp"))
    assert {one.observation for one in maze.rows[0, 0]} == {"cue up", "cue down"}
    costly = machine_of((0, "a", "x", -1, 1, 1), (1, "b", "x", -1, 0, 1))
    assert exact.optimal_value(parse_pomdp(costly.export("pomdp")), 0.5) == pytest.approx(-2)


def test_prism_for_a_worked_case():
    machine = machine_of((0, "go", "hall", -1, 0, 0.75), (0, "go", "door", 2, None, 0.25))
    text = machine.export("prism")
    assert "[do_go] state=0 -> 0.75:(state'=0)&(seen'=1) + 0.25:(state'=1)&(seen'=2);" in text
    assert 'label "saw_door" = seen=2;' in text
    assert 'rewards "gain"\n  [do_go] state=0 : 0.5;\nendrewards' in text
    assert 'rewards "cost"\n  [do_go] state=0 : 0.75;\nendrewards' in text
    assert "\ndtmc\n" in truth_of(GoldenMean()).export("prism")


def test_a_spreadsheet_runs_no_label():
    labels = ["=1+1", "@SUM(A1)", "-x", " +cmd", "-1", "a,b", None]
    rows = list(csv.reader(io.StringIO(sheet(pl.DataFrame({"label": labels, "x": [-1.5] * 7})))))
    assert [row[0] for row in rows[1:]] == ["'=1+1", "'@SUM(A1)", "'-x", "' +cmd", "-1", "a,b", ""]
    assert rows[1][1] == "-1.5"


def test_an_unknown_format_is_named():
    with pytest.raises(InputError, match="the formats are json, dot"):
        LABELLED.export("gif")
