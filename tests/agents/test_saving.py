"""Saving an agent never mislabels its file, and never destroys another one."""

import pytest

import unifilar
from unifilar import Agent, InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def agents():
    settings = {"method": "tabular", "input": "observation", "steps": 50}
    evaluation = {"episodes": 1, "curve_episodes": 1, "every": 100}
    return [
        unifilar.train("gym:FrozenLake-v1", seed=seed, evaluation=evaluation, **settings)
        for seed in range(2)
    ]


@pytest.mark.parametrize("name", ["a.onnx", "a.ONNX", "a.pt", "a.zip", "result.json"])
def test_the_ending_of_another_format_is_refused(agents, name, tmp_path):
    with pytest.raises(InputError, match="safetensors format"):
        agents[0].save(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_a_different_agent_is_kept_when_its_file_is_saved_over(agents, tmp_path):
    file = tmp_path / "agent.safetensors"
    agents[0].save(file)
    agents[0].save(file)
    first = file.read_bytes()
    with pytest.raises(InputError, match="is a folder"):
        agents[1].save(tmp_path)
    assert file.read_bytes() == first
    agents[1].save(file)
    assert (tmp_path / "replaced/1" / file.name).read_bytes() == first != file.read_bytes()
    assert Agent.load(tmp_path).result == agents[1].result
