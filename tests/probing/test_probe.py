"""A probe reports the confusion that was planted, and none for an optimal policy."""

import json

import numpy as np
import polars as pl
import pytest

import unifilar
from forked import run_command
from policies import OptimalPolicy, costly_confusions, key_door, t_maze, t_maze_policy, true_state
from unifilar import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SHORT_PROBE = {"steps": 12_000, "max_steps": 30}


def small_maze():
    return key_door(map="K..SD")


@pytest.mark.parametrize("make", [t_maze, small_maze])
def test_a_planted_confusion_is_reported_and_an_optimal_policy_has_none(make):
    truth, planted = make().true_machine(), costly_confusions(make())[-1]
    optimal = unifilar.probe(OptimalPolicy(make()), make, **SHORT_PROBE).result
    assert (optimal["confusions"], optimal["lost"], optimal["states"]) == ([], 0, len(truth.states))
    assert optimal["policy_machine"]["agreement"] == 1
    (confusion,) = unifilar.probe(OptimalPolicy(make(), planted), make, **SHORT_PROBE).result[
        "confusions"
    ]
    assert (
        true_state(truth, confusion["history"]),
        true_state(truth, confusion["other_history"]),
    ) == planted


def test_a_faded_memory_is_confused_though_a_linear_probe_reads_it():
    result = unifilar.probe(t_maze_policy(0.3), t_maze, discount=0.9, **SHORT_PROBE).result
    (confusion,) = result["confusions"]
    assert (confusion["history"]["opening"], confusion["other_history"]["opening"]) == (
        "cue down",
        "cue up",
    )
    assert (len(confusion["history"]["steps"]), confusion["action"], confusion["best_action"]) == (
        5,
        "up",
        "down",
    )
    # A wrong turn earns -1 instead of 4.
    assert confusion["cost"] == pytest.approx(confusion["share_of_episodes"] * 5 * 0.9**5)
    assert confusion["cost"] == pytest.approx(result["lost"])
    memory, _, observation = result["discernment"]
    assert memory["lookalikes_apart"] < 0.7
    assert memory["linear_probe"] > observation["linear_probe"]


def test_a_policy_that_remembers_and_acts_wrongly_has_no_confusion():
    probed = unifilar.probe(t_maze_policy(1, lambda cue: -cue), t_maze, **SHORT_PROBE)
    assert probed.result["confusions"] == []
    assert probed.result["lost"] == pytest.approx(5 * 0.99**5)
    transitions = probed.policy_machine.transitions
    assert {t.observation for t in transitions if t.action.startswith("junction")} == {"up", "down"}


def make_log(policy, episodes=150):
    """Return a log whose rows hold an observation, the hidden vector, the action and its reward."""
    maze, rng, rows = t_maze(), np.random.default_rng(0), []
    for episode in range(episodes):
        observation, hidden, terminated = maze.reset(seed=episode)[0], None, False
        while not terminated:
            action, hidden = policy(observation, hidden)
            name = maze.split_observation(observation)[0]
            action = int(rng.integers(2)) if name == "junction" and episode % 3 == 0 else action
            observation, reward, terminated, *_ = maze.step(action)
            rows.append((episode, name, maze.action_names[action], reward, terminated, *hidden))
    names = ["episode", "observation", "action", "reward", "terminated", "Hidden_0", "Hidden_1"]
    return pl.DataFrame(rows, names, orient="row")


def test_a_log_is_probed_from_python_and_by_the_command(tmp_path):
    assert unifilar.probe(make_log(t_maze_policy(1)), timing="before").result["confusions"] == []
    log = make_log(t_maze_policy(0.3))
    result = unifilar.probe(log).result
    assert "Set timing" in result["warnings"][1]
    costliest = result["confusions"][0]
    assert (costliest["history"]["opening"], costliest["action"]) == ("cue down", "up")
    assert "only what this policy tried" in result["warnings"][0]
    log.rename({"Hidden_0": "a", "Hidden_1": "b"}).write_csv(tmp_path / "log.csv", separator=";")
    command = [
        "probe",
        tmp_path / "log.csv",
        "--hidden",
        "a,b",
        "--timing",
        "before",
        "--out",
        tmp_path / "out",
    ]
    done = run_command(*command)
    assert done.returncode == 0, done.stderr
    assert "is taken for" in done.stdout
    assert (
        json.loads((tmp_path / "out/result.json").read_text())["confusions"] == result["confusions"]
    )
    with pytest.raises(InputError, match="the unused columns are a, b"):
        unifilar.probe(tmp_path / "log.csv")


def test_the_vectors_of_a_log_stay_with_their_steps_however_it_is_laid_out():
    log = make_log(t_maze_policy(0.3)).with_columns(step=pl.int_range(pl.len()).over("episode"))
    expected = unifilar.probe(log, timing="before").result["discernment"][0]
    next_observations = pl.col("observation").shift(-1).over("episode").fill_null("exit")
    arrays = {
        name: log[name].to_numpy() for name in ("observation", "action", "reward", "terminated")
    }
    arrays["hidden"] = log.select("Hidden_0", "Hidden_1").to_numpy()
    for other in (
        log.sort("step", "episode"),
        log.with_columns(next_observation=next_observations),
        arrays,
    ):
        assert unifilar.probe(other, timing="before").result["discernment"][0] == pytest.approx(
            expected, abs=0.03
        )


@pytest.mark.slow
def test_a_trained_unifilar_agent_has_no_confusions(tmp_path):
    spec = {"kind": "agent", "environment": {"kind": "t-maze", "length": 2}, "max_steps": 10}
    spec |= {"episodes": 600, "updates": 300}
    unifilar.run(spec, tmp_path)
    result = unifilar.probe(tmp_path, steps=5_000).result
    assert (result["mean_return"], result["confusions"]) == (pytest.approx(3.8), [])


@pytest.mark.slow
def test_a_model_of_sb3_contrib_is_read_through_its_lstm():
    from sb3_contrib import RecurrentPPO

    model = RecurrentPPO("MlpLstmPolicy", t_maze(2), policy_kwargs={"lstm_hidden_size": 8}, seed=0)
    result = unifilar.probe(model, t_maze(2), steps=2_000, max_steps=10).result
    memory, _, observation = result["discernment"]
    assert result["lost"] > 1
    assert memory["linear_probe"] > observation["linear_probe"] + 0.2


@pytest.mark.parametrize(
    ("policy", "environment", "cause"),
    [
        (lambda o, h: 0, t_maze, "as a pair"),
        (lambda o, h: (0, None), t_maze, "no hidden state"),
        (lambda o, h: (9, [0]), t_maze, "is not in"),
        (lambda o, h: (0, [np.nan]), t_maze, "finite"),
        (lambda o, h: (0, [0] if h is None else [0, 0]), t_maze, "same size"),
        (lambda o, h: (0, [0]), None, "give the environment"),
        (list("abab" * 20), None, "no actions"),
    ],
)
def test_what_cannot_be_probed_is_refused_with_the_cause(policy, environment, cause):
    with pytest.raises(InputError, match=cause):
        unifilar.probe(policy, environment, steps=1_000)
