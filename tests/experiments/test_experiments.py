"""The expansion of an experiment into arms, and the statistics over its seeds."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy import stats

from unifilar import InputError
from unifilar._agents.result import AgentResult
from unifilar._core.statistics import (
    bootstrap_interval,
    interquartile_mean,
    mean_and_standard_error,
)
from unifilar._experiments.exports import format_results_table, format_seeds_csv
from unifilar._experiments.spec import ExperimentSpec
from unifilar._experiments.summary import SeedOutcome, aggregate_curves, summarise_variants
from unifilar._runs.registry import load_preset

BASE = {"environment": {"kind": "key-door", "slip": 0.1}}
RETURNS = st.lists(st.floats(-100, 100), min_size=5, max_size=20)


def make_result(mean, curve=(0.0,), steps=50, warnings=()):
    counts = {"episodes": 1, "encoder_episodes": 0, "steps": steps, "every": 100}
    figures = {"mean_return": mean, "return_error": 0, "discounted_return": 0, "discount": 0.9}
    rest = {"input": "history", "states": None, "device": "cpu"}
    return AgentResult(**counts, **figures, **rest, curve=list(curve), warnings=list(warnings))


def test_variants_and_a_grid_override_the_base():
    arms = ExperimentSpec(
        base=BASE,
        variants=[
            {"name": "Ours"},
            {"settings": {"method": "drqn", "environment": {"layout": 2}}},
            {"name": "Tiger", "settings": {"environment": {"kind": "tiger"}}},
        ],
        grid={"memory.hidden": [8, 16]},
    ).arms()
    assert [arm.spec.name for arm in arms[:3]] == [
        "Ours, hidden 8",
        "Ours, hidden 16",
        "method drqn, layout 2, hidden 8",
    ]
    assert [arm.spec.memory.hidden for arm in arms] == [8, 16] * 3
    assert (arms[2].spec.environment.slip, arms[2].spec.environment.layout) == (0.1, 2)
    assert arms[5].spec.environment.kind == "tiger"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"seeds": [1, 2, 1]}, "seed 1 would count twice"),
        ({"seeds": 0}, "greater than or equal to 1"),
        ({"grid": {"seed": [1, 2]}}, "list the seeds in `seeds`"),
        ({"grid": {"method": ["dqn", "dqn"]}}, "2 variants are named 'method dqn'"),
        ({"grid": {"metod": ["dqn"]}}, "'metod dqn': metod: Extra inputs"),
        ({"grid": {"method": []}}, "at least 1 item"),
        ({"grid": {"method": ["drqn"], "input": ["history"]}}, "cannot take the input history"),
        ({"grid": {str(name): [0, 1] for name in range(60)}}, "variants; the limit is 100"),
        ({"seeds": 100, "grid": {"history": list(range(1, 30))}}, "runs; the limit is 2,000"),
        ({"grid": {"a." * 2000: [1]}}, "too deep"),
        ({"variants": [{"paper": {"mean": 1}}], "grid": {"history": [1, 2]}}, "with a grid"),
        ({"base": BASE | {"name": "\ud800"}}, "broken text|valid string"),
        ({"base": BASE | {"name": float("nan")}}, "finite"),
        ({"base": {}}, "environment: Field required"),
    ],
)
def test_a_bad_experiment_is_refused_with_the_cause(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        ExperimentSpec(**{"base": BASE, **fields})


def test_added_seeds_must_be_new_ones():
    spec = ExperimentSpec(base=BASE, seeds=[1, 5])
    assert spec.with_more_seeds(3).seeds == [1, 5, 0, 2, 3]
    assert spec.with_more_seeds([9]).seeds == [1, 5, 9]
    with pytest.raises(InputError, match="seed 5 would count twice"):
        spec.with_more_seeds([5])
    with pytest.raises(InputError, match="102 seeds; the limit is 100"):
        spec.with_more_seeds(100)


def test_table_1_gives_every_row_the_same_budget_and_schedule():
    spec = load_preset("table-1")
    rows = summarise_variants(spec.arms(), [])
    assert (len(rows), spec.seed_list) == (22, list(range(10)))
    assert {(arm.spec.episodes, arm.spec.evaluation.episodes) for arm in spec.arms()} == {
        (1000, 100)
    }
    varied = {"method", "input", "environment.layout", "encoder.order", "encoder.discretiser"}
    assert set(rows[0].settings) == varied
    published = {row.variant: row.paper.mean for row in rows}
    assert published["DQN, discrete state, layout 2"] == -0.17


def test_statistics_match_worked_examples():
    assert mean_and_standard_error([1, 3]) == (2, 1)
    assert mean_and_standard_error([7]) == (7, None)
    assert interquartile_mean([-90, 1, 2, 3, 4, 5, 6, 7]) == 3.5
    assert bootstrap_interval([1, 2, 3, 4]) is None
    # The middle 3 of 5 draws count. The 9 is drawn at least four times with probability 0.007, and
    # three times with probability 0.05.
    assert bootstrap_interval([0, 0, 0, 0, 9]) == (0, 6)


@given(RETURNS)
def test_statistics_agree_with_scipy_and_ignore_the_order(returns):
    assert interquartile_mean(returns) == pytest.approx(stats.trim_mean(returns, 0.25), abs=1e-9)
    low, high = bootstrap_interval(returns)
    assert min(returns) - 1e-9 <= low <= interquartile_mean(returns) <= high <= max(returns) + 1e-9
    assert bootstrap_interval(returns[::-1]) == (low, high)


@pytest.fixture
def rows():
    variants = [{"name": "=A|b_&\n<i>", "paper": {"mean": -1, "error": 0.5}}, {"name": "[Empty]"}]
    outcomes = [
        SeedOutcome(0, 3, "succeeded", make_result(-3.0, warnings=["A warning."])),
        SeedOutcome(0, 0, "succeeded", make_result(-1.0)),
        SeedOutcome(0, 1, "failed", None, "why"),
        SeedOutcome(0, 2, "running", None),
        SeedOutcome(1, 0, "cancelled", None),
    ]
    return summarise_variants(ExperimentSpec(base=BASE, variants=variants).arms(), outcomes)


def test_every_seed_is_accounted_for(rows):
    row, empty = rows
    assert (row.mean, row.standard_error, row.interval) == (-2, 1, None)
    assert (row.seeds, row.failed, row.unfinished, row.warned) == (2, 1, 1, 1)
    assert [(run.seed, run.error) for run in row.runs][:2] == [(0, None), (1, "why")]
    assert (empty.mean, empty.seeds, empty.cancelled) == (None, 0, 1)


def test_exports_show_failures_and_keep_names_as_text(rows):
    first, empty = csv.DictReader(io.StringIO(format_results_table(rows, "csv")))
    assert first["variant"] == "'=A|b_&\n<i>"
    assert [first[name] for name in ("mean", "failed", "paper_mean")] == ["-2.0", "1", "-1.0"]
    assert empty["mean"] == ""
    seeds = "2 (1 failed, 1 unfinished, 1 with warnings)"
    assert format_results_table(rows, "md").splitlines()[2] == (
        rf"| =A\|b\_\& \<i\> | -2.000 ± 1.000 | -2.000 | {seeds} | -1.000 ± 0.500 |"
    )
    assert format_results_table(rows, "tex").splitlines()[4:6] == [
        r"=A\textbar{}b\_\& \textless{}i\textgreater{} & $-$2.000 $\pm$ 1.000 & $-$2.000 & "
        rf"{seeds} & $-$1.000 $\pm$ 0.500 \\",
        r"{[}Empty{]} & n/a & n/a & 0 (1 cancelled) &  \\",
    ]


def test_settings_with_one_name_are_told_apart_in_names_and_in_csv_files():
    grid = {"learning_rate": [0.1, 0.2], "encoder.learning_rate": [0.3], "memory.hidden": [8]}
    arms = ExperimentSpec(base={"environment": {"kind": "tiger"}}, grid=grid).arms()
    assert arms[0].spec.name == "learning_rate 0.1, encoder.learning_rate 0.3, hidden 8"
    outcomes = [SeedOutcome(n // 2, n % 2, "succeeded", make_result(n / 3)) for n in range(4)]
    rows = summarise_variants(arms, outcomes)
    table = csv.DictReader(io.StringIO(format_results_table(rows, "csv")))
    assert [row["settings.learning_rate"] for row in table] == ["0.1", "0.2"]
    seeds = csv.DictReader(io.StringIO(format_seeds_csv(rows)))
    assert [(x["settings.learning_rate"], x["seed"], float(x["value"])) for x in seeds] == [
        ("0.1", "0", 0),
        ("0.1", "1", 1 / 3),
        ("0.2", "0", 2 / 3),
        ("0.2", "1", 1),
    ]


def test_a_seed_that_finishes_early_stays_in_the_band():
    outcomes = [
        SeedOutcome(0, 0, "succeeded", make_result(4.0, curve=[0, 2], steps=150)),
        SeedOutcome(0, 1, "succeeded", make_result(-2.0, curve=[0, 0, -4, -1], steps=300)),
        SeedOutcome(0, 2, "failed", None),
    ]
    (band,) = aggregate_curves(ExperimentSpec(base=BASE).arms(), outcomes)
    assert band.steps == [0, 100, 200, 300]
    assert band.mean == [0, 1, 0, 1]
    assert band.standard_error == [0, 1, 4, 3]
    assert band.seeds == {0: [0, 2], 1: [0, 0, -4, -1]}
    assert band.averaged == {0: [0, 2, 4, 4], 1: [0, 0, -4, -2]}
