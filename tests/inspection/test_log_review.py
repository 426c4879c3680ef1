"""Tests of the review of a log, and of the dashboard's other views of a machine."""

import polars as pl
import pytest

from samples import make_machine, make_random_machine
from unifilar import InputError
from unifilar._data import Calibration
from unifilar._inspection import (
    StateProfiles,
    build_generator_graph,
    get_surrounding_rows,
    get_surrounding_steps,
    review_log,
    simulate_actions,
)
from unifilar._machines import read_log_for_model, render_html

EVEN = make_machine((0, None, "0", 0, 0, 0.5), (0, None, "1", 0, 1, 0.5), (1, None, "1", 0, 0, 1))


def test_a_review_leads_to_the_impossible_row_of_a_shuffled_log():
    rows = [
        (name, step, symbol)
        for name, word in {"fine": "0110", "odd": "0100", "long": "110110"}.items()
        for step, symbol in enumerate(word)
    ]
    frame = pl.DataFrame(rows[::-1], ["episode", "step", "observation"], orient="row")
    review = review_log(EVEN, read_log_for_model(EVEN, frame, {}), 0.01)
    (impossible,) = review.unexplained
    assert frame.row(impossible.row - 1) == ("odd", 2, "0")
    assert (review.oddest[0].worst, review.oddest[0].anomalous) == (impossible, True)
    assert (review.anomalous, review.score.unexplained) == (1, 1)
    assert [item.worst for item in review.stretches if item.worst_bits == 20] == [impossible]
    context = get_surrounding_rows(EVEN, read_log_for_model(EVEN, frame, {}), impossible.at)
    assert [(item.observation, item.state) for item in context[:2]] == [("0", 0), ("1", 1)]
    assert [item.episode for item in context] == ["odd"] * 4
    with pytest.raises(InputError, match="run from 0 to 13"):
        get_surrounding_rows(EVEN, read_log_for_model(EVEN, frame, {}), 14)


def test_a_long_logs_segments_cover_it_and_keep_its_one_impossible_row():
    review = review_log(
        EVEN, read_log_for_model(EVEN, list("0" * 5_000 + "10" + "0" * 5_000), {}), 0.01
    )
    assert len(review.stretches) == 400
    assert [item.worst.at for item in review.stretches if item.worst_bits > 1] == [5_001]


def test_playing_reports_certainty_and_can_start_in_any_state():
    starts = [
        x.model_copy(update={"state": n, "probability": 0.5}) for n in (0, 1) for x in EVEN.start
    ]
    joined = EVEN.model_copy(update={"start": tuple(starts)})
    assert simulate_actions(joined, None, [], 0).steps[0].certainty == 0.5
    steps = simulate_actions(joined, None, [None], 0, start=1).steps
    assert [(x.state, x.certainty, x.probability) for x in steps] == [(1, None, None), (0, None, 1)]


def test_the_featured_state_has_an_alias_that_predicts_differently():
    machine = make_machine(
        (0, None, "a", 0, 1, 0.5),
        (0, None, "b", 0, 3, 0.5),
        (1, None, "x", 0, 2, 1),
        (2, None, "left", 0, 0, 1),
        (3, None, "x", 0, 4, 1),
        (4, None, "right", 0, 0, 1),
    )
    profiles = StateProfiles(machine, 0.9)
    assert (profiles.featured_state, profiles.summaries[2].lookalike) == (2, 4)


def test_a_machine_of_a_thousand_states_is_drawn_in_part_with_a_caption():
    assert "of 4,000 transitions" in render_html(
        make_random_machine(0, 1_000, actions=2, successors=2)
    )


def test_a_review_counts_a_running_case_as_unfinished():
    steps = (0, None, "open", 0, 1, 1), (1, None, "close", 0, 2, 1), (2, None, None, 0, None, 1)
    fields = {"complete_episodes": True, "calibration": Calibration(episodes=999, oddest={1: 1})}
    machine = make_machine(*steps).model_copy(update=fields)
    log = pl.DataFrame({"case": [1, 1, 2], "activity": ["open", "close", "open"]})
    review = review_log(machine, read_log_for_model(machine, log, {}), 0.01)
    assert (review.anomalous, review.unfinished, review.unexplained) == (0, 1, [])
    assert max(item.worst_bits for item in review.stretches) == 0


CASE = make_machine(
    (0, None, "open", 0, 1, 1),
    (1, None, "check", 0, 1, 0.25),
    (1, None, "close", 0, 2, 0.75),
    (2, None, None, 0, None, 1),
).model_copy(update={"complete_episodes": True})


