"""An upgrade in the middle of an experiment does not mix two sets of defaults."""

import json

import pytest

import unifilar
from live import QUICK_AGENT
from unifilar._agents import AgentSpec
from unifilar._runs import experiment_folder

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
EXPERIMENT = {"base": QUICK_AGENT | {"episodes": 20}}


@pytest.fixture
def upgrade(monkeypatch):
    """Provide a function that changes the default of the setting `history` from 2 to 7."""

    def change():
        monkeypatch.setattr(AgentSpec.model_fields["history"], "default", 7)
        AgentSpec.model_rebuild(force=True)
        assert AgentSpec.model_validate(QUICK_AGENT).history == 7

    yield change
    monkeypatch.undo()
    AgentSpec.model_rebuild(force=True)


def history_settings(folder):
    specs = sorted(folder.glob("runs/*/spec.json"))
    return [json.loads(path.read_bytes())["history"] for path in specs]


def test_later_seeds_get_the_defaults_that_the_experiment_began_with(tmp_path, upgrade):
    unifilar.run(EXPERIMENT | {"seeds": 1}, tmp_path)
    upgrade()
    unifilar.run(EXPERIMENT | {"seeds": 2}, tmp_path)
    assert history_settings(tmp_path) == [2, 2]
    assert list(tmp_path.glob("runs/*/replaced")) == []


def test_a_variant_whose_name_changed_keeps_its_runs(tmp_path):
    for name in ("Old", "New"):
        unifilar.run(EXPERIMENT | {"seeds": 1, "variants": [{"name": name}]}, tmp_path)
    assert list(tmp_path.glob("runs/*/replaced")) == []
    assert (tmp_path / "seeds.csv").read_text().splitlines()[1].startswith("New,")


def test_a_changed_experiment_gets_the_new_defaults_in_every_variant(tmp_path, upgrade):
    unifilar.run(EXPERIMENT | {"seeds": 1, "grid": {"discount": [0.5]}}, tmp_path)
    upgrade()
    unifilar.run(EXPERIMENT | {"seeds": 1, "grid": {"discount": [0.5, 0.9]}}, tmp_path)
    assert history_settings(tmp_path) == [7, 7]


def test_a_table_says_when_two_versions_computed_it(tmp_path, monkeypatch, recwarn):
    def is_mixed(seeds):
        recwarn.clear()
        unifilar.run(EXPERIMENT | {"seeds": seeds}, tmp_path)
        return any("different versions" in str(one.message) for one in recwarn)

    assert [is_mixed(1), is_mixed(2)] == [False, False]
    monkeypatch.setattr(experiment_folder, "compute_source_digest", lambda: "upgraded")
    assert [is_mixed(2), is_mixed(3)] == [False, True]
