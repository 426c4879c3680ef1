"""Labelling, scoring, predicting and sampling with a machine."""

import math

import numpy as np
import pandas as pd
import pytest

from samples import learn_from, machine_of, played, truth_of
from unifilar import InputError, Machine
from unifilar._data.readers.objects import read_object
from unifilar._data.readers.options import Reading
from unifilar._envs.key_door import KeyDoor
from unifilar._envs.processes import Even
from unifilar._envs.t_maze import TMaze

EVEN = truth_of(Even())
MAZE = truth_of(TMaze(length=1))


def test_a_recording_is_labelled_once_its_state_is_known():
    labels = EVEN.label(list("1011"))
    assert labels["state"].to_list()[1:] == [0, 1, 0]
    assert labels["certainty"].to_list() == pytest.approx([0.5, 1, 1, 1])
    assert labels["probability"].to_list() == pytest.approx([2 / 3, 1 / 4, 1 / 2, 1])
    assert labels["surprise"].to_list()[1:] == pytest.approx([2, 1, 0])
    assert EVEN.score(list("1011")).loss == pytest.approx(math.log2(12) / 4)


def test_an_unseen_symbol_is_reported_and_the_machine_finds_its_place_again():
    labels = EVEN.label(list("0?011010"))
    assert labels["flag"].to_list() == [None, "unseen observation", *[None] * 5, "ruled out"]
    assert labels["state"].to_list()[2:] == [0, 1, 0, 0, 1, 0]
    score = EVEN.score(list("0?011010"))
    assert (score.steps, score.loss, score.unexplained, score.unseen) == (8, None, 2, ["?"])


def test_a_rare_step_is_flagged_but_not_one_of_many_equal_ones():
    lopsided = machine_of((0, None, "a", 0, 0, 0.999), (0, None, "b", 0, 0, 0.001))
    assert lopsided.label(list("ab"))["flag"].to_list() == [None, "rare"]
    die = machine_of(*((0, None, str(face), 0, 0, 0.001) for face in range(1000)))
    assert die.label([7])["flag"].to_list() == [None]


def test_labels_line_up_with_the_rows_of_interleaved_episodes():
    drawn = MAZE.sample(300, seed=1)
    frame = pd.DataFrame(drawn.to_dict(as_series=False))
    order = frame.groupby("episode").cumcount().sort_values(kind="stable").index
    labels = MAZE.label(frame.loc[order])
    assert labels["state"].to_list() == drawn[list(order)]["state"].to_list()
    assert labels["episode"].to_list() == [str(name) for name in frame.loc[order].episode]
    assert labels["flag"].null_count() == len(frame)


def test_prediction_follows_the_history():
    assert EVEN.predict(list("01")).rows() == [("1", 0, False, 1)]
    assert dict(EVEN.predict()["observation", "probability"].rows()) == pytest.approx(
        {"1": 2 / 3, "0": 1 / 3}
    )
    history = [(None, "cue up"), ("right", "junction", -0.1)]
    assert MAZE.predict(history, "up").rows() == [("exit", 4, True, 1)]
    assert MAZE.predict(history, "down").rows() == [("exit", -1, True, 1)]
    assert MAZE.predict([(None, "cue up")], "right")["observation"].to_list() == ["junction"]


def test_samples_follow_the_machine_and_their_seed():
    drawn = EVEN.sample(20_000, seed=3)
    assert EVEN.score(drawn).loss == pytest.approx(2 / 3, abs=0.01)
    assert drawn.equals(EVEN.sample(20_000, seed=3))
    assert not drawn.equals(EVEN.sample(20_000, seed=4))


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda: MAZE.score(list("ab")), "the machine has actions, but the log has none"),
        (lambda: EVEN.score([("go", "1")]), "the log has actions, but the machine has none"),
        (lambda: MAZE.score([("up", "corridor")]), "the log has none"),
        (lambda: MAZE.predict(action="fly"), "has the actions"),
        (lambda: MAZE.predict([("up", "exit", 4, True)], "up"), "has ended"),
        (lambda: EVEN.score(np.ones((5, 2))), "0 measurements each, but these 2"),
        (lambda: EVEN.score(list("01"), colour="red"), "colour"),
        (lambda: EVEN.score("0110"), "cannot read 0110"),
        (lambda: EVEN.sample(0), "at least 1"),
    ],
)
def test_a_log_that_does_not_fit_is_refused(use, cause):
    with pytest.raises(InputError, match=cause):
        use()


def test_a_saved_machine_labels_new_measurements(tmp_path):
    def table(episodes, seed):
        rollouts = played(KeyDoor(map="KS.D", view="coordinates", noise=0.05), episodes, 30, seed)
        frame = (
            pd.DataFrame(rollouts.raw).drop(columns="observation").rename(columns={"ends": "done"})
        )
        return frame.assign(
            obs_y=np.array(rollouts.vectors)[:, 0], obs_x=np.array(rollouts.vectors)[:, 1]
        )

    outcome = learn_from(read_object(table(200, 0), Reading()))
    assert outcome.result.states == len(truth_of(KeyDoor(map="KS.D")).states)
    outcome.machine.save(tmp_path / "machine.json")
    machine = Machine.load(tmp_path / "machine.json")
    # So few rows would be taken for names, if the machine did not know better.
    short = table(1, 1)[:5].copy()
    assert machine.score(short).loss == 0
    short.loc[2, "obs_x"] = 40
    assert machine.label(short)["flag"][2] == "unseen observation"