def get_steps(model, data, at, **options):
    return get_surrounding_steps(model, read_log_for_model(model, data, options), at)


def test_a_cases_steps_run_from_its_start_to_its_ending_and_say_what_was_expected():
    log = pl.DataFrame(
        {"case": [1, 1, 2, 2, 2], "activity": ["open", "close", "open", "open", "close"]}
    )
    trace = get_steps(CASE, log, 3)
    assert [(x.observation, x.state, x.impossible) for x in trace.steps] == [
        (None, 0, False),
        ("open", 1, False),
        ("open", 1, True),
        ("close", 2, False),
        (None, None, False),
    ]
    assert (trace.episode, trace.chosen, trace.steps[-1].terminated) == ("2", 2, True)
    expected = [(x.observation, x.probability) for x in trace.steps[2].expected]
    assert expected == [("close", 0.75), ("check", 0.25)]


def test_a_running_case_has_no_ending_among_its_steps():
    log = pl.DataFrame({"case": [1, 1, 2], "activity": ["open", "close", "open"]})
    steps = get_steps(CASE, log, 2).steps
    assert [(x.terminated, x.flag) for x in steps] == [(False, None), (False, "unfinished")]


def test_an_impossible_step_pairs_an_action_with_the_observation_that_followed_it():
    lamp = make_machine((0, "on", "lit", 0, 0, 1), (0, "off", "dark", 0, 0, 1))
    seen, done = ["dark", "lit", "dark", "dark", "dark"], ["on", "off", "on", "off", "on"]
    log = pl.DataFrame({"observation": seen, "action": done})
    review = review_log(lamp, read_log_for_model(lamp, log, {"timing": "before"}), 0.01)
    trace = get_steps(lamp, log, review.unexplained[0].at, timing="before")
    step = trace.steps[trace.chosen]
    assert (step.action, step.observation, step.impossible) == ("on", "dark", True)
    assert [x.observation for x in step.expected] == ["lit"]


def test_symbols_on_one_line_are_told_apart_by_their_positions(tmp_path):
    (path := tmp_path / "bits.txt").write_text("0" * 300 + "10" + "0" * 300)
    (impossible,) = review_log(EVEN, read_log_for_model(EVEN, path, {}), 0.01).unexplained
    assert (impossible.row, impossible.position) == (1, 302)
    trace = get_steps(EVEN, path, impossible.at)
    assert [x.position for x in trace.steps] == list(range(202, 403))
    assert (trace.chosen, len(trace.steps[0].expected)) == (100, 2)


def test_more_episodes_are_listed_on_request_and_searched_by_name():
    names = [f"Case.{number}" for number in range(30) for _ in range(2)]
    frame = pl.DataFrame({"case": names, "activity": ["open", "close"] * 30})
    log = read_log_for_model(CASE, frame, {})
    assert [len(review_log(CASE, log, 0.01, limit=n).oddest) for n in (10, 50)] == [10, 30]
    found = review_log(CASE, log, 0.01, search="case.2", limit=3)
    assert (found.matches, found.episodes) == (11, 30)
    assert [x.worst.episode for x in found.oddest] == ["Case.2", "Case.20", "Case.21"]


def test_a_state_that_many_symbols_enter_is_described_by_what_it_expects():
    rows = [(0, None, "go", 0, 1, 1)]
    rows += [(1, None, x, 0, 2, p) for x, p in zip("abc", (0.5, 0.3, 0.2), strict=True)]
    rows += [(2, None, "retry", 0, 0, 0.1), (2, None, None, 0, None, 0.9)]
    machine = make_machine(*rows)
    counted = [
        x.model_copy(update={"count": round(100 * x.probability)}) for x in machine.transitions
    ]
    profiles = StateProfiles(machine.model_copy(update={"transitions": tuple(counted)}), 0.9)
    assert [x.description for x in profiles.summaries] == [
        "usually the start",
        "go",
        "most often a, expects the end (90%)",
    ]


def test_a_generators_graph_omits_the_transitions_that_the_data_never_took():
    assert build_generator_graph(CASE).transitions == list(CASE.transitions)
    counted = [
        x.model_copy(update={"count": int(x.observation != "check")}) for x in CASE.transitions
    ]
    graph = build_generator_graph(CASE.model_copy(update={"transitions": tuple(counted)}))
    assert [x.observation for x in graph.transitions] == ["open", "close", None]
